"""Properties that every model in the library must have, with no reference result.

The units under test share one bus of a synthetic grid, so they all see the same voltage and frequency, and two of
them differ only where their records do.
"""

import re
from collections import defaultdict

import numpy as np
import pytest
import scipy.sparse
from scipy.sparse.linalg import splu

import wam
from wam.grid.andes_adapter.library import PREFIX
from wam.grid.andes_adapter.system import build_system, empty_system, initialise, quiet_andes
from wam.grid.models import library
from wam.grid.power_flow import solve_power_flow
from wam.grid.small_signal.equations import jacobian
from wam.grid.validation import validate

MODELS = {name: model for name, model in library().items() if model.role.name != "load"}
USUAL = ("GENROU", "SEXS", "REGCA1", "REECA1", "REPCA1", "WTDTA1", "WTTQA1", "WTARA1", "WTPTA1")
"""The parts that complete a unit."""
GAIN_OR_TIME = re.compile(r"(?!THLD|TEM..$|TFLAG|Trate|THETA|T[VF][LH]\d?$)[TK]\w*|H", re.I)
CLOSED = "VRMAX|EMAX|VMMAX|EFDMAX|VMAX|PMAX|GMAX|LSM(AX|IN)|VSTM(AX|IN)|HLIM"
"""The limits on a controller's output."""
GRID_MVA = 10_000
ALLOWED = ["unstable", "loss-of-synchronism"]


@pytest.fixture(autouse=True)
def no_eigenvalues(monkeypatch):
    """They take most of the time of loading hundreds of units, and no test here reads them."""
    monkeypatch.setattr(validate, "find_spectrum", lambda *_: None)


def drawn(name, seed):
    """A model's typical values, with each gain and time constant moved by up to a fifth."""
    random = np.random.default_rng([seed, *name.encode()])
    return {
        field: float(value) * (random.uniform(0.8, 1.2) if GAIN_OR_TIME.fullmatch(field) else 1)
        for field, value in MODELS[name].typical().items()
    }


def without_deadbands(values):
    """The same values with no kink at the operating point, so also with one droop for both directions."""
    values = values | ({"DUP": values["DDN"]} if "DUP" in values else {})
    return values | {field: 0 for field in values if re.fullmatch(r"F?DBD\d|db\d?|err", field)}


def unit(name, values):
    """The records of a whole unit: this model, the parts that it acts on and, for a wind turbine's, the others."""
    role, by_role = MODELS[name].role, {MODELS[usual].role: usual for usual in USUAL}
    needed = list(USUAL[2:]) if name.startswith("WT") else list(USUAL[2:5]) if name.startswith("RE") else []
    needed = [part for part in needed if MODELS[part].role != role]
    while role := role.parent:
        needed.append(by_role[role])
    return {part: without_deadbands(drawn(part, 0)) for part in needed} | {name: values}


