"""Serving a recording as a PMU."""

from collections.abc import Sequence
from dataclasses import replace
from typing import SupportsFloat, SupportsIndex

from wam.core.errors import check_type
from wam.pmu import read_frames
from wam.pmu.c37118.replay import Replay
from wam.pmu.c37118.server import Server
from wam.pmu.reading import Source
from wam.recording import Recording


def stream(
    recording: Source,
    *,
    port: int = 0,
    host: str = "127.0.0.1",
    to: str | None = None,
    speed: float = 1.0,
    id_code: int = 1,
    channels: Sequence[str] | None = None,
    rate: float | None = None,
    dates: str | None = None,
) -> Server:
    """Serve a recording as a PMU, over IEEE C37.118, until the server is closed.

    Nothing is repaired, and each client gets the recording from its first row.

    Parameters
    ----------
    recording
        A file's path, a DataFrame or a recording.
    port
        The TCP port. With 0 the system picks a free one, which is then the server's `port`.
    host
        The address to listen on. `"0.0.0.0"` lets other machines connect.
    to
        A `"HOST:PORT"` to send the recording to by UDP, at once and unasked, in place of listening.
    speed
        The pace, as a multiple of real time. With `math.inf`, frames go as fast as the client reads them.
    id_code
        The stream's ID code.
    channels
        The channels to send, by name or pattern. By default, all.
    rate
        Samples a second, for a file with no time column.
    dates
        `"day-first"` or `"month-first"`, for dates such as 01/02/2024.

    Returns
    -------
    Server
        The running server. Use it in a `with` block, or call its `close()`.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"time": [0.0, 0.1, 0.2], "frequency": [50.0, 50.01, 50.02]})
    >>> with wam.stream(table) as server:
    ...     result = wam.run_monitor(f"{server.host}:{server.port}")
    >>> result.last.health["frames"]
    3
    """
    check_type(SupportsIndex, port=port, id_code=id_code)
    check_type(SupportsFloat, speed=speed)
    check_type(str, host=host)
    check_type(str | None, to=to)
    frames = read_frames(recording, rate=rate, dates=dates)
    if channels is not None:
        names = Recording(frames.values[:0], frames.channels, 1.0, source=frames.source).matching(channels)
        chosen = {column: channel for column, channel in enumerate(frames.channels) if channel.name in names}
        frames = replace(frames, values=frames.values[:, list(chosen)], channels=tuple(chosen.values()))
    return Server(Replay.of(frames, speed), host, port, id_code, to)
