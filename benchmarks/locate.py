"""How often `wam locate` names the source: `python benchmarks/locate.py [KIND...] [--tuning] [--verbose]`.

The kinds are those of `locate_records.py`, and `shuffled`, `contest` and `speed`. The default seeds are held
out: tune only with --tuning. A record in which the oscillation or event is not found counts as a miss.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from locate_records import CASES, DATA, KINDS, ONSET, RATE, build_record, loaded
from threadpoolctl import threadpool_limits

import wam
from wam.api.locate import grid_model
from wam.core.linear_grid import parts, real_form
from wam.locate.energy_flow import energy_flows
from wam.locate.operating_point import fit_operating_point, readings
from wam.locate.placement import Sites, place_phasors
from wam.locate.signatures import Signatures
from wam.locate.sources import list_candidates
from wam.locate.traces import clean

COUNTS = {"forced": 120, "trip": 120} | dict.fromkeys((*KINDS[1:4], *KINDS[5:], "shuffled"), 30)
HELD_OUT = 60_000
CONTEST = {1: {(1431, "governor")}, 3: {(1131, "exciter")}, 9: {(6533, "governor"), (4131, "exciter")}}
CONTEST |= {11: {(4009, "load")}, 13: {(4010, "load"), (2619, "load")}}


def matched_energy_flow(record, hertz):
    """The bus whose device's modelled energy flows are most like the measured ones.

    It is given the true frequency and onset, and the same fitted operating point as wam.
    """
    model, recording = grid_model(record.model, None), record.recording
    directory, count = Sites(model.network), len(model.network.buses)
    placed, _ = place_phasors(recording.channels, recording.values, directory, (), "")
    sites, phasors = np.array(list(placed)), list(placed.values())
    series = np.column_stack([phasor.series(recording.values, recording.channels) for phasor in phasors])
    traces, rows = clean(series, sites >= count, RATE, 0), slice((ONSET + 5) * RATE, None)
    shares = {flow.branch: flow.share for flow in energy_flows(traces, phasors, rows, hertz)}
    measured = np.array([shares[phasor.name] for phasor in phasors if phasor.is_current])
    about = traces.values[rows].mean(axis=0)
    grid = model.linearise(fit_operating_point(model.network, sites, about).network)
    signatures, ends = Signatures(grid, sites[:1], about[:1], 2j * np.pi * hertz), sites[sites >= count]
    candidates, reading = list_candidates(signatures), readings(grid.network, ends)
    changes = grid.voltages @ signatures.solve(candidates.inputs)
    dv, di = changes[parts(directory.buses[ends])], real_form(reading) @ changes
    (dvr, dvi), (dir_, dii) = (dv[::2], dv[1::2]), (di[::2], di[1::2])
    v, i = grid.network.voltages[directory.buses[ends], None], (reading @ grid.network.voltages)[:, None]
    p = v.real * dir_ + v.imag * dii + i.real * dvr + i.imag * dvi
    q = v.imag * dir_ - v.real * dii + i.real * dvi - i.imag * dvr
    angle, size = (v.real * dvi - v.imag * dvr) / abs(v) ** 2, (v.real * dvr + v.imag * dvi) / abs(v) ** 2
    patterns = (p * np.conj(1j * angle) + q * np.conj(1j * size)).real
    best = np.argmax(measured @ patterns / np.linalg.norm(patterns, axis=0))
    return grid.network.buses[candidates.devices[candidates.owners[best]][0]]


def same_element(record, name):
    """A line's name, or that of the first circuit that is identical to it."""
    network = loaded(record.case)[1]
    if name not in network.branches:
        return name
    at = network.branches.index(name)
    alike = (network.ends == network.ends[at]).all(axis=1)
    return network.branches[
        np.argmax(alike & np.isclose(network.admittances, network.admittances[at]).all(axis=(1, 2)))
    ]


