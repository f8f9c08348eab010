"""Forced oscillations, against a swing equation's frequency response, played probing and the other engine."""

import json
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest

import wam
from wam.core.errors import SettingError
from wam.grid import ForcedOscillation
from wam.grid.simulation.engines import compiled

both_engines = pytest.mark.parametrize("engine", ["compiled", "andes"])
CONVERTER = """\
2 'REGCA1' 1 1 0.02 2 0.9 0.4 1.22 1.2 0.8 0.4 -1.3 0.02 0.7 10 -10 0.7 /
"""


def infinite_bus(folder, dyr="1 'GENCLS' 1 4 20 /\n"):
    """A unit of 500 MVA at bus 1, a converter at bus 2 if `dyr` has it, tied to an infinite bus."""
    buses = ["1,'A',230,2", f"2,'B',230,{2 if 'REGCA1' in dyr else 1}", "3,'C',230,3"]
    units = [
        f"{bus},'1',100,0,999,-999,1.03,0,500,0,0.25" for bus in (1, 2, 3) if bus != 2 or "REGCA1" in dyr
    ]
    sections = [buses, [], [], units, ["1,2,'1',0,0.05,0", "2,3,'1',0,0.05,0"]]
    body = "".join("\n".join([*section, "0 /\n"]) for section in sections)
    (folder / "a.raw").write_text(f"0,100,33,0,1,60 / synthetic\n\n\n{body}Q\n")
    (folder / "a.dyr").write_text(dyr + "3 'GENCLS' 1 0 0 /\n")
    return wam.load_case(folder / "a.raw", dyr=folder / "a.dyr")


def run(case, forced, *record, **settings):
    settings = {"duration": 3, "amplitude": 0} | settings
    return wam.simulate(case, forced=forced, record=record or "speed", **settings)


def phasor(recording, name, hertz, since):
    """The complex amplitude that a channel has against sin(2π hertz t)."""
    time, values = recording.time[recording.time >= since], recording[name][recording.time >= since]
    angle = 2 * np.pi * hertz * time
    basis = np.column_stack([np.sin(angle), np.cos(angle), np.ones(len(time))])
    return complex(*np.linalg.lstsq(basis, values)[0][:2])


def assert_agree(ours, theirs, share):
    error = abs(ours.values - theirs.values).max(axis=0)
    assert (error <= share * np.ptp(theirs.values, axis=0) + 1e-7).all()


@pytest.mark.parametrize("hertz", [0.3, 1.7, 4.0])
def test_the_steady_swing_is_that_of_the_swing_equation_even_above_half_the_rate(tmp_path, hertz):
    forced = ForcedOscillation("governor", "1_1", 0, hertz, 2)
    recording = run(infinite_bus(tmp_path), forced, "speed,angle,power", duration=30, rate=5, step=0.002)
    # With no resistance, P = Pmax sin δ between the two machines' internal voltages.
    resting = run(infinite_bus(tmp_path), [], "angle:1_1,3_1", duration=1)
    apart = np.radians(resting["delta_1_1"][0] - resting["delta_3_1"][0])
    stiffness, s = 100 / 500 / np.tan(apart), 2j * np.pi * hertz
    expected = (2 / 500) / (2 * 4 * s + 20 + stiffness * 2 * np.pi * 60 / s)
    assert phasor(recording, "dw_1_1", hertz, since=15) == pytest.approx(expected, rel=2e-3)


@both_engines
@pytest.mark.parametrize("shape", ["sine", "square"])
def test_the_mechanical_power_is_the_wave_from_its_start_to_its_end(tmp_path, engine, shape):
    forced = ForcedOscillation("governor", "1_1", 0.537, 1.3, 20, shape=shape, duration=1.7)
    recording = run(infinite_bus(tmp_path), forced, "mechanical", engine=engine)
    since = recording.time - 0.537
    wave = np.sin(2 * np.pi * 1.3 * since) * ((since > 0) & (since < 1.7))
    assert recording["pm_1_1"] == pytest.approx(
        100 + 20 * (wave if shape == "sine" else np.sign(wave)), abs=1e-4
    )


