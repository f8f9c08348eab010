"""Alarms and their life: each is raised, may be updated, and is cleared."""

import html
import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from wam.core.mode import SAME_FREQUENCY
from wam.locate.results import Candidate, Source

Kind = Literal["disturbance", "oscillation", "data"]
State = Literal["raised", "updated", "cleared"]

MOST_ALARMS = 200


@dataclass(frozen=True)
class Alarm:
    """One alarm, in the state that it had reached.

    Attributes
    ----------
    time : float
        When it was raised, in seconds on the monitor's time axis. For bad data, when the fault began.
    kind : str
        `"disturbance"`, `"oscillation"` or `"data"`.
    cause : str
        A short fixed word, such as `prediction`, `rocof`, `sustained`, `damping`, `dropout` or `clock`.
    message : str
        A description for the operator. It holds names from the stream, so show it as plain text.
    channels : tuple of str
        The affected channels, with the earliest or the strongest first.
    frequency_hz : float or None
        The frequency of an oscillation.
    damping_ratio : float or None
        The damping of a poorly damped mode, as a fraction.
    id : int
        Its number in this run, from 1.
    state : str
        `"raised"`, `"updated"` or `"cleared"`. It stands until it is cleared.
    changed : float or None
        When it was last updated or cleared.
    timestamp : str or None
        The date and time of `time` in ISO 8601, if the source has dates.
    confirmed : bool or None
        Whether a second PMU has seen a disturbance.
    size : float or None
        A disturbance's largest change, with its sign, or an oscillation's present amplitude.
    unit : str or None
        The unit of `size` and `nadir`, and of `rocof` for each second.
    nadir : float or None
        The lowest frequency or speed in a disturbance.
    rocof : float or None
        Its fastest change over half a second, with its sign.
    trend : str or None
        Whether an oscillation is `"growing"`, `"steady"` or `"decaying"`.
    duration : float or None
        The seconds of data that were lost or bad.
    acknowledged : bool
        Whether an operator has acknowledged it.
    sources : tuple or None
        Given a case, the shortlist with the likeliest first: `Source`s for an oscillation, and `Candidate`s for
        a disturbance. It is None until locating has an answer, and empty if no source can be named.
    fit : str or None
        `"good"`, or `"poor"` if the case does not explain what the PMUs show.
    verdict : str or None
        The shortlist in a sentence, or why there is none.
    """

    time: float
    kind: Kind
    cause: str
    message: str
    channels: tuple[str, ...] = ()
    frequency_hz: float | None = None
    damping_ratio: float | None = None
    id: int = 0
    state: State = "raised"
    changed: float | None = None
    timestamp: str | None = field(default=None, compare=False)
    confirmed: bool | None = None
    size: float | None = None
    unit: str | None = None
    nadir: float | None = None
    rocof: float | None = None
    trend: str | None = None
    duration: float | None = None
    acknowledged: bool = False
    sources: tuple[Source | Candidate, ...] | None = None
    fit: Literal["good", "poor"] | None = None
    verdict: str | None = None

    def _repr_html_(self) -> str:
        text = f"{self.message} Source: {self.verdict}" if self.verdict else self.message
        return f"<p><b>{self.time:.2f} s, {self.kind}:</b> {html.escape(text)}</p>"

    def to_dict(self) -> dict[str, Any]:
        """Return the alarm as plain data, without the fields that do not apply."""
        times = {name: round(value, 4) for name in ("time", "changed") if (value := getattr(self, name))}
        line = (
            vars(self) | times | {"channels": list(self.channels), "acknowledged": self.acknowledged or None}
        )
        if self.sources is not None:
            line["sources"] = [{key: _plain(value) for key, value in asdict(s).items()} for s in self.sources]
        return {key: value for key, value in line.items() if value is not None}


def _plain(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return list(value) if isinstance(value, tuple) else value


def same_frequency(hz: float, other: float) -> bool:
    return abs(hz / other - 1) < SAME_FREQUENCY


def has_frequency(among: Iterable[float], hz: float) -> bool:
    return any(same_frequency(hz, other) for other in among)


def two_digits(size: float) -> float:
    """Round a size for a message."""
    return float(f"{size:.2g}")


class AlarmBook:
    """Numbers the alarms, keeps each one's latest state, and announces the changes that matter."""

    def __init__(self, announce: Callable[[Alarm], object]) -> None:
        self._announce = announce
        self._alarms: dict[int, Alarm] = {}
        self._untold: set[int] = set()
        self.timestamp_of: Callable[[float], str | None] = lambda _: None
        self.counts: Counter[str] = Counter()
        self.provisional: dict[int, tuple[float, ...]] = {}
        """The frequency and harmonics of each alarm that locating raised, until a detector takes it over."""

    def __contains__(self, number: int) -> bool:
        return number in self._alarms

    def __getitem__(self, number: int) -> Alarm:
        return self._alarms[number]

    @property
    def alarms(self) -> tuple[Alarm, ...]:
        """Every standing alarm and the latest of the others, oldest first."""
        return tuple(self._alarms.values())

    def raise_(self, alarm: Alarm) -> int:
        """Raise an alarm, and return its id."""
        self.counts[alarm.kind] += 1
        number = self.counts.total()
        self._alarms[number] = replace(alarm, id=number, timestamp=self.timestamp_of(alarm.time))
        # Bad data is forgotten first, so that it cannot push a grid event off the list.
        spare = sorted((a.kind != "data", a.id) for a in self._alarms.values() if a.state == "cleared")
        for _, old in spare[: max(len(self._alarms) - MOST_ALARMS, 0)]:
            del self._alarms[old]
        self._announce(self._alarms[number])
        return number

    def update(self, number: int, now: float, tell: bool = True, **fields: Any) -> None:
        """Change an alarm. Unless `tell` is set, only the snapshots show it, which keeps the log short."""
        fields.setdefault("state", "updated")
        self._alarms[number] = replace(self._alarms[number], changed=now, **fields)
        if tell:
            self._untold.discard(number)
            self._announce(self._alarms[number])
        else:
            self._untold.add(number)

    def annotate(self, number: int, now: float, **fields: Any) -> None:
        """Add to an alarm and announce it. One that has cleared stays so, and keeps the time at which it did."""
        if (alarm := self._alarms[number]).state != "cleared":
            self.update(number, now, **fields)
        else:
            self._alarms[number] = replace(alarm, **fields)
            self._announce(replace(self._alarms[number], changed=now))

    def take_over(self, hz: float) -> int | None:
        """The id of the provisional alarm at this frequency, if any. It is then the caller's to update and clear."""
        number = next((n for n, own in self.provisional.items() if has_frequency(own, hz)), None)
        if number:
            del self.provisional[number]
        return number

    def clear(self, number: int, now: float, **fields: Any) -> None:
        self.update(number, now, state="cleared", **fields)

    def acknowledge(self, number: int) -> bool:
        """Mark an alarm as seen by an operator. Return False if it is no longer kept."""
        if known := number in self._alarms:
            self._alarms[number] = replace(self._alarms[number], acknowledged=True)
        return known

    def flush(self) -> None:
        """Announce the changes that were held back."""
        for number in sorted(self._untold):
            self._announce(self._alarms[number])
        self._untold.clear()
