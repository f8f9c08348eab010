"""The conditions that a model's simulated training set spans, and how a record is found to leave them."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

from wam.core.errors import listing

Span: TypeAlias = tuple[float, float]

_MARGIN = 0.02
"""A value may pass an end by this share of the larger end, which covers rounding."""
_LINES_OUT = re.compile(r"out of service, as asked: (.*)\.$")
_EVENTS = ("trips", "faults", "line_faults", "load_steps", "vref_steps", "forced")


@dataclass(frozen=True)
class OperatingRange:
    """The conditions over which `wam.train(case=...)` simulated a model's training set.

    Attributes
    ----------
    case : str
        The case's name.
    transfer : tuple of float, or None
        The lowest and highest transfer in MW that was stable, from the first of `areas` to the second. It is
        negative where the power flows the other way. None if the case has no pair of areas.
    outages : tuple of str
        The lines that were out of service, one at a time.
    amplitude, ambient, noise : tuple of float
        The lowest and highest probing in pu, load noise and measurement noise, as `wam.simulate` takes them.
    signals : tuple of str
        The kinds of probing.
    points, records, skipped : int
        The numbers of operating points and records, and of records that were unstable or had no solution.
    areas : tuple of str, or None
        The two areas between which the transfer is measured.
    """

    case: str
    transfer: Span | None
    outages: tuple[str, ...]
    amplitude: Span
    signals: tuple[str, ...]
    ambient: Span
    noise: Span
    points: int
    records: int
    skipped: int
    areas: tuple[str, str] | None = None

    @classmethod
    def restore(cls, stored: Mapping[str, Any]) -> Self:
        """Rebuild the range from a model file's header, checking its types."""

        def span(name: str) -> Span:
            low, high = map(float, stored[name])
            return low, high

        outages, signals = (tuple(map(str, stored[name])) for name in ("outages", "signals"))
        conditions = (stored["transfer"] and span("transfer"), outages, span("amplitude"), signals)
        points, records, skipped = (int(stored[name]) for name in ("points", "records", "skipped"))
        found = cls(
            str(stored["case"]), *conditions, span("ambient"), span("noise"), points, records, skipped
        )
        if not stored.get("areas"):
            return found
        sending, receiving = map(str, stored["areas"])
        return replace(found, areas=(sending, receiving))

    def __str__(self) -> str:
        parts = [
            f"transfers of {self._flow(self.transfer)}" if self.transfer else "the case's own transfers",
            f"single outages of {listing(self.outages)}" if self.outages else "no outages",
            f"probing of {_words(self.amplitude)} pu ({', '.join(self.signals)})",
            f"load noise of {_words(self.ambient, 100)}%",
            f"measurement noise of {_words(self.noise, 100)}%",
        ]
        return "; ".join(parts)

    def left_by(self, origin: Mapping[str, Any]) -> Iterator[str]:
        """Say how the settings of a simulated record leave the range. A measured record states none."""
        if self.transfer and (value := _outside(self.transfer, origin.get("transfer_mw"))) is not None:
            stated = self._flow((value, value), directed=self.transfer[0] < 0)
            yield f"the transfer is {stated}, and training had {self._flow(self.transfer)}"
        for words, key, span in (("load", "ambient", self.ambient), ("measurement", "noise", self.noise)):
            if (value := _outside(span, origin.get(key))) is not None:
                yield f"the {words} noise is {100 * value:.4g}%, and training had {_words(span, 100)}%"
        if (
            origin.get("amplitude")
            and not origin.get("probe")
            and origin.get("signal") not in (None, *self.signals)
        ):
            yield f"the probing is a {origin['signal']}, and training had only {listing(self.signals)}"
        found = (_LINES_OUT.search(str(note)) for note in origin.get("notes") or ())
        lines = [line for match in found if match for line in re.split(r", | and ", match[1])]
        if len(lines) > 1:
            yield f"{listing(lines)} are out together, and training had at most one line out"
        elif lines and lines[0] not in self.outages:
            yield f"{lines[0]} is out of service, which it never was in training"
        if events := [str(event) for kind in _EVENTS for event in origin.get(kind) or ()]:
            yield f"the record has events ({listing(events)}), and training had none"

    def left_by_probing(self, peak: float) -> Iterator[str]:
        """Say if a record's largest probing, in pu, is outside the range."""
        if peak > (1 + _MARGIN) * self.amplitude[1] or peak < self.amplitude[0] / 2:
            size = f"reaches {peak:.3g} pu" if peak else "is off"
            yield f"the probing {size}, and training had {_words(self.amplitude)} pu"

    def _flow(self, span: Span, directed: bool = True) -> str:
        """Word transfers as positive MW in the direction of the flow, which a reversed one always names."""
        low, high = span
        one, other = [f"area {name}" for name in self.areas or ()] or ("the first area", "the second area")
        if low >= 0:
            return f"{_words(span)} MW" + f" from {one} to {other}" * directed
        if high <= 0:
            return f"{_words((abs(high), -low))} MW from {other} to {one}"
        return f"up to {high:.4g} MW from {one} to {other}, and up to {-low:.4g} MW the other way"


def _outside(span: Span, value: object) -> float | None:
    """Return a setting if it is a number outside the span."""
    margin = _MARGIN * max(map(abs, span))
    if isinstance(value, int | float) and (value < span[0] - margin or value > span[1] + margin):
        return value
    return None


def _words(span: Span, factor: float = 1) -> str:
    return " to ".join(dict.fromkeys(f"{factor * end:.4g}" for end in span))