def write_case(folder, units, base=100, sizes=None):
    """Each unit sends 0.6 pu through 0.15 pu to a bus with a load and a large machine."""
    sizes = sizes or [1000 / len(units)] * len(units)
    ids = [np.base_repr(number, 36).rjust(2, "0") for number in range(len(units))]
    ending = "0,0,0,1.0,1,100,9999,-9999,1,1"
    lines = [f"0,{base},33,0,1,60", "synthetic", "", "1,'A',20,2,1,1,1,1.01,0", "2,'B',20,3,1,1,1,1,0", "0"]
    lines += [f"2,'1',1,1,1,{0.6 * GRID_MVA},1000,0,0,0,0,1,1,0", "0", "0"]
    powers = [0 if "CSVGN1" in parts else 0.6 * size for size, parts in zip(sizes, units, strict=True)]
    reactive = (1.01**2 - np.sqrt(1.01**2 - (0.15 * sum(powers) / 1000) ** 2)) / 0.15
    for identifier, size, power in zip(ids, sizes, powers, strict=True):
        lines.append(
            f"1,'{identifier}',{power},{reactive * size},{size},{-size},1.01,0,{size},0.002,0.25,{ending[2:]}"
        )
    lines += [f"2,'1',0,0,9999,-9999,1,0,{GRID_MVA},0,0.25,{ending[2:]}", "0"]
    lines += [f"1,2,'1',0,{0.15 * base / 1000},0,0,0,0,0,0,0,0,1,1,0,1,1", "0", "0", "Q"]
    (folder / "a.raw").write_text("\n".join(lines) + "\n")
    grid = {name: drawn(name, 0) for name in ("GENROU", "SEXS", "TGOV1")}
    records = [
        f"{bus} '{name}' '{identifier}' {' '.join(f'{value:.10g}' for value in values.values())} /"
        for bus, identifier, parts in [*((1, *pair) for pair in zip(ids, units, strict=True)), (2, "1", grid)]
        for name, values in parts.items()
    ]
    (folder / "a.dyr").write_text("\n".join(records) + "\n")
    return wam.load_case(folder / "a.raw", dyr=folder / "a.dyr"), [f"1_{identifier}" for identifier in ids]


def responses(case, names, base=100, sizes=None, **settings):
    """Each unit's P and Q in pu, through a fault, a large rise in load and its loss."""
    sizes = sizes or [1000 / len(names)] * len(names)
    events = {"faults": ["2@0.2+0.12"], "load_steps": ["2@1.5+900MW", "2@4-1800MW"], "duration": 7}
    recording = wam.simulate(
        case,
        amplitude=0,
        rate=50,
        record=["power,reactive"],
        fault_reactance=0.2 * base / GRID_MVA,
        allow=ALLOWED,
        **events | settings,
    )
    return np.array(
        [recording.take([f"pe_{n}", f"qe_{n}"]) / size for n, size in zip(names, sizes, strict=True)]
    )


def linearised(case, names):
    """The mass, the Jacobian, the effect of 1 pu more load, and where each unit's P and Q are among the variables."""
    with quiet_andes():
        system = build_system(case.records, "the case")
        solve_power_flow(system, "the case")
        initialise(system, "the case")
        slopes = jacobian(system)
    dae = system.dae
    load = np.zeros(dae.n + dae.m)
    load[dae.n + np.array([system.Bus.a.a[1], system.Bus.v.a[1]])] = 1, 1000 / (0.6 * GRID_MVA)
    sources = [model for group in (system.SynGen, system.RenGen) for model in group.models.values()]
    places = {gen: (m.Pe.a[i], m.Qe.a[i]) for m in sources for i, gen in enumerate(m.gen.v)}
    mass = scipy.sparse.diags_array(np.r_[dae.Tf, np.zeros(dae.m)])
    return mass, slopes, load, dae.n + np.array([places[name] for name in names])


def swings(folder, units):
    """Each unit's P and Q as phasors, under a small load that swings at 1 Hz."""
    mass, slopes, load, outputs = linearised(*write_case(folder, units))
    return splu((2j * np.pi * mass - slopes).tocsc()).solve(load.astype(complex))[outputs]


def distance(one, other):
    """The largest difference, as a share of the swing."""
    return np.abs(one - other).max() / np.ptp(one, axis=0).max()


def test_every_model_starts_at_rest(tmp_path):
    case, names = write_case(tmp_path, [unit(name, drawn(name, 1)) for name in MODELS])
    assert [finding.text for finding in case.problems if finding.kind != "stability"] == []
    assert case.residual < 1e-8
    assert np.ptp(responses(case, names, faults=[], load_steps=[], duration=2), axis=1).max() < 1e-7


