"""`wam screen` beside ANDES, the equal-area criterion and eigenvalues. Times are CPU seconds on one core.

    python benchmarks/screen.py [speed] [verdicts] [clearing] [damping] [ends] [sample] [large]

All but `clearing` need the public cases in ../shared/data/census. `large` screens the whole of ACTIVSg2000 on every
core, and is run only if it is named. `sample` times a seeded sample of its contingencies.
"""

import math
import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.integrate import quad
from threadpoolctl import threadpool_limits

import wam
from wam.grid.andes_adapter.system import build_system, quiet_andes
from wam.grid.screening import Contingency, Screener, ScreenSettings
from wam.grid.screening.contingency import single_outages
from wam.grid.simulation.device_names import Devices

CENSUS = Path(__file__).resolve().parents[2] / "shared/data/census"
MACHINE_X, TRANSFORMER_X = 0.3, 0.1


def census(name, **options):
    return wam.load_case(CENSUS / name / "case.raw", dyr=CENSUS / name / "case.dyr", **options)


def one_machine(folder, power=0.9, inertia=4.0, line_x=0.5, hertz=60):
    """An undamped classical machine at bus 1, its transformer to bus 2, and two lines to an infinite bus."""
    unit = "{},'1',{},0,999,-999,1,0,100,0,{},0,0,1,1,100,999,0,1,1"
    line = "{},{},'{}',0,{},0,0,0,0,0,0,0,0,1"
    sections = [
        [
            f"0,100,33,0,0,{hertz}",
            "",
            "",
            *(f"{n},'B{n}',230,{kind},1,1,1,1,0" for n, kind in enumerate("213", 1)),
        ],
        [],
        [],
        [unit.format(1, 100 * power, MACHINE_X), unit.format(3, -100 * power, 1e-5)],
        [line.format(1, 2, 1, TRANSFORMER_X), line.format(2, 3, 1, line_x), line.format(2, 3, 2, line_x)],
        [],
    ]
    raw, dyr = Path(folder, "one.raw"), Path(folder, "one.dyr")
    raw.write_text("".join("\n".join([*rows, "0 /\n"]) for rows in sections) + "Q\n")
    dyr.write_text(f"1 'GENCLS' 1 {inertia} 0 /\n3 'GENCLS' 1 0 0 /\n")
    return wam.load_case(raw, dyr=dyr)


def equal_area(power=0.9, inertia=4.0, line_x=0.5, hertz=60, lines_left=1):
    """The critical time of a solid fault at bus 2 of `one_machine`, after which this many lines are in service."""
    before = TRANSFORMER_X + line_x / 2
    terminal = np.exp(1j * math.asin(power * before))
    internal = terminal + MACHINE_X * (terminal - 1) / before
    start, peak = np.angle(internal), abs(internal) / (MACHINE_X + TRANSFORMER_X + line_x / lines_left)
    last = math.pi - math.asin(power / peak)
    critical = math.acos(power * (last - start) / peak + math.cos(last))
    assert math.isclose(
        power * (critical - start), quad(lambda a: peak * math.sin(a) - power, critical, last)[0]
    )
    return math.sqrt(4 * inertia * (critical - start) / (math.tau * hertz * power))