def test_an_exciter_answers_as_to_the_same_sine_played_as_probing():
    time = np.arange(4000) / 500
    # Each sample of a probe is held, so it takes the sine's value in the middle of its interval.
    probe = pd.DataFrame({"time": time, "dvref_G2": 0.01 * np.sin(2 * np.pi * 1.9 * (time + 0.001))})
    played = wam.simulate("kundur", probe=probe)
    forced = run("kundur", "exciter:G2@0,1.9Hz,0.01pu", duration=8, rate=5, step=0.002)
    assert not forced["dvref_G2"].any()
    assert forced["dw_G2"] == pytest.approx(played["dw_G2"][::100], abs=1e-3 * np.ptp(forced["dw_G2"]))


@pytest.mark.parametrize("time", [1, 1.0000002, 1.037])
def test_a_square_wave_is_a_train_of_steps(time):
    steps = [f"7@{time}+15MW", f"7@{time + 0.5}-30MW", f"7@{time + 1}+30MW", f"7@{time + 1.2}-15MW"]
    others = {"amplitude": 0.01, "ambient": 0.01}
    forced = run("kundur", f"load:7@{time},1Hz,15MW,square,1.2s", load_steps="7@0.5-10%", **others)
    assert_agree(forced, run("kundur", [], load_steps=["7@0.5-10%", *steps], **others), 1e-4)


@both_engines
def test_a_loads_sine_adds_to_a_step_at_a_constant_power_factor(engine):
    case = wam.load_case("kundur", load_model="power")
    ends = ",".join(
        f"7-{b.to_bus if b.from_bus == 7 else b.from_bus}:{b.circuit}"
        for b in case.branches
        if 7 in (b.from_bus, b.to_bus)
    )
    forced = ["load:7@0,2.1Hz,9MW", "load:7@0,2.1Hz,6MW"]
    recording = run(case, forced, f"flow:{ends}", load_steps="7@0-5%", engine=engine, duration=1)
    drawn = -sum(recording[f"p_{end}"] for end in ends.split(","))
    expected = 0.95 * drawn[0] + 15 * np.sin(2 * np.pi * 2.1 * recording.time)
    assert drawn[1:] == pytest.approx(expected[1:], abs=0.01)


@both_engines
@pytest.mark.parametrize(("unit", "own", "flow"), [("MW", "pe", "p"), ("Mvar", "qe", "q")])
def test_a_converters_output_swings_into_the_network_until_it_trips(tmp_path, engine, unit, own, flow):
    case = infinite_bus(tmp_path, "1 'GENCLS' 1 4 20 /\n" + CONVERTER)
    record = ("power,reactive:2_1", "flow:2-1,2-3")
    forced = f"converter:2_1@0,1.2Hz,5{unit}"
    swinging = run(case, forced, *record, engine=engine)
    assert phasor(swinging, f"{own}_2_1", 1.2, since=0) == pytest.approx(5, rel=0.02)
    tripped = run(case, forced, *record, engine=engine, trips="2_1@1.5")
    sent = tripped[f"{flow}_2-1:1"] + tripped[f"{flow}_2-3:1"]
    assert tripped[f"{own}_2_1"] == pytest.approx(sent, abs=0.01)
    assert tripped[f"{own}_2_1"][tripped.time > 1.5] == pytest.approx(0, abs=1e-9)


def test_the_engines_agree_on_andess_own_models():
    case = wam.load_case(str(files("andes") / "cases/ieee14/ieee14_solar.xlsx"))
    converter, exciter = (next(u.name for u in case.units if getattr(u, p)) for p in ("converter", "exciter"))
    forced = [
        f"converter:{converter}@0.2,1.2Hz,2MW",
        f"converter:{converter}@0.4,0.9Hz,1Mvar,square",
        f"governor:{exciter}@0.33,0.7Hz,2MW,1s",
        f"exciter:{exciter}@0,2Hz,0.002pu",
        f"load:{case.loads[0].bus}@1,1.5Hz,5%",
    ]
    settings = {"ambient": 0.002, "allow": "unstable", "duration": 2}
    ours, theirs = (
        run(case, forced, "speed,voltage,power", engine=e, **settings) for e in ("compiled", "andes")
    )
    assert_agree(ours, theirs, 5e-3)