def test_the_result_depends_neither_on_the_system_base_nor_on_the_units_size(tmp_path):
    units, sizes = [], []
    for name in MODELS:
        for size in np.array([2, 1]) * 1000 / (3 * len(MODELS)):
            values = drawn(name, 3)
            # A static var compensator's record gives its reactor and capacitor in Mvar.
            values |= {field: values[field] * size / 100 for field in ("RMIN", "CBASE") if field in values}
            units.append(unit(name, values))
            sizes.append(size)
    one, other = (responses(*write_case(tmp_path, units, base, sizes), base, sizes) for base in (100, 900))
    for these, those in ((one[::2], one[1::2]), (one[::2], other[::2])):
        gaps = {name: distance(*pair) for name, *pair in zip(MODELS, these, those, strict=True)}
        assert {name: gap for name, gap in gaps.items() if not gap < 1e-3} == {}


@pytest.mark.parametrize("name", MODELS)
def test_every_parameter_reaches_the_output_or_is_listed_as_unused(name):
    """Follows the equations back from what a model drives. A path through an initial value does not count."""
    model = empty_system({PREFIX + name: []}).models[PREFIX + name]
    sources = defaultdict(set)
    for key, variable in model.cache.all_vars.items():
        sources[key] |= {
            *re.findall(r"\w+", variable.e_str or ""),
            getattr(variable, "t_const", None) and variable.t_const.name,
        }
    for limiter in model.discrete.values():
        sources[limiter.u.name] |= {limiter.lower.name, limiter.upper.name}
    for key, service in model.services.items():
        if not re.search("_0$|vref0|_starts_", key):
            sources[key] |= set(re.findall(r"\w+", service.v_str or ""))
    reached = edge = set(model.algebs_ext)
    while edge := set().union(*(sources[key] for key in edge)) - reached:
        reached |= edge
    fields = {field.lstrip("@") for field in MODELS[name].typical() if not field.startswith("#")}
    measured = {
        key.rpartition("_")[0] for key in reached if key
    }  # a bus is reached through its voltage or angle
    assert fields - reached - measured - READ_ON_LOADING.get(name, set()) == set(MODELS[name].unused.split())


READ_ON_LOADING = {"IEEEG1": {"JBUS"}, "WSIEG1": {"JBUS"}, "REPCA1": {"FROM", "TO"}, "WTTQA1": {"TRATE"}}
"""Fields that choose or size other values as the record is read. The models' own tests cover them."""
IDLE = {
    "DERA1": "TV",
    "REGCA1": "TFLTR KHV",
    "ESAC6A": "KH TH TJ",
    "ESST1A": "KC KLR",
    "EXAC2": "KL",
    "EXAC4": "KC",
    "EXST1": "KC",
    "GAST": "T3 KT",
    "GGOV1": "Tfload Kpload Kiload Ka Ta Tsa Tsb",
    "REECA1": "KQV TP TIQ",
    "REECB1": "TP TIQ",
    "REPCA1": "KC",
}
"""What a small swing misses: the gains and times of limiters, and of branches that the typical flags switch out."""


def test_every_gain_and_time_constant_changes_the_response(tmp_path):
    trials = []
    for name, model in MODELS.items():
        values = without_deadbands(drawn(name, 4))
        fields = [
            f for f in values if GAIN_OR_TIME.fullmatch(f) and values[f] and f not in model.unused.split()
        ]
        trials += [(name, "", values), *((name, f, values | {f: 0.8 * values[f]}) for f in fields)]
    idle = defaultdict(list)
    for (name, field, _), swing in zip(
        trials, swings(tmp_path, [unit(n, v) for n, _, v in trials]), strict=True
    ):
        if not field:
            usual = swing
        elif np.abs(swing - usual).max() < 1e-9 * np.abs(usual).max():
            idle[name].append(field)
    assert {name: " ".join(fields) for name, fields in idle.items()} == IDLE


