"""Tuning beside the textbook residue design, and the two-area system between the points that were tuned for.

The textbook design takes the same sites, limits and operating points. It sets one stabiliser at a time with the others
acting: two equal lead-lags turn the residue of a weak mode to 180°, and the gain is the best on the root locus.
Each site tries the three weakest modes and its own largest residue at each point, may keep what it has, and gets a
second turn.
"""

import argparse
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import wam
from wam.control.candidates import GainLimits, present_stabiliser, speed_stabiliser
from wam.control.compensator import SearchSpace, encode
from wam.control.loops import PlantModes, close_loops, damping_ratios
from wam.control.objective import Criterion, DampingProblem
from wam.control.reduction import reduce_plant
from wam.core.plant import Compensator
from wam.grid.screening import Screener
from wam.grid.stabilisers.plant import stabiliser_plant
from wam.grid.stabilisers.settings import find_stabilisers

CENSUS = Path(__file__).parents[2] / "shared" / "data" / "census"
CASES = ["saudi", "nets68", "brazil7", "australia14", "savnw", "hawaii40", "wecc179_v30", "activsg500"]


def textbook(cases, sites, band):
    """Its least damping at each operating point."""
    known = find_stabilisers(cases[0])
    opened = [known[unit] for unit in sites if not known[unit].is_new]
    plants = [stabiliser_plant(case, opened) for case in cases]
    loops = [
        present_stabiliser(plants, each.unit, each.compensator, GainLimits(), each.unit) for each in opened
    ]
    loops += [speed_stabiliser(unit, GainLimits(), unit) for unit in sites if known[unit].is_new]
    criterion = Criterion.of(band, [PlantModes.of(stabiliser_plant(case)).values for case in cases])
    problem = DampingProblem(
        [reduce_plant(PlantModes.of(plant), loops) for plant in plants], loops, [0], criterion
    )
    off = Compensator(0, ((1, 1), (1, 1)))
    settings = encode([loop.present or off for loop in loops]).reshape(len(loops), -1)

    def merit(rows):
        # Where several settings leave the same worst mode, the next ones decide.
        ratios = np.sort(damping_ratios(problem.eigenvalues(rows.ravel())))
        return ratios[0] + 0.1 * ratios[:5].mean()

    for (number, loop), plant in product(2 * list(enumerate(loops)), plants):
        others = [each for each in range(len(loops)) if each != number]
        modes = PlantModes.of(close_loops(plant, [loops[at] for at in others], settings[others].ravel(), 0))
        seen, driven = modes.of_loops([loop])
        residues, choices = seen[0] * driven[:, 0], [settings]
        for mode in {*np.argsort(damping_ratios(modes.weak))[:3], *np.argsort(-abs(residues))[:1]}:
            speed = max(modes.weak[mode].imag, 0.1)
            sine = np.sin(np.angle(-residues[mode].conjugate()) / 2)
            ratio = np.clip((1 + sine) / (1 - sine + 1e-12), 0.1, 10)
            stage = (np.sqrt(ratio) / speed, 1 / np.sqrt(ratio) / speed)
            most = min(loop.limits.gain, loop.limits.peak_gain / max(ratio, 1) ** 2)
            for gain in most * np.geomspace(0.01, 1, 20):
                choices.append(settings.copy())
                choices[-1][number] = SearchSpace([loop.limits]).admit(
                    encode([Compensator(gain, (stage, stage))])
                )
        settings = max(choices, key=merit)
    closed = (close_loops(plant, loops, settings.ravel(), 0) for plant in plants)
    return [criterion.least_damping([PlantModes.of(each).values]) for each in closed]


def census(name):
    files = {"case": CENSUS / name / "case.raw", "dyr": CENSUS / name / "case.dyr"}
    began = time.perf_counter()
    tuning = wam.tune_damping(**files)
    seconds, reached = time.perf_counter() - began, tuning.contributions
    if not reached:
        print(f"{name}: {tuning.before:.2%}, unchanged in {seconds:.0f} s", flush=True)
        return
    outages = [point.name.removesuffix(" out") for point in tuning.operating_points[1:]]
    cases = [wam.load_case(**files, outages=out) for out in ([], *([each] for each in outages))]
    sites = [each.unit for each in tuning.stabilisers]
    peer = min(textbook(cases, sites, tuning.band))
    if outages:
        (alone,), intact = textbook(cases[:1], sites, tuning.band), tuning.operating_points[0]
        print(
            f"{name}, intact: {intact.before:.2%} untuned, {alone:.2%} textbook for it alone, {intact.after:.2%} wam"
        )
    print(
        f"{name}: {len(tuning.stabilisers)} sites, {len(tuning.added)} new; {tuning.before:.2%} untuned, "
        f"{peer:.2%} textbook, {tuning.after:.2%} wam, {(tuning.after - tuning.before) / (peer - tuning.before):.1f}× "
        f"the gain, in {seconds:.0f} s. Swarm alone {reached.swarm:.2%}, polish alone {reached.polish:.2%}, both "
        f"{reached.both:.2%}. Clearing times {min((f.after_s / f.before_s for f in tuning.faults), default=1):.3f}.",
        *tuning.notes,
        flush=True,
    )


def two_area(wide_area, seeds=5):
    """Points that were not tuned for, and every contingency that does not split the network, at both ends."""
    between = [{"transfer": mw, "outages": out} for mw in (415, 430, 445) for out in ([], ["7-8:1"])]
    faults = [f"{line}:1 at {bus}" for line in ("7-8", "8-9") for bus in line.split("-")]
    faults += [f"G{unit}" for unit in range(1, 5)] + [f"bus {bus}" for bus in range(5, 12)]
    for seed in range(seeds):
        began = time.perf_counter()
        tuning = wam.tune_damping(
            "kundur", transfers=[400, 458], outages=["7-8:1"], wide_area=wide_area, seed=seed
        )
        seconds, ratios, kept = time.perf_counter() - began, [], []
        with tempfile.TemporaryDirectory() as folder:
            tuning.save(path := Path(folder, "tuned.json"))
            for point in between:
                old = Screener(wam.load_case("kundur", **point))
                for delay in ({"delay": delay} for delay in (0.05, 0.125, 0.2)) if wide_area else [{}]:
                    case = wam.load_case(path, **point, **delay)
                    if wide_area:
                        ratios += [mode.damping_ratio for mode in case.modes if mode.frequency_hz < 1]
                    else:
                        ratios.append(damping_ratios(PlantModes.of(stabiliser_plant(case)).values).min())
                new = Screener(case)
                for fault in (
                    fault for fault in faults if not (point["outages"] and fault.startswith("7-8"))
                ):
                    if before := old.critical_clearing(fault).seconds:
                        kept.append(new.critical_clearing(fault).seconds / before)
        print(
            f"Two areas{', wide-area' * wide_area}, seed {seed}: {tuning.before:.1%} to {tuning.after:.1%} in "
            f"{seconds:.0f} s; {min(ratios):.1%} between; "
            f"{len(kept)} clearing times {min(kept):.3f} to {max(kept):.3f}.",
            *tuning.notes,
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["two-area", "wide-area", *CASES])
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    with threadpool_limits(1):
        for part in arguments.parts:
            if part.endswith("-area"):
                two_area(part == "wide-area", arguments.seeds)
            else:
                census(part)
