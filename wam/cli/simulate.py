"""The command that simulates a case and saves the recording."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

import wam
from wam.cli.console import note, progress_bars
from wam.cli.options import (
    Areas,
    CaseName,
    Dyr,
    LoadModel,
    NetUserModels,
    Outages,
    Overrides,
    Seed,
    Transfer,
    split_areas,
    split_names,
)
from wam.cli.reading import Reading, reads_recordings
from wam.core.errors import SettingError

commands = typer.Typer()

_RECORD, _PROBING, _EVENTS, _RUN = "Record", "Probing", "Events and noise", "Integration"
_LINK = "Wide-area controllers"


def _option(panel: str, metavar: str, text: str, default: str | bool = False) -> Any:
    """An option whose default is only shown. `wam.simulate` applies it, and must know what was left out."""
    return typer.Option(metavar=metavar, help=text, show_default=default, rich_help_panel=panel)


def _events(name: str, metavar: str, example: str) -> Any:
    return typer.Option(name, metavar=metavar, help=f"As in {example}. Repeatable.", rich_help_panel=_EVENTS)


@commands.command()
@reads_recordings
def simulate(
    reading: Reading,
    case: CaseName,
    output: Annotated[Path, typer.Option("--output", "-o", help="The recording: .csv or .parquet.")],
    dyr: Dyr = None,
    transfer: Transfer = None,
    areas: Areas = None,
    load_model: LoadModel = None,
    outage: Outages = None,
    overrides: Overrides = None,
    net_user_models: NetUserModels = False,
    duration: Annotated[float | None, _option(_RECORD, "S", "Length of the record.", "120")] = None,
    rate: Annotated[float | None, _option(_RECORD, "HZ", "Samples a second.", "10")] = None,
    record: Annotated[
        list[str] | None,
        _option(
            _RECORD,
            "WHAT",
            "speed, angle, field, power, reactive, mechanical, voltage, phase, frequency, flow, current or controller: "
            "of all devices, or of some, as in voltage:7,9. Repeatable.",
            "speed",
        ),
    ] = None,
    signal: Annotated[str | None, _option(_PROBING, "NAME", "prbs, multisine or chirp.", "prbs")] = None,
    amplitude: Annotated[float | None, _option(_PROBING, "PU", "The peak; 0 turns it off.", "0.05")] = None,
    bit: Annotated[float | None, _option(_PROBING, "S", "Length of a PRBS bit.", "0.2")] = None,
    band: Annotated[str | None, _option(_PROBING, "HZ,HZ", "Of a multisine or chirp.", "0.1,2")] = None,
    probed: Annotated[str | None, _option(_PROBING, "A,B", "The machines to probe.", "all")] = None,
    probe: Annotated[Path | None, _option(_PROBING, "FILE", "Probe with its dvref_* columns.")] = None,
    trips: Annotated[list[str] | None, _events("--trip", "WHAT@T", "7-8:1@10 or G2@5")] = None,
    reclosings: Annotated[list[str] | None, _events("--reclose", "LINE@T", "7-8:1@10.5")] = None,
    faults: Annotated[list[str] | None, _events("--fault", "BUS@T+S", "8@1+0.1")] = None,
    line_faults: Annotated[
        list[str] | None, _events("--line-fault", "LINE/F@T+S", "7-8:1/0.3@1+0.1, at 0.3 of the way from 7")
    ] = None,
    fault_reactance: Annotated[float | None, _option(_EVENTS, "PU", "Of each fault.", "0.0001")] = None,
    fault_resistance: Annotated[float | None, _option(_EVENTS, "PU", "Of each fault.", "0")] = None,
    load_steps: Annotated[
        list[str] | None, _events("--load-step", "BUS@T+MW", "7@10+50MW or 9@10-2%")
    ] = None,
    vref_steps: Annotated[list[str] | None, _events("--vref-step", "UNIT@T+PU", "G1@1+0.02")] = None,
    forced: Annotated[
        list[str] | None,
        _events(
            "--forced",
            "TEXT",
            "governor:G1@10,0.7Hz,20MW: an oscillation forced on a governor, exciter, load or converter. "
            "Add ,square or a duration such as ,40s",
        ),
    ] = None,
    ambient: Annotated[
        float | None, _option(_EVENTS, "SHARE", "Random drift of each load: 0.01 is 1%.")
    ] = None,
    ambient_time: Annotated[float | None, _option(_EVENTS, "S", "The drift's correlation time.", "1")] = None,
    noise: Annotated[
        float | None, _option(_EVENTS, "SHARE", "Measurement noise, as a share of each channel's deviation.")
    ] = None,
    pmu_noise: Annotated[
        float | None, _option(_EVENTS, "TVE", "RMS error of white noise on each phasor, such as 0.0005.")
    ] = None,
    pmu_bias: Annotated[
        float | None, _option(_EVENTS, "TVE", "Largest fixed error of each phasor, such as 0.005.")
    ] = None,
    delay: Annotated[
        float | None, _option(_LINK, "S", "From a frame's time stamp to its use.", "mid-range")
    ] = None,
    frame_rate: Annotated[float | None, _option(_LINK, "HZ", "PMU frames a second.", "as designed")] = None,
    lost_frames: Annotated[
        float | None, _option(_LINK, "SHARE", "Frames that are lost at random: 0.05 is 5%.")
    ] = None,
    signal_losses: Annotated[
        list[str] | None,
        typer.Option(
            "--signal-loss",
            metavar="T[+S]",
            help="Lose every frame from T, for S seconds or for good. Repeatable.",
            rich_help_panel=_LINK,
        ),
    ] = None,
    step: Annotated[float | None, _option(_RUN, "S", "Longest integration step.", "0.01")] = None,
    engine: Annotated[
        str | None, _option(_RUN, "NAME", "compiled or andes.", "compiled where it can")
    ] = None,
    allow: Annotated[
        list[str] | None,
        _option(_RUN, "PROBLEM", "Go on despite the problem that an error named. Repeatable."),
    ] = None,
    seed: Seed = 0,
) -> None:
    """Probe and disturb a case, and record its response."""
    # Every option goes to the argument of `wam.simulate` that has its name.
    settings = {
        name: value for name, value in locals().items() if name not in ("reading", "output", "outage")
    }
    from wam.core.files import check_output, check_side_file, write_json
    from wam.recording import SUFFIXES

    inputs = [case, dyr, probe]
    check_output(output, SUFFIXES, inputs)
    # CSV stays a plain table, so what Parquet keeps in its header goes beside it.
    header = (
        check_side_file(f"{output}.json", "recording", inputs) if output.suffix.lower() == ".csv" else None
    )
    if probe is None:
        reading.refuse("there is no --probe")
    with progress_bars() as progress:
        settings |= {
            "areas": split_areas(areas),
            "band": _split_band(band),
            "probed": split_names(probed),
            "probe": probe and replace(reading, rate=rate).recording(probe, repair=False),
            "allow": split_names(",".join(allow or ())),
        }
        recording = wam.simulate(**settings, outages=outage, progress=progress)
    recording.save(output)
    if header:
        write_json(header, recording.header())
    origin = recording.origin
    for remark in origin["notes"]:
        note(f"Note: {remark}")
    for problem in origin["waived"]:
        note(f"Allowed: {problem}")
    note(f"Engine: {origin['engine']}. {origin['engine_reason']}")
    beside = f", and how they were made in {header.name}" if header else ""
    note(f"Wrote {output}: {len(recording)} samples of {len(recording.channels)} channels{beside}.")


def _split_band(text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(edge) for edge in text.split(",")]
    except ValueError as error:
        raise SettingError("band", f"give two frequencies in Hz, as in 0.1,2, not '{text}'.") from error
