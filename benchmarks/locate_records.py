"""Seeded synthetic records for `locate.py`: a nonlinear simulation, a few PMUs, and a model that is 10% off."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

import wam
from wam.grid.inventory import line_name
from wam.grid.simulation.device_names import Devices
from wam.grid.small_signal.network import solved_network

DATA = Path(__file__).resolve().parents[2] / "shared/data"
WECC240 = DATA / "cases/wecc240/240busWECC_2018_PSS"
CASES = {
    "WECC 240": (f"{WECC240}32_fixed_shunts.raw", f"{WECC240}.dyr"),
    "WECC 179": (DATA / "census/wecc179_v30/case.raw", DATA / "census/wecc179_v30/case.dyr"),
    "Saudi": (DATA / "census/saudi/case.raw", DATA / "census/saudi/case.dyr"),
}
KINDS = ("forced", "weak", "double", "natural", "trip", "fault", "load step", "quiet")
RATE, ONSET, SHARE_WITH_PMUS, MODEL_ERROR = 30, 20, 0.25, 0.1
NOISE = {"ambient": 0.003, "pmu_noise": 0.0002, "pmu_bias": 0.005}


@dataclass(frozen=True)
class Record:
    case: str
    recording: wam.Recording
    model: wam.Case
    truth: tuple[tuple[object, str], ...]
    """Each source's bus and device, or an event's name and kind."""
    megawatts: float
    text: str


@cache
def loaded(name):
    case = wam.load_case(CASES[name][0], dyr=CASES[name][1])
    return case, solved_network(case)


def wrong_model(case, random):
    """The case with each load, inertia and unit's output off by a normal error of 10%, and the totals kept."""
    for _ in range(100):
        records = {model: [dict(row) for row in rows] for model, rows in case.records.items()}
        for model, keys in (("PQ", ("p0", "q0")), ("PV", ("p0",)), ("PSSE_GENROU", ("H", "M"))):
            factors = 1 + MODEL_ERROR * random.standard_normal(len(records[model])).clip(-2, 2)
            sizes = np.array([row[keys[0]] for row in records[model]])
            factors -= (
                (sizes @ factors - sizes.sum()) / np.abs(sizes).sum() * np.sign(sizes) * (keys[0] == "p0")
            )
            for row, factor in zip(records[model], factors, strict=True):
                row |= {key: row[key] * factor for key in keys}
        try:
            solved_network(model := replace(case, records=records))
            return model
        except wam.CaseError:
            continue
    raise RuntimeError("no perturbed model has a power flow")