def test_one_program_serves_every_source_of_a_large_case(public_data, monkeypatch):
    stem = public_data / "cases/wecc240/240busWECC_2018_PSS"
    case = wam.load_case(f"{stem}32_fixed_shunts.raw", dyr=f"{stem}.dyr")
    settings = {"duration": 1, "allow": "unstable"}
    run(case, "load:1002@0,1Hz,1%", "speed,power", **settings)
    monkeypatch.setattr(compiled, "build_program", None)
    last = [unit.name for unit in case.units if unit.converter][-1]
    forced = [
        "converter:1032_S@0,1.2Hz,10MW",
        f"converter:{last}@0,1Hz,9Mvar",
        "governor:1131_G@0,0.7Hz,20MW",
    ]
    forced += ["exciter:1131_G@0.1,1.379Hz,0.02pu,square"]
    for one in forced:
        run(case, one, "speed,power", **settings)
    ours, theirs = (run(case, forced, "speed,power", engine=e, **settings) for e in ("compiled", "andes"))
    for name in ("dw_1131_G", "pe_1131_G", "pe_1032_S"):
        assert ours[name] == pytest.approx(theirs[name], abs=5e-3 * np.ptp(theirs[name]))


@pytest.mark.parametrize(
    "text",
    ["governor:G1@10,0.7Hz,20MW", "exciter:1_G@30,0.379Hz,1e-05pu,square", "load:7@0,0.6Hz,2%,square,40s"],
)
def test_the_text_reads_back(text):
    assert str(ForcedOscillation.parse(text)) == text


def test_case_and_spaces_do_not_matter():
    typed = ForcedOscillation.parse(" Converter : 2_S @ 5 s, 1.2 hz, 10 MVAR, Sine, 3 s ")
    assert typed == ForcedOscillation("converter", "2_S", 5, 1.2, 10, "Mvar", duration=3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("G1@1,1Hz,2MW", "expected a device and its name, such as governor:G1, at the start"),
        ("governor:G1@,1Hz,2MW", "expected a time, such as @10, after 'governor:G1'"),
        ("governor:G1@1,0.7,2MW", "expected a frequency, such as 0.7Hz, after 'governor:G1@1'"),
        ("governor:G1@1,1Hz,2", "expected a size in MW"),
        ("governor:G1@1,1Hz,2MW,saw", "expected only square and then a duration"),
        ("govenor:G1@1,1Hz,2MW", "Did you mean 'governor'"),
        ("governor:G1@1,1Hz,2pu", "must be in MW, not pu"),
        ("governor:G1@1,0Hz,2MW", "frequency must be above 0"),
        ("governor:G1@1,1Hz,-2MW", "size must be above 0"),
        ("governor:G1@1,1Hz,2MW,0s", "duration must be above 0"),
        ("governor:G1@-1,1Hz,2MW", "0 s or later"),
        ("governor:G1@9,1Hz,2MW", "not before the record's last sample"),
        ("governor:G1@1,25Hz,2MW", "too long to follow 25 Hz.* to 0.0038 or less"),
        ("governor:G9@1,1Hz,2MW", "no unit 'G9'"),
        ("governor:G4@2,1Hz,2MW", "G4 has tripped by then"),
        ("exciter:G1@1,1Hz,2pu", "at most 1 pu"),
        ("converter:G1@1,1Hz,2MW", "G1 has no converter. The units with one: none"),
        ("load:8@1,1Hz,2MW", "bus 8 has no load"),
        ("load:7@1,1Hz,101%", "more than the whole load"),
    ],
)
def test_a_mistake_is_named(text, cause):
    with pytest.raises(SettingError, match=cause) as caught:
        run("kundur", text, trips="G4@2")
    assert f"'{text}'" in str(caught.value)


def test_the_command_saves_the_label(cli, tmp_path):
    options = "--duration 2 --forced governor:g1@1,0.7Hz,20MW --forced load:7@0.5,1Hz,1%,square,1s"
    errors = "--pmu-noise 0.001 --pmu-bias 0.002"
    assert cli("simulate", "kundur", *options.split(), *errors.split(), "-o", tmp_path / "a.csv").code == 0
    origin = json.loads((tmp_path / "a.csv.json").read_text())["origin"]
    assert (origin["pmu_noise"], origin["pmu_bias"]) == (0.001, 0.002)
    assert [tuple(source.values()) for source in origin["forced_sources"]] == [
        ("load", "7", 7, 0.5, 1, 1, "%", "square", 1),
        ("governor", "G1", 1, 1, 0.7, 20, "MW", "sine", None),
    ]
    assert "--forced: 'G1': " in cli("simulate", "kundur", "--forced", "G1", "-o", tmp_path / "b.csv").err