def test_a_zero_time_constant_gives_the_limit_of_a_small_one(tmp_path):
    """For the short lags, which data often leave at zero. A lead-lag is the exception: PSS/E then bypasses it."""
    trials = []
    for name, model in MODELS.items():
        values, typical = without_deadbands(drawn(name, 5)), model.typical()
        lags = [
            f for f in values if f[0] == "T" and GAIN_OR_TIME.fullmatch(f) and 0 < float(typical[f]) <= 0.02
        ]
        trials += [(f"{name} {f}", unit(name, values | {f: time})) for f in lags for time in (0, 1e-4)]
    found = swings(tmp_path, [parts for _, parts in trials])
    gaps = np.abs(found[::2] - found[1::2]).max(axis=1) / np.abs(found[1::2]).max(axis=1)
    assert len(gaps) > 50
    assert {name for (name, _), gap in zip(trials[::2], gaps, strict=True) if not gap < 0.01} == LEAD_LAGS


LEAD_LAGS = {"PSS2C T13", "ST5B TB2"}


def test_the_linearised_equations_agree_with_a_small_disturbance(tmp_path):
    case, names = write_case(tmp_path, [unit(name, drawn(name, 6)) for name in MODELS])
    step, rise = 0.01, 0.01  # pu of load on the system base
    simulated = responses(case, names, faults=[], load_steps=[f"2@0.02+{100 * rise}MW"], duration=4)
    mass, slopes, load, outputs = linearised(case, names)
    # The algebraic variables jump, and then the states follow by the trapezoid rule.
    state = splu((mass / 1e-9 - slopes).tocsc()).solve(rise * load)
    weights = scipy.sparse.diags_array(np.where(mass.diagonal() > 0, 0.5, 1.0))
    factors, linear = splu((mass / step - weights @ slopes).tocsc()), []
    for _ in range(2 * (simulated.shape[1] - 2)):
        state = state + factors.solve(slopes @ state + rise * load)
        linear.append(state[outputs] * 100 * len(names) / 1000)
    moved = simulated[:, 2:] - simulated[:, :1]
    gaps = np.abs(moved - np.swapaxes(linear[1::2], 0, 1)).max(axis=(1, 2)) / np.abs(moved).max()
    assert {name: gap for name, gap in zip(MODELS, gaps, strict=True) if not gap < 0.01} == {}


def test_every_limit_holds_in_a_fault_and_a_large_load_step(tmp_path):
    """With its limits drawn in to the starting value, a controller must leave its machine nearly as if it had none."""
    controllers = [
        name for name, model in MODELS.items() if model.role.name in ("exciter", "governor", "stabiliser")
    ]
    units = []
    for name in controllers:
        values = drawn(name, 7)
        closed = {f: 1e-6 * values[f] for f in values if re.fullmatch(CLOSED, f, re.I)}
        # An upper limit may not be under the lower one. Both are widened to the starting value.
        closed |= {f: min(values[f], 0) for f in values if f.upper() in ("VMIN", "PMIN") and f not in closed}
        units += [unit(name, values), unit(name, values | closed)]
    case, names = write_case(tmp_path, [*units, unit("SEXS", drawn("SEXS", 0))])
    events = {
        "faults": ["2@0.2+0.12"],
        "fault_reactance": 0.002,
        "load_steps": ["2@1.5+1500MW"],
        "duration": 6,
    }
    found = wam.simulate(case, amplitude=0, rate=50, record=["field,mechanical"], allow=ALLOWED, **events)
    rises = {}
    for name, free, held in zip(controllers, names[::2], names[1::2], strict=False):
        role = MODELS[name].role.name
        prefix = "pm" if role == "governor" else "efd"
        base = found[f"efd_{names[-1]}"] if role == "stabiliser" else found[f"{prefix}_{free}"][0]
        moves = [found[f"{prefix}_{each}"] - base for each in (held, free)]
        moves = np.abs(moves) if role == "stabiliser" else moves
        rises[name] = moves[0].max() / moves[1].max()
    assert {name: rise for name, rise in rises.items() if not rise < 0.15} == {}
