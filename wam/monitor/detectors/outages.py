"""Alarms for a whole stream: silence, lost frames and wrong timestamps."""

import math
from dataclasses import dataclass
from typing import Any

from wam.monitor.alarms import Alarm, AlarmBook
from wam.monitor.detectors import Tick
from wam.monitor.detectors.bad_data import OVER_AFTER_SECONDS

_SETTLE_SECONDS, _LONGEST_WAIT_SECONDS = 2.0, 5.0
"""Gaps come in bursts, so an alarm waits for this much good data to give the whole length, but no longer than this."""


@dataclass
class _Outage:
    first: float
    last: float
    id: int = 0
    count: int = 0
    lost: float = 0.0
    longest: float = 0.0
    told: float = 0.0
    """The seconds lost when it was last announced."""


class Outages:
    def __init__(self, book: AlarmBook) -> None:
        self._book = book
        self._standing: dict[str, _Outage] = {}
        self._silence, self._waited, self._wrong_time = 0, 0.0, math.nan

    def silent(self, now: float, problem: str, ever_sent: bool) -> None:
        """No data are coming, for this reason."""
        message = f"{'The data stopped' if ever_sent else 'No data have come'}. {problem}"
        if not self._silence:
            cause = "configuration" if "configuration cannot" in problem else "silence"
            self._silence = self._book.raise_(Alarm(now, "data", cause, message))
        elif self._book[self._silence].message != message:
            self._book.update(self._silence, now, message=message)

    def resumed(self, seconds: float) -> None:
        """Data have come after this long by the wall clock. Their timestamps may yet tell the length better."""
        self._waited = max(self._waited, seconds) if self._silence else 0.0

    def heard(self, now: float, seconds: float) -> None:
        """Data have come again, after this long."""
        if self._silence:
            message = f"No data for {seconds:,.4g} s. {self._book[self._silence].message}"
            self._book.clear(self._silence, now, message=message, duration=round(seconds, 4))
            self._silence = 0

    def fault(self, now: float, cause: str, seconds: float) -> None:
        """Frames were lost for this long from now, or a frame's time was wrong."""
        if self._silence and cause == "dropout":
            self.heard(now + seconds, seconds)
            return
        if cause == "dropout" and now == self._wrong_time and seconds < _SETTLE_SECONDS:
            return  # These are the frames that were dropped for their time.
        self._wrong_time = now if cause == "clock" else math.nan
        outage = self._standing.setdefault(cause, _Outage(now, now))
        outage.count, outage.last, outage.lost = outage.count + 1, now + seconds, outage.lost + seconds
        outage.longest = max(outage.longest, seconds)
        if outage.id:
            tell = outage.lost > 1.5 * outage.told
            outage.told = outage.lost if tell else outage.told
            self._book.update(outage.id, outage.last, tell, **self._facts(cause, outage))

    def step(self, tick: Tick) -> None:
        self.heard(tick.now, self._waited)
        for cause, outage in list(self._standing.items()):
            good = tick.now - outage.last
            if good > _SETTLE_SECONDS or tick.now - outage.first - outage.lost > _LONGEST_WAIT_SECONDS:
                self._raise(cause, outage)
            if good > OVER_AFTER_SECONDS:
                self._book.clear(self._standing.pop(cause).id, tick.now)

    def flush(self) -> None:
        """Raise the alarms that are still waiting."""
        for cause, outage in self._standing.items():
            self._raise(cause, outage)

    def discard(self) -> None:
        """Forget the alarms that are still waiting, whose cause has turned out to be another."""
        self._standing = {cause: outage for cause, outage in self._standing.items() if outage.id}

    def _raise(self, cause: str, outage: _Outage) -> None:
        if not outage.id:
            outage.id = self._book.raise_(Alarm(outage.first, "data", cause, **self._facts(cause, outage)))
            outage.told = outage.lost

    @staticmethod
    def _facts(cause: str, outage: _Outage) -> dict[str, Any]:
        if cause == "clock":
            times = f", {outage.count:,} times" * (outage.count > 1)
            return {"message": f"A frame's time repeats, goes back or leaps{times}."}
        gaps = f" in {outage.count:,} gaps, the longest of {outage.longest:,.3g} s" * (outage.count > 1)
        return {"message": f"No data for {outage.lost:,.3g} s{gaps}.", "duration": round(outage.lost, 4)}