def simulated(screener, count):
    """About this many of a case's single outages, evenly spaced among those that leave the network whole."""
    whole = [each for each in single_outages(screener.devices) if not screener.splits(each)]
    return whole[:: max(1, len(whole) // count)]


def drawn(items, count):
    return [items[at] for at in np.random.default_rng(0).choice(len(items), count, replace=False)]


def timed(work, *arguments, **settings):
    began = time.process_time()
    return work(*arguments, **settings), time.process_time() - began


def fresh_screening(case, **settings):
    """Screen a case that no compiled program or finished result in the cache fits."""
    case = replace(case, records=case.records | {"_benchmark": [{"time": time.time_ns()}]})
    return wam.screen_contingencies(case, **settings)


def andes_alone(case, outcome, step):
    """The time of ANDES's own `TDS.run` for a branch's contingency, with no set-up. All else is at its defaults."""
    line = Devices(case).line(outcome.name, wam.WamError)[0]
    start, cleared = 0.01, 0.01 + outcome.clearing_s
    events = {
        "Fault": [{"bus": outcome.fault_bus, "tf": start, "tc": cleared, "xf": 1e-4}],
        "Toggle": [{"model": "Line", "dev": line.idx, "t": cleared + 1e-4}],
    }
    with quiet_andes():
        system = build_system(case.records | events, case.name)
        system.PFlow.run()
        system.TDS.config.no_tqdm, system.TDS.config.tf, system.TDS.config.tstep = 1, cleared + 10, step
        system.TDS.init()
        finished, seconds = timed(system.TDS.run)
    assert finished
    return seconds


def speed():
    case = census("activsg500")
    fresh_screening(wam.load_case("kundur"), workers=1)  # numba's kernels serve all cases.
    result, seconds = timed(fresh_screening, case, workers=1)
    runs = [each for each in result.contingencies if each.status != "splits"]
    ours = seconds / len(runs)
    print(f"ACTIVSg500: {dict(Counter(each.status for each in result.contingencies))}")
    print(f"  {seconds:.1f} s with compiling, or {1e3 * ours:.1f} ms for each of the {len(runs)} simulated")
    quiet = {"amplitude": 0, "engine": "andes"}
    setup = timed(wam.simulate, case, duration=0.2, **quiet)[1]
    andes = Screener(case, ScreenSettings(engine="andes"))
    assert andes.transients.engine == "andes"

    def simulate(each):
        events = {"faults": f"{each.fault_bus}@0+0.1", "trips": f"{each.name}@0.1001"}
        return timed(wam.simulate, case, duration=10.1, **events, **quiet)[1] - setup

    peers = {
        "The andes engine at 10 ms": simulate,
        "The andes engine on the screening's steps": lambda each: (
            timed(andes.response, each.title)[1] - setup
        ),
        "TDS.run at 10 ms": lambda each: andes_alone(case, each, 0.01),
        "TDS.run at its default of 33 ms": lambda each: andes_alone(case, each, 1 / 30),
    }
    chosen = drawn(sorted((each for each in runs if each.kind != "unit"), key=lambda each: each.name), 6)
    for label, peer in peers.items():
        theirs = np.mean([peer(each) for each in chosen])
        print(f"  {label}, less its set-up: {theirs:.2f} s, or {theirs / ours:.0f} times as long", flush=True)


def verdicts():
    """Each fault lasts 0.1 s, and then 10 ms less and more than its critical time, where a verdict is hard."""
    for name, count in (("nets68", 5), ("saudi", 4), ("activsg500", 4)):
        case = census(name)
        ours, theirs = (Screener(case, ScreenSettings(engine=engine)) for engine in ("compiled", "andes"))
        pairs = []
        for each in drawn([each for each in single_outages(ours.devices) if not ours.splits(each)], count):
            seconds, bus, at_least = ours.critical_clearing(each)
            for clearing in (0.1, *(() if at_least or seconds < 0.01 else (seconds - 0.01, seconds + 0.01))):
                contingency = Contingency(each.name, bus, min(clearing, 1.0))
                pairs.append((ours.run(contingency), theirs.run(contingency)))
        for a, b in pairs:
            if a.stable != b.stable:
                print(
                    f"  {a.name} at {a.fault_bus} for {a.clearing_s:.3f} s: {a.status}, and {b.status}. {b.reason}"
                )
        both = [(a, b) for a, b in pairs if a.stable and b.stable]
        swing = max(abs(a.swing_deg - b.swing_deg) for a, b in both)
        damping = max(abs(a.damping_ratio - b.damping_ratio) for a, b in both if a.mode_hz and b.mode_hz)
        print(
            f"{name}: {sum(a.stable == b.stable for a, b in pairs)} of {len(pairs)} verdicts agree with the andes "
            f"engine, of which {len(both)} are stable. Swings differ by up to {swing:.2f}°, and damping by "
            f"{100 * damping:.2f} points.",
            flush=True,
        )


def clearing():
    random, errors = np.random.default_rng(0), []
    for _ in range(20):
        power, inertia, line_x = random.uniform((0.4, 2, 0.2), (0.9, 9, 0.5))
        machine = {"power": power, "inertia": inertia, "line_x": line_x, "hertz": random.choice([50, 60])}
        with tempfile.TemporaryDirectory() as folder:
            found = Screener(one_machine(folder, **machine)).critical_clearing("2-3:1 at 2")
        errors.append(1e3 * (found.seconds - equal_area(**machine)))
    print(
        f"20 machines: the critical time less the equal-area one is from {min(errors):.1f} to {max(errors):.1f} ms"
    )


def damping():
    errors, unclear = [], 0
    names = "brazil7 pes_two_area ieee9_v23 savnw hawaii40 australia14 nets68 saudi wecc240_v34 activsg500"
    for name in names.split():
        screener, own = Screener(census(name)), []
        for outcome in map(screener.run, simulated(screener, 8)):
            # After a unit's trip the governors share its load, and not as a power flow does.
            if outcome.status == "stable" and outcome.kind != "unit":
                least = min(mode.damping_ratio for mode in census(name, outages=[outcome.name]).modes)
                unclear += outcome.damping_ratio is None
                own += [100 * (outcome.damping_ratio - least)] if outcome.mode_hz else []
        print(f"  {name:14}{len(own):3} outages, {min(own):+.2f} to {max(own):+.2f} points", flush=True)
        errors += own
    middle, most = np.percentile(np.abs(errors), [50, 90])
    print(
        f"Beside the least damped eigenvalue after {len(errors)} outages: median {middle:.2f} points, nine in ten "
        f"within {most:.2f}, all from {min(errors):+.2f} to {max(errors):+.2f}. Unclear: {unclear}."
    )


def ends():
    for name in ("nets68", "saudi", "wecc240_v34", "activsg500"):
        one, both = (Screener(census(name), ScreenSettings(both_ends=choice)) for choice in (False, True))
        pairs = [(one.run(each), both.run(each)) for each in simulated(one, 60) if "-" in each.name]
        missed = max(b.swing_deg - a.swing_deg for a, b in pairs if a.stable and b.stable)
        print(
            f"{name}: of {len(pairs)} branches, one end gives the verdict of both in "
            f"{sum(a.stable == b.stable for a, b in pairs)}, and the same end in "
            f"{sum(a.fault_bus == b.fault_bus for a, b in pairs)}. It misses at most {missed:.1f}° of swing.",
            flush=True,
        )


def sample():
    case = census("activsg2000")
    listed = single_outages(Devices(case))
    fresh_screening(wam.load_case("kundur"), workers=1)
    chosen = drawn(listed, 200)
    setup = timed(fresh_screening, case, contingencies=chosen[:1], workers=1)[1]
    result, seconds = timed(fresh_screening, case, contingencies=chosen, workers=1)
    whole = setup + (seconds - setup) * (len(listed) - 1) / (len(chosen) - 1)
    print(f"ACTIVSg2000: {dict(Counter(each.status for each in result.contingencies))} in {seconds:.1f} s")
    print(f"  All {len(listed)} would take {whole / 60:.1f} minutes on one core.")


def large():
    began = time.perf_counter()
    result = fresh_screening(census("activsg2000"))
    print(
        f"ACTIVSg2000: {(time.perf_counter() - began) / 60:.1f} minutes on the clock",
        *result.findings,
        sep="\n  ",
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        parts = {part.__name__: part for part in (speed, verdicts, clearing, damping, ends, sample, large)}
        for name in sys.argv[1:] or list(parts)[:-1]:
            parts[name]()