def forcing(case, network, random, megawatts, hertz, noise_free):
    """A forced oscillation that makes its device's output swing by about this many MW or Mvar."""
    device = random.choice(["governor", "exciter", "load", "converter"], p=[0.35, 0.35, 0.2, 0.1])
    shape = random.choice(["", ",square"], p=[0.7, 0.3])
    if device == "load":
        bus = random.choice(np.flatnonzero(network.loads.real * network.mva > 3 * megawatts))
        return f"load:{network.buses[bus]}@{ONSET},{hertz:.3f}Hz,{megawatts:.1f}MW{shape}", (
            network.buses[bus],
            device,
        )
    part = {"governor": "machine"}.get(device, device)
    large = network.outputs.real * network.mva > 3 * megawatts
    units = [
        unit for unit, fits in zip(case.units, large, strict=True) if fits and getattr(unit, part) is not None
    ]
    if not units:
        return forcing(case, network, random, megawatts, hertz, noise_free)
    unit, size = units[random.integers(len(units))], f"{megawatts:.1f}MW"
    if device == "exciter":
        trial = noise_free(f"exciter:{unit.name}@0,{hertz:.3f}Hz,0.001pu", [f"power,reactive:{unit.name}"])
        swing = np.sqrt(2 * trial.values[len(trial) // 2 :, -2:].var(axis=0).sum())
        if (volts := 0.001 * megawatts / swing) > 0.1:  # The exciter is too slow for this frequency.
            return forcing(case, network, random, megawatts, hertz, noise_free)
        size = f"{volts:.3g}pu"
    return f"{device}:{unit.name}@{ONSET},{hertz:.3f}Hz,{size}{shape}", (unit.bus, str(device))


def destabilised(case, random):
    """The case with one unit's governor or exciter retuned so that a mode grows slowly, and that device."""
    from wam.grid.andes_adapter.system import build_system, initialise, quiet_andes
    from wam.grid.power_flow import solve_power_flow
    from wam.grid.small_signal.eigenvalues import find_spectrum

    def with_damping(row_number, damping):
        rows = [
            row | {"D": damping} if n == row_number else row
            for n, row in enumerate(case.records["PSSE_GENROU"])
        ]
        records = case.records | {"PSSE_GENROU": rows}
        with quiet_andes():
            solve_power_flow(system := build_system(records, case.name), case.name)
            initialise(system, case.name)
            growth = find_spectrum(system, case.units, lambda *_: None).growth
        return replace(case, records=records), growth.rate if growth else 0

    number, low, high = random.integers(len(case.records["PSSE_GENROU"])), 0, -120
    for _ in range(12):
        trial, rate = with_damping(number, damping := (low + high) / 2)
        if 0.03 < rate < 0.08:
            break
        low, high = (damping, high) if rate <= 0.03 else (low, damping)
    return trial, (case.records["PSSE_GENROU"][number]["bus"], "governor")


def build_record(kind, seed, **noise):
    random = np.random.default_rng([KINDS.index(kind), seed])
    name = list(CASES)[seed % len(CASES)]
    (case, network), settings = loaded(name), {"duration": 70 if KINDS.index(kind) < 4 else ONSET + 6}
    truth, megawatts, simulated = (), 0.0, case
    if kind in ("forced", "weak", "double"):
        megawatts = float(np.exp(random.uniform(*np.log((2, 10) if kind == "weak" else (10, 100)))))
        hertz = float(np.exp(random.uniform(np.log(0.2), np.log(2))))

        def noise_free(text, record):
            return wam.simulate(case, amplitude=0, duration=30, rate=RATE, forced=[text], record=record)

        drawn = [
            forcing(case, network, random, megawatts, hertz, noise_free)
            for _ in range(1 + (kind == "double"))
        ]
        settings["forced"], truth = zip(*drawn, strict=True)
    elif kind == "natural":
        simulated, source = destabilised(case, random)
        truth = (source,)
    elif kind == "trip":
        flows = (
            network.voltages[network.ends[:, 0]] * np.conj(network.branch_currents()[::2] @ network.voltages)
        ).real
        if random.random() < 0.5:
            at = random.choice(np.flatnonzero(network.outputs.real * network.mva >= 40))
            truth, megawatts = ((network.units[at], "unit"),), network.outputs[at].real * network.mva
        else:
            lines = random.permutation(np.flatnonzero(np.abs(flows) * network.mva >= 40))
            at = next(at for at in lines if not Devices(case).cut_off({case.branches[at].idx}))
            truth, megawatts = ((network.branches[at], "line"),), abs(flows[at]) * network.mva
        settings["trips"] = [f"{truth[0][0]}@{ONSET + random.random():.3f}"]
    elif kind == "fault":
        truth = ((str(case.buses[random.integers(len(case.buses))]), "fault"),)
        settings |= {
            "faults": [f"{truth[0][0]}@{ONSET + random.random():.3f}+0.08"],
            "fault_reactance": 0.005,
        }
    elif kind == "load step":
        at = random.choice(np.flatnonzero(network.loads.real * network.mva > 100))
        truth, megawatts = ((str(network.buses[at]), "load"),), random.uniform(40, 100)
        settings["load_steps"] = [
            f"{truth[0][0]}@{ONSET + random.random():.3f}{megawatts * random.choice([-1, 1]):+.0f}MW"
        ]
    else:
        settings["duration"] = 70
    buses = set(
        random.choice(np.array(case.buses), round(SHARE_WITH_PMUS * len(case.buses)), replace=False).tolist()
    )
    ends = [(line, far) for line in case.branches for far in (False, True) if line.in_service]
    lines = [line_name(line, far) for line, far in ends if (line.to_bus if far else line.from_bus) in buses]
    record = [f"voltage,phase:{','.join(map(str, sorted(buses)))}", f"current:{','.join(lines)}"]
    text = " ".join(
        event for key in ("forced", "trips", "faults", "load_steps") for event in settings.get(key, ())
    )
    try:
        recording = wam.simulate(
            simulated, amplitude=0, rate=RATE, record=record, seed=seed, **settings, **NOISE | noise
        )
    except wam.SimulationError:
        return None  # The grid did not survive it.
    return Record(name, recording, wrong_model(case, random), truth, megawatts, text)
