"""Puts the data frames that came by UDP back in order, and drops their repeats."""

import heapq
import math
from collections import Counter, deque

from wam.pmu.c37118.framing import HEAD, id_of

_PLACES = 8
"""Networks reorder datagrams by a few places. A frame that this many have overtaken is taken for lost."""
_SHORTEST_WAIT, _LONGEST_WAIT = 0.25, 1.0
"""The bounds on the wait for a missing frame, which delays any alarm by as much."""
_NEAR_SECONDS = 0.5
"""A longer step is an outage, a leap second or a wrong clock. It is passed on as it came, to be judged later."""
_REMEMBERED = 1024
"""Repeats are known for this many frames, which is several seconds at the fastest rates."""
_MOST_EARLY_BYTES = 2**25
"""A configuration may come only once a minute. This holds a minute of 100 PMUs at 60 frames a second."""
_USUAL_RATE = 30.0


class Reordering:
    """A frame that follows the last is passed on at once. One that leaves a gap waits for it to be filled."""

    def __init__(self, counts: Counter[str]) -> None:
        self._counts = counts
        self._new: deque[tuple[bytes, float]] = deque()
        self._new_bytes = 0
        self._waiting: list[tuple[float, float, bytes]] = []
        """A heap of each frame's timestamp, its time of arrival and its bytes."""
        self._seen: dict[int, None] = {}
        self._passed = self._newest = math.nan

    @property
    def is_waiting(self) -> bool:
        return bool(self._waiting)

    def add(self, frame: bytes, now: float) -> None:
        """Keep a frame until `due` is called, which needs its configuration."""
        self._new.append((frame, now))
        self._new_bytes += len(frame)
        while self._new_bytes > _MOST_EARLY_BYTES:
            self._new_bytes -= len(self._new.popleft()[0])
            self._counts["unusable_frames"] += 1

    def due(self, id_code: int, time_base: int, rate_hz: float, now: float) -> list[bytes]:
        """The frames of this stream that need wait no longer, in order."""
        step, ready = 1 / (rate_hz or _USUAL_RATE), list[bytes]()
        while self._new:
            frame, arrived = self._new.popleft()
            self._new_bytes -= len(frame)
            second, fraction = HEAD.unpack_from(frame)[4:]
            stamp = second + (fraction & 0xFFFFFF) / time_base
            if id_of(frame) != id_code:
                self._counts["unusable_frames"] += 1
            elif self._is_repeat(frame):
                self._counts["repeated_frames"] += 1
            elif abs(stamp - self._newest) > max(_NEAR_SECONDS, _PLACES * step):
                ready += [*self.flush(), frame]
                self._passed = self._newest = stamp
            elif stamp <= self._passed:
                self._counts["late_frames"] += 1
            else:
                self._newest = max(stamp, self._newest)
                heapq.heappush(self._waiting, (stamp, arrived, frame))
                ready += self._pass(step, -math.inf)
        wait = min(max(_SHORTEST_WAIT, _PLACES / 2 * step), _LONGEST_WAIT)
        return ready + self._pass(step, now - wait)

    def flush(self) -> list[bytes]:
        """The frames that wait for a gap to be filled."""
        return self._pass(1.0, math.inf)

    def _pass(self, step: float, overdue: float) -> list[bytes]:
        ready, waiting = [], self._waiting
        while waiting:
            stamp, arrived, frame = waiting[0]
            follows = abs((stamp - self._passed) / step - 1) < 0.25
            if not (follows or arrived <= overdue or len(waiting) > _PLACES):
                break
            heapq.heappop(waiting)
            self._passed = stamp
            ready.append(frame)
        return ready

    def _is_repeat(self, frame: bytes) -> bool:
        if (key := hash(frame)) in self._seen:
            return True
        self._seen[key] = None
        if len(self._seen) > _REMEMBERED:
            del self._seen[next(iter(self._seen))]
        return False
