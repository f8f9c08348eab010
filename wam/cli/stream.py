"""The command that serves a recording as a PMU."""

import math
from contextlib import suppress
from typing import Annotated

import typer

import wam
from wam.cli.console import note, print_table, say
from wam.cli.options import forward
from wam.cli.reading import Reading, RecordingFile, reads_recordings

commands = typer.Typer()


@commands.command()
@reads_recordings
def stream(
    reading: Reading,
    recording: RecordingFile,
    port: Annotated[int, typer.Option(metavar="N", help="The TCP port. With 0, a free one.")] = 4712,
    speed: Annotated[
        float, typer.Option(metavar="X", help="Times real time. With inf, as fast as a client reads.")
    ] = 1.0,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Listen here. 0.0.0.0 lets other machines in.")
    ] = "127.0.0.1",
    to: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="Send it there by UDP, unasked, and do not listen."),
    ] = None,
    id_code: Annotated[int, typer.Option(metavar="N", help="The stream's ID code.")] = 1,
    channels: Annotated[
        str | None, typer.Option(metavar="A,B", help="Send only these channels or patterns.")
    ] = None,
    once: Annotated[bool, typer.Option("--once", help="Stop when a client has had it all.")] = False,
) -> None:
    """Serve a recording as a PMU, over IEEE C37.118. Each client gets it from the start."""
    with forward(wam.stream, locals(), recording=reading.frames(recording)) as server:
        replay, stated = server.replay, server.configuration.rate_hz
        if server.shortened:
            say("Names are limited to 16 ASCII characters, so these are shortened:\n")
            print_table(["Channel", "Sent as"], server.shortened.items(), 2)
            say()
        if not math.isclose(stated, replay.rate_hz):
            note(
                f"The format cannot state {replay.rate_hz:g} Hz, so the configuration says {stated:g} Hz. "
                "Each frame has its true time."
            )
        address = f"[{server.host}]" if ":" in server.host else server.host
        say(
            f"Serving {len(replay):,} frames of {len(replay.channels):,} channels at {replay.rate_hz:g} Hz "
            f"{'by UDP to' if to else 'on'} {address}:{server.port}, ID code {id_code}. Ctrl-C stops it."
        )
        with suppress(KeyboardInterrupt):
            server.wait(once)
