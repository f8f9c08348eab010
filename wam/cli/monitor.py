"""The command that watches a stream or a recording."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

import wam
from wam.cli.console import note, print_json, print_table, say
from wam.cli.options import AsJson, Dyr, NetUserModels, Overrides, forward, overridden_case
from wam.cli.reading import Reading, reads_recordings
from wam.core.errors import SettingError

commands = typer.Typer()

_DEMONSTRATION_SPEED = 5.0
_MOST_REMEMBERED = 1000


@commands.command()
@reads_recordings
def monitor(
    reading: Reading,
    source: Annotated[
        str | None,
        typer.Argument(
            metavar="[RECORDING|HOST:PORT]",
            help="udp://HOST:PORT sends the commands by UDP. Leave it out for a demonstration with a line trip.",
        ),
    ] = None,
    model: Annotated[Path | None, typer.Option("--model", metavar="MODEL", help="From `wam train`.")] = None,
    channel_map: Annotated[
        Path | None,
        typer.Option(
            "--map",
            metavar="FILE",
            help="A table with the columns model and stream. With no model, as --case-map.",
        ),
    ] = None,
    case: Annotated[
        str | None,
        typer.Option("--case", metavar="CASE", help="The grid's model, to name each alarm's source."),
    ] = None,
    dyr: Dyr = None,
    overrides: Overrides = None,
    net_user_models: NetUserModels = False,
    case_map: Annotated[
        Path | None, typer.Option(metavar="FILE", help="What each channel or terminal measures in the case.")
    ] = None,
    baseline: Annotated[
        Path | None,
        typer.Option(metavar="RECORDING", help="Calibrate on this, so that detection starts at once."),
    ] = None,
    baseline_start: Annotated[str | None, typer.Option(metavar="S", help="The baseline starts here.")] = None,
    baseline_end: Annotated[str | None, typer.Option(metavar="S", help="The baseline ends here.")] = None,
    log: Annotated[
        Path | None, typer.Option(metavar="ALARMS.jsonl", help="Add each alarm to this as a line of JSON.")
    ] = None,
    record: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save all channels around each grid alarm here.")
    ] = None,
    record_quota: Annotated[
        float, typer.Option(metavar="GB", help="Beyond this, the oldest saved events are removed.")
    ] = 5.0,
    no_page: Annotated[
        bool, typer.Option("--no-page", help="Serve no page, and run through a file at full speed.")
    ] = False,
    outputs: Annotated[
        str | None, typer.Option(metavar="C,D", help="The channels to watch when there is no model.")
    ] = None,
    min_damping: Annotated[float, typer.Option(help="Alarm if a mode is damped less than this.")] = 0.03,
    frequency_limit: Annotated[float, typer.Option(metavar="HZ", help="Alarm this far from nominal.")] = 0.2,
    rocof_limit: Annotated[float, typer.Option(metavar="HZ/S", help="Alarm at this rate of change.")] = 0.125,
    voltage_limit: Annotated[
        float, typer.Option(metavar="X", help="Alarm at this part off the usual voltage.")
    ] = 0.1,
    speed: Annotated[
        float | None, typer.Option(metavar="X", help="Play a file at X times real time.")
    ] = None,
    duration: Annotated[float | None, typer.Option(metavar="S", help="Stop after this much data.")] = None,
    host: Annotated[str, typer.Option(help="Where the page listens.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The page's port. 0 is any free.")] = 0,
    id_code: Annotated[
        int | None, typer.Option(min=0, max=65535, help="The stream's ID code, if the device needs it.")
    ] = None,
    listen: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS:PORT", help="Receive UDP data here. With no HOST:PORT, the device sends unasked."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Watch a stream or a recording, and raise alarms for disturbances, oscillations and bad data."""
    from wam.monitor.session import stream_address

    is_file = source is not None and not stream_address(source)
    if baseline is None and (baseline_start or baseline_end):
        raise SettingError("baseline", "is needed for --baseline-start and --baseline-end.")
    if not is_file and baseline is None:
        reading.refuse("this is a stream")
    # A live stream cannot be cut, so with one --start and --end apply to the baseline.
    stretch = replace(reading, start=None, end=None) if is_file else reading
    stretch = replace(stretch, start=baseline_start or stretch.start, end=baseline_end or stretch.end)
    quiet = baseline and stretch.frames(baseline)
    watched = reading.frames(Path(source)) if source and is_file else source
    desk, tell = None, _Teller(note if as_json else say)
    with ExitStack() as stack:
        if not no_page:
            from wam.monitor.page import Desk, serve_page

            desk = Desk()
            url = stack.enter_context(serve_page(desk, host, port))
            note(f"The page is at {url}. Ctrl-C stops.")
        usual_speed = math.inf if no_page else 1.0 if source else _DEMONSTRATION_SPEED
        result = forward(
            wam.run_monitor,
            locals(),
            source=watched,
            map=channel_map,
            baseline=quiet,
            speed=usual_speed if speed is None else speed,
            duration=math.inf if duration is None else duration,
            on_alarm=tell,
            on_status=tell,
            on_note=note,
            on_start=desk.attach if desk else lambda _: None,
            **overridden_case(case, dyr, overrides, net_user_models),
        )
        if as_json:
            print_json(result.to_dict())
        else:
            _summarise(result)
        if not no_page and duration is None and not result.interrupted:
            note("The data have ended. The page stays until Ctrl-C.")
            with suppress(KeyboardInterrupt):
                threading.Event().wait()


class _Teller:
    """Prints each change of an alarm, and its shortlist only when that is new."""

    def __init__(self, write: Callable[[str], object]) -> None:
        self._write = write
        self._verdicts: dict[int, str] = {}

    def __call__(self, alarm: wam.Alarm) -> None:
        is_new = alarm.verdict and alarm.verdict != self._verdicts.get(alarm.id)
        if not is_new or alarm.state == "raised":
            self._write(_line(alarm))
        if is_new and alarm.verdict:
            when = alarm.time if alarm.changed is None else alarm.changed
            self._write(_printable(f"{when:10.2f} s    {'source':<9}  #{alarm.id} {alarm.verdict}"))
            self._verdicts[alarm.id] = alarm.verdict
            if len(self._verdicts) > _MOST_REMEMBERED:
                del self._verdicts[min(self._verdicts)]


def _line(alarm: wam.Alarm) -> str:
    if alarm.state != "raised":
        return _printable(f"{alarm.changed:10.2f} s    {alarm.state:<9}  #{alarm.id} {alarm.message}")
    date = f"{alarm.timestamp.replace('T', ' ')}  " if alarm.timestamp else ""
    return _printable(f"{alarm.time:10.2f} s  {alarm.kind:<11}  #{alarm.id} {date}{alarm.message}")


def _printable(text: str) -> str:
    """Names come from the stream, and must not steer the terminal."""
    return "".join(character if character.isprintable() else "?" for character in text)


def _summarise(result: wam.MonitorResult) -> None:
    last = result.last
    kinds = ", ".join(f"{count} {kind}" for kind, count in sorted(result.counts.items()))
    say(
        f"Watched {last.source} up to {last.time:.1f} s. Alarms: {kinds or 'none'}. {last.calibration}".strip()
    )
    counters = {name.replace("_", " "): n for name, n in last.health.items() if n or name == "frames"}
    say(", ".join(f"{n:,} {name}" for name, n in counters.items()))
    if last.modes:
        say()
        rows = [
            (_printable(m.strongest), f"{m.frequency_hz:.2f}", f"{m.damping_ratio:.1%}") for m in last.modes
        ]
        print_table(("Latest modes, strongest at", "Hz", "Damping"), rows)
