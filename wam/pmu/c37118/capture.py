"""A packet capture as frames: each stream in it is decoded, and they are joined on time."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from wam.arrays import Floats
from wam.errors import WamError, listing
from wam.pmu.c37118.blocks import Block
from wam.pmu.c37118.decoder import Decoder
from wam.pmu.c37118.framing import FrameType, Splitter, id_of, type_of
from wam.pmu.c37118.packets import read_flows
from wam.pmu.frames import Frames, Hints, distinct_names, refuse_oversize
from wam.recording import Channel, Quality

_CONFIGURATIONS = FrameType.CFG1, FrameType.CFG2, FrameType.CFG3
_COUNTED = "frames", "bad_crcs", "cut_frames", "garbage_bytes", "unusable_frames", "configuration_changes"


@dataclass
class Stream:
    """What one address sent under one ID code."""

    host: str
    port: int
    id_code: int
    blocks: list[Block]
    counts: Counter[str]

    def __str__(self) -> str:
        return f"ID {self.id_code} from {self.host}:{self.port}"


def read_streams(path: Path) -> list[Stream]:
    """Every stream that has data frames, on whatever port. One with no configuration has no blocks."""
    frames: dict[tuple[str, int, int], list[bytes]] = {}
    faults: dict[tuple[str, int], Counter[str]] = {}
    for flow in read_flows(path):
        splitter = Splitter(faults.setdefault((flow.host, flow.port), Counter()))
        for stretch in flow.stretches():
            for frame in splitter.feed(bytes(stretch)):
                frames.setdefault((flow.host, flow.port, id_of(frame)), []).append(frame)
            splitter.interrupt()
    # Data over UDP is often configured over TCP, from another port.
    by_device = {(host, code): found for (host, _, code), own in frames.items() if (found := _preamble(own))}
    streams = []
    for (host, port, code), own in frames.items():
        if any(type_of(frame) == FrameType.DATA for frame in own):
            decoder = Decoder(code)
            decoder.take(_preamble(own) or by_device.get((host, code), []))
            first = next(i for i, frame in enumerate(own) if type_of(frame) == FrameType.DATA)
            blocks = decoder.take(own[first:]) + decoder.interrupt()
            streams.append(
                Stream(host, port, code, blocks, decoder.counts + faults.pop((host, port), Counter()))
            )
    return streams


def _preamble(frames: list[bytes]) -> list[bytes]:
    """The first configuration and what comes with it. In a capture that began late, data comes before it."""
    first = next((i for i, frame in enumerate(frames) if type_of(frame) in _CONFIGURATIONS), len(frames))
    stop = next((i for i in range(first, len(frames)) if type_of(frames[i]) == FrameType.DATA), len(frames))
    return frames[first:stop]


def read_capture(path: Path, hints: Hints) -> Frames:
    # Other traffic now and then passes for a frame, since the CRC has only 16 bits.
    streams = [
        stream for stream in read_streams(path) if stream.blocks or stream.counts["unusable_frames"] > 1
    ]
    if not streams:
        raise WamError(f"{path}: it holds no IEEE C37.118 data frames. Capture while the PMU is sending.")
    if unexplained := [stream for stream in streams if not stream.blocks]:
        raise WamError(
            f"{path}: no configuration frame explains the data of {listing(unexplained)}. Start the capture "
            "before the client connects, or filter that stream out with Wireshark."
        )
    fastest = max(block.rate_hz for stream in streams for block in stream.blocks)
    if any(abs((ratio := fastest / s.blocks[0].rate_hz) - round(ratio)) > 1e-6 for s in streams):
        raise WamError(
            f"{path}: its streams share no time grid: "
            f"{listing(f'{s} at {s.blocks[0].rate_hz:g} Hz' for s in streams)}. "
            "Save each to its own capture with Wireshark."
        )
    start = min(stream.blocks[0].start for stream in streams)
    times, values, channels = _joined(streams, start, fastest, path)
    origin = {
        "start": datetime.fromtimestamp(start, UTC).replace(tzinfo=None).isoformat(),
        "streams": [{"stream": str(s), **{name: s.counts[name] for name in _COUNTED}} for s in streams],
    }
    return Frames(times, values, channels, str(path), origin, hints.rate or fastest)


def _joined(
    streams: list[Stream], start: float, rate: float, path: Path
) -> tuple[Floats, Floats, tuple[Channel, ...]]:
    """A row for each frame of a lone stream, as they came; or else for each time that any stream has."""
    blocks = [(stream, block) for stream in streams for block in stream.blocks]
    times = np.concatenate([block.times + round(block.start - start, 6) for _, block in blocks])
    rows = np.arange(len(times))
    if len(streams) > 1:
        _, firsts, rows = np.unique(np.round(times * rate), return_index=True, return_inverse=True)
        times = times[firsts]
    devices = _devices(streams)
    columns: dict[tuple[int, str], int] = {}
    channels: list[Channel] = []
    labels: list[str] = []
    places: dict[int, list[int]] = {}  # by the identity of a tuple of channels, which blocks share
    for stream, block in blocks:
        if id(block.channels) not in places:
            for channel in block.channels:
                if columns.setdefault((devices[id(stream)], channel.name), len(columns)) == len(channels):
                    channels.append(channel)
                    labels.append(str(stream.id_code))
            places[id(block.channels)] = [columns[devices[id(stream)], c.name] for c in block.channels]
    refuse_oversize(len(times) * len(channels), path)
    values = np.full((len(times), len(channels)), np.nan)
    is_status = np.array([channel.kind == "status" for channel in channels])
    stop = 0
    for _, block in blocks:
        own, place, stop = block.values, places[id(block.channels)], stop + len(block)
        if block.flags is not None:
            own = np.where((block.flags & Quality.BAD_STATUS.value > 0) & ~is_status[place], np.nan, own)
        values[rows[stop - len(block) : stop, None], place] = own
    names = distinct_names([channel.name for channel in channels], [labels])
    return times, values, tuple(replace(c, name=name) for c, name in zip(channels, names, strict=True))


def _devices(streams: list[Stream]) -> dict[int, int]:
    """A number for each stream's device. One that dials out comes back from a new port when it reconnects."""
    numbers: dict[int, int] = {}
    latest: dict[tuple[str, int], tuple[int, float]] = {}
    for count, stream in enumerate(streams):
        first, last = stream.blocks[0], stream.blocks[-1]
        number, end = latest.get((stream.host, stream.id_code), (count, -np.inf))
        numbers[id(stream)] = number if first.start > end else count
        latest[stream.host, stream.id_code] = numbers[id(stream)], last.start + last.times[-1]
    return numbers
