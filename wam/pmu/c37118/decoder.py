"""Decodes a stream's bytes into blocks of frames. Unusable bytes are counted, and never raise an error."""

import time
from collections import Counter
from collections.abc import Iterable
from itertools import groupby

import numpy as np

from wam.pmu.c37118.blocks import Block, Health
from wam.pmu.c37118.configuration import Configuration, MalformedFrame, read_configuration
from wam.pmu.c37118.frame_layout import FrameLayout
from wam.pmu.c37118.framing import FrameType, Splitter, body_of, id_of, is_of_2024, type_of
from wam.pmu.c37118.leap_seconds import LeapSeconds
from wam.pmu.c37118.replay_header import ReplayHeader, is_replay
from wam.pmu.frames import distinctly_named
from wam.recording import Channel

_MOST_HELD_BYTES = 2**22
_MOST_CFG3_BYTES = 2**22
_MOST_ROWS = 1024
_LAST_FRAGMENT = 0xFFFF
_FRAMES_FOR_RATE = 7
"""If no rate is stated, the median step of this many frames gives it, in spite of a lost frame or two."""
_PLACEHOLDERS = 3
"""A replay's STAT, F and DFDT fields hold no data, and are dropped."""


class Decoder:
    """Decodes one stream: the one with `id_code`, or else the one whose configuration comes first.

    If the configuration may have changed, data frames are held back and decoded with the next configuration.
    """

    def __init__(self, id_code: int | None = None) -> None:
        self.counts: Counter[str] = Counter()
        """The counters of `Health`, by name."""
        self.id_code = id_code
        self.heard_id: int | None = None
        """The ID code of the last whole frame."""
        self.frames_heard = 0
        """The number of whole frames of any type."""
        self.configuration_error = ""
        """What was wrong with the last configuration."""
        self.wants_configuration = True
        self.leaps = LeapSeconds()
        self._given_id = id_code
        self._splitter = Splitter(self.counts)
        self._layout: FrameLayout | None = None
        self._type: int | None = None
        self._header: ReplayHeader | None = None
        self._shown: tuple[tuple[Channel, ...], float] = (), 0.0
        self._stale = True  # whether the channels or the rate may differ from those shown
        self._zero: tuple[int, int, int] | None = None
        self._announced = np.zeros(1, np.bool_)
        self._held: list[bytes] = []
        self._held_bytes = 0
        self._fragments = bytearray()
        self._next_fragment = 0
        self._found_rate = 0.0

    @property
    def rate_hz(self) -> float:
        """The stated rate, or else that of the timestamps. It is zero until it is known."""
        return (self._layout.configuration.rate_hz or self._found_rate) if self._layout else 0.0

    @property
    def is_configured(self) -> bool:
        """Whether a configuration has come since the last interruption."""
        return self._type is not None

    @property
    def configuration(self) -> Configuration | None:
        return self._layout.configuration if self._layout else None

    @property
    def ended(self) -> bool:
        """Whether a replay has said that it is over."""
        return self._header is not None and self._header.ended

    def health(self, connected: bool = True, problem: str = "") -> Health:
        return Health(**self.counts, connected=connected, problem=problem)

    def feed(self, data: bytes) -> list[Block]:
        """The blocks that these bytes complete."""
        arrived = time.perf_counter()
        return self.take(self._splitter.feed(data), arrived)

    def hear(self, frame: bytes) -> None:
        """Note the arrival of a frame that will be taken later."""
        self.heard_id, self.frames_heard = id_of(frame), self.frames_heard + 1

    def take(self, frames: Iterable[bytes], arrived: float = 0.0) -> list[Block]:
        """Decode whole frames, whose CRCs have been checked."""
        blocks: list[Block] = []
        for _, alike in groupby(frames, lambda frame: frame[:6]):
            run = list(alike)
            kind, self.heard_id = type_of(run[0]), id_of(run[0])
            self.frames_heard += len(run)
            if kind == FrameType.COMMAND:
                continue
            if self.id_code not in (None, self.heard_id):
                self.counts["unusable_frames"] += len(run)
            elif is_of_2024(run[0]):
                self.counts["unusable_frames"] += len(run)
                self.configuration_error = "it is of the 2024 edition. Set the device to 2011 or 2005"
            elif kind == FrameType.DATA:
                blocks += self._data(run, arrived)
            elif kind == FrameType.HEADER:
                for frame in run:
                    self._read_header(frame)
            else:
                for frame in run:
                    if self._configure(frame):
                        blocks += self._release(arrived)
        return blocks

    def interrupt(self) -> list[Block]:
        """Mark the end of a connection, and return the frames held back.

        The next may have another configuration.
        """
        self._splitter.interrupt()
        blocks = self._release(time.perf_counter())
        self.wants_configuration, self.id_code, self._type = True, self._given_id, None
        self._announced = np.zeros(1, np.bool_)
        return blocks

    def change_device(self) -> list[Block]:
        """Interrupt the stream, and mark the next block as changed even if its channels have the same names."""
        blocks = self.interrupt()
        self._shown, self._stale = ((), 0.0), True
        return blocks

    def _read_header(self, frame: bytes) -> None:
        if self._header:
            self._header.read(body_of(frame))
            self._stale = True

    def _configure(self, frame: bytes) -> bool:
        """Read a configuration frame, and return whether the layout of data frames is now known."""
        kind, body = type_of(frame), body_of(frame)
        if kind == FrameType.CFG1 and self._type not in (None, kind):
            return False  # it lists what the device could send, not what it does
        try:
            if (whole := self._joined(body) if kind == FrameType.CFG3 else body) is None:
                return False
            new = read_configuration(id_of(frame), whole, kind == FrameType.CFG3)
        except MalformedFrame as error:
            self.counts["unusable_frames"] += 1
            self.configuration_error = str(error)
            return False
        old, self.configuration_error = self.configuration, ""
        retold = self._type not in (None, FrameType.CFG1, kind) and not self.wants_configuration
        if old and retold and (old.data_bytes, old.data_rate) == (new.data_bytes, new.data_rate):
            return True  # CFG-2 and CFG-3 spell one stream's names differently
        if new != old:
            self.counts["configuration_changes"] += old is not None and self._type != FrameType.CFG1
            self._layout, self._stale, self._found_rate = FrameLayout(new), True, 0.0
            analogs = {channel.name: channel for channel in self._layout.channels[_PLACEHOLDERS:]}
            self._header = ReplayHeader(analogs, new.rate_hz) if is_replay(new) and new.rate_hz else None
            self._announced = np.zeros(1, np.bool_)
        self.id_code, self._type, self.wants_configuration = new.id_code, kind, False
        return True

    def _joined(self, body: bytes) -> bytes | None:
        """Collect a CFG-3 fragment, and return the whole body once the last has come."""
        index, expected, self._next_fragment = int.from_bytes(body[:2]), self._next_fragment, 0
        in_order = expected and index in (expected, _LAST_FRAGMENT)
        if index <= 1:
            self._fragments.clear()
        elif not in_order or len(self._fragments) > _MOST_CFG3_BYTES:
            raise MalformedFrame("its fragments are out of order, or too many")
        self._fragments += body[2:]
        if index in (0, _LAST_FRAGMENT):
            return bytes(self._fragments)
        self._next_fragment = index + 1
        return None

    def _data(self, run: list[bytes], arrived: float) -> list[Block]:
        layout = self._layout
        if layout is None or self._type is None or len(run[0]) != layout.size:
            self.wants_configuration = True
            self._hold(run)
            return []
        if not self.rate_hz:
            self._hold(run)
            return self._release(arrived)
        blocks, at = [], 0
        while at < len(run):
            if not self._held:
                # The 2005 standard sets a bit after a change, and that of 2011 clears it at the change.
                data = b"".join(run[at : at + _MOST_ROWS])
                turned = (layout.announcements(data) != self._announced).any(axis=1)
                sure = int(turned.argmax()) if turned.any() else len(turned)
                if sure:
                    blocks.append(self._block(layout, data[: sure * layout.size], arrived))
                at += sure
                if sure == len(turned):
                    continue
                self.wants_configuration = True
            # If no configuration comes in a second's frames, the old one stands.
            room = max(0, int(self.rate_hz) + 2 - len(self._held))
            self._hold(run[at : at + room])
            if (at := at + room) <= len(run):
                blocks += self._release(arrived)
        return blocks

    def _hold(self, run: list[bytes]) -> None:
        if self._held_bytes > _MOST_HELD_BYTES:
            self.counts["unusable_frames"] += len(self._held)
            self._held, self._held_bytes = [], 0
        self._held += run
        self._held_bytes += sum(map(len, run))

    def _release(self, arrived: float) -> list[Block]:
        layout, held = self._layout, self._held
        self._held, self._held_bytes = [], 0
        size = layout.size if layout and self._type is not None else None
        fitting = [frame for frame in held if len(frame) == size and id_of(frame) == self.id_code]
        self.counts["unusable_frames"] += len(held) - len(fitting)
        if layout is None or not fitting:
            return []
        if not self.rate_hz and not self._find_rate(layout, fitting):
            self._hold(fitting)
            return []
        self._announced = layout.announcements(fitting[-1])[0]
        return [self._block(layout, b"".join(fitting), arrived)]

    def _find_rate(self, layout: FrameLayout, frames: list[bytes]) -> bool:
        seconds, ticks = layout.stamps(b"".join(frames[-_MOST_ROWS:]))
        steps = np.diff(np.unique(seconds - seconds[0] + ticks / layout.configuration.time_base))
        if len(steps) + 1 >= _FRAMES_FOR_RATE:
            step = float(np.median(steps))
            self._found_rate = float(round(1 / step)) if step < 1.5 else 1 / round(step)
        return self._found_rate > 0

    def _block(self, layout: FrameLayout, data: bytes, arrived: float) -> Block:
        seconds, ticks = layout.stamps(data)
        base = layout.configuration.time_base
        self._zero = second, tick, first_base = self._zero or (int(seconds[0]), int(ticks[0]), base)
        # Counting in whole ticks keeps the digits that seconds since 1970 would lose.
        times = ((seconds - second) * base + ticks - tick * base / first_base) / base
        step = 1 / self.rate_hz
        times = self.leaps.elapsed(times, seconds, layout.time_quality(data), step)
        values, flags = layout.values(data), layout.flags(data)
        if self._header:
            values = np.ascontiguousarray(values[:, _PLACEHOLDERS:])
            flags = flags if flags is None else flags[:, _PLACEHOLDERS:]
        changed = False
        if self._stale:
            shown = self._describe(layout)
            changed, self._shown, self._stale = shown != self._shown, shown, False
        channels, rate = self._shown
        self.counts["frames"] += len(times)
        start = second + tick / first_base
        is_stated = layout.configuration.data_rate != 0
        return Block(times, values, flags, channels, rate, self.health(), changed, start, arrived, is_stated)

    def _describe(self, layout: FrameLayout) -> tuple[tuple[Channel, ...], float]:
        if self._header is None:
            return layout.channels, self.rate_hz
        return distinctly_named(self._header.channels.values()), self._header.rate_hz