def judge(kind, record):
    """The tallies of one record, and a line that describes it."""
    recording = record.recording
    if kind == "shuffled":
        order = np.arange(len(recording.channels))
        for prefixes in (("v_", "theta_"), ("i_", "phi_")):
            columns = np.array(
                [[at for at, name in enumerate(recording.names) if name.startswith(p)] for p in prefixes]
            )
            order[columns] = columns[:, np.random.default_rng(0).permutation(columns.shape[1])]
        recording = replace(recording, values=recording.values[:, order])
    found = wam.locate_sources(recording, case=record.model)
    findings = [*found.oscillations, *found.events]
    text = f"{record.case} {record.text or record.truth}: " + " ".join(each.verdict for each in findings)
    if kind in ("quiet", "shuffled"):
        named = any(each.shortlist for each in findings)
        return Counter(records=1, named=named, found=bool(findings), poor=found.fit == "poor"), text, named
    if KINDS.index(kind) < 4:
        own = found.oscillations[:1]
        ranked = [(source.bus, source.device) for each in own for source in each.sources]
        truth, tally = set(record.truth), Counter()
        tally["first"] = bool(ranked) and ranked[0][0] in {bus for bus, _ in truth}
        tally["device"] = bool(ranked) and ranked[0] in truth
        if kind in ("forced", "weak"):
            hertz = recording.origin["forced_sources"][0]["frequency_hz"]
            tally["energy flow"] = matched_energy_flow(record, hertz) == record.truth[0][0]
    else:
        own = [event for event in found.events if abs(event.time - ONSET - 0.5) < 1][:1]
        ranked = [(same_element(record, c.name), c.kind) for each in own for c in each.candidates]
        truth = {(same_element(record, name), what) for name, what in record.truth}
        tally = Counter(first=bool(ranked) and ranked[0] in truth)
    listed = set(ranked[: len(own[0].shortlist)]) if own else set()
    tally.update(records=1, found=bool(own), shortlisted=truth <= listed, entries=len(listed))
    tally["other findings"] = sum(bool(each.shortlist) for each in findings if each not in own)
    return tally, text, not (tally["first"] and tally["shortlisted"]) or tally["other findings"]


def run(kind, seed):
    with threadpool_limits(1):
        record = build_record("forced" if kind == "shuffled" else kind, seed)
        return record and (record.case, *judge(kind, record))


def report(kind, seeds, outcomes, verbose):
    totals = {name: Counter() for name in (*CASES, "All")}
    for seed, (case, tally, text, is_notable) in ((s, o) for s, o in zip(seeds, outcomes, strict=True) if o):
        for name in (case, "All"):
            totals[name].update({what: int(count) for what, count in tally.items()})
        if verbose and is_notable:
            print(f"  {seed} {text[:260]}", flush=True)
    for name, total in totals.items():
        entries = (
            f", {total.pop('entries') / max(1, total['found']):.2f} entries" if "entries" in total else ""
        )
        print(
            f"{kind:10}{name:10}",
            ", ".join(f"{what} {count}" for what, count in total.items()) + entries,
            flush=True,
        )


def contest():
    for number, truth in CONTEST.items():
        for end in (None, 45):
            recording = wam.read_recording(DATA / f"contest/case{number}.parquet", end=end)
            found = wam.locate_sources(recording, case=loaded("WECC 240")[0])
            named = [
                (source.bus, source.device) for each in found.oscillations[:1] for source in each.shortlist
            ]
            print(
                f"Case {number}, to {end or 90} s: {'right' if set(named[:1]) & truth else 'WRONG'}", end=" "
            )
            print(
                *(
                    f"[{getattr(each, 'frequency_hz', None) or each.time}] {each.verdict[:110]}"
                    for each in (*found.oscillations, *found.events)
                )
            )


def speed():
    """Wall time of the command, from start to exit, on its second run."""
    large = DATA / "census/activsg2000/case.raw", DATA / "census/activsg2000/case.dyr"
    case = wam.load_case(large[0], dyr=large[1])
    buses = set(np.random.default_rng(0).choice(np.array(case.buses), 500, replace=False).tolist())
    lines = ",".join(
        f"{b.from_bus}-{b.to_bus}:{b.circuit}" for b in case.branches if b.from_bus in buses and b.in_service
    )
    settings = {"record": [f"voltage,phase:{','.join(map(str, buses))}", f"current:{lines}"], "rate": RATE}
    unit = case.machines[len(case.machines) // 2]
    with tempfile.TemporaryDirectory() as folder:
        runs = [(DATA / "contest/case1.parquet", *CASES["WECC 240"])]
        for name, event in (("forced", f"governor:{unit}@20,0.7Hz,20MW"), ("trips", f"{unit}@20")):
            path = Path(folder, f"{name} {unit}.parquet")
            wam.simulate(
                case, amplitude=0, duration=60, ambient=0.003, pmu_noise=2e-4, **settings, **{name: [event]}
            ).save(path)
            runs.append((path, *large))
        for path, raw, dyr in runs:
            for _ in range(2):
                began = time.perf_counter()
                command = [sys.executable, "-m", "wam", "locate", path, "--case", raw, "--dyr", dyr]
                printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
            print(f"{path.name}: {time.perf_counter() - began:.1f} s.", *printed.splitlines()[:2], flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=[*COUNTS, "contest", "speed"])
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--verbose", action="store_true")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    with ProcessPoolExecutor(options.jobs) as pool:
        for kind in options.kinds:
            if kind in COUNTS:
                seeds = np.arange(COUNTS[kind]) + (0 if options.tuning else HELD_OUT)
                report(kind, seeds, pool.map(partial(run, kind), seeds.tolist()), options.verbose)
            else:
                {"contest": contest, "speed": speed}[kind]()


if __name__ == "__main__":
    main()
