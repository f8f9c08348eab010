"""A controller that works on PMU frames: a user's own, or one of a case's loops."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import SupportsFloat

from wam.core.errors import SettingError, check_type
from wam.core.wide_area import WideAreaLoop

Law = Callable[[float, dict[str, float]], float | Iterable[float] | Mapping[str, float]]


@dataclass(frozen=True)
class Controller:
    """A wide-area controller of your own, for `wam.simulate`.

    Attributes
    ----------
    law : callable
        Called as `law(time, frame)` for each frame that is not lost, in order. `time` is the frame's time
        stamp in seconds, and `frame` is a dict of the channels' values then. It returns the change of each
        unit's Vref in pu: as a number, in the order of `units`, or as a dict by unit. The change acts from
        one delay after the time stamp, until the next frame's does.
    channels : sequence of str
        The names or patterns of the channels to read, such as `"f_7"`, `"p_7-8:1"` or `"dw_*"`.
    units : sequence of str
        The machines whose exciters it drives.
    limit : float
        The largest change of each Vref, in pu.

    Examples
    --------
    >>> import wam
    >>> damper = Controller(lambda time, frame: 10 * (frame["dw_G1"] - frame["dw_G3"]), ["dw_*"], ["G1"])
    >>> run = wam.simulate("kundur", duration=2, controller=damper, delay=0.05, record=["controller"])
    >>> run.channels[-1].name
    'wadc_G1'
    """

    law: Law
    channels: Sequence[str]
    units: Sequence[str]
    limit: float = 0.1

    def __post_init__(self) -> None:
        if not callable(self.law):
            raise SettingError("law", "must be a function of a frame's time and its values.")
        for name in ("channels", "units"):
            check_type(Iterable, **{name: (given := getattr(self, name))})
            object.__setattr__(self, name, (given,) if isinstance(given, str) else tuple(map(str, given)))
            if not getattr(self, name):
                raise SettingError(name, "name at least one.")
        check_type(SupportsFloat, limit=self.limit)
        if not 0 < self.limit <= 1:
            raise SettingError("limit", f"must be above 0 and at most 1 pu, not {self.limit:g}.")


class LoopLaw:
    """A loop's transfer function at a frame rate, by Tustin's rule, which adds no lag. It starts at rest."""

    def __init__(self, loop: WideAreaLoop, rate: float) -> None:
        self._weights, self._rate, c = loop.signal, rate, 2 * rate
        self._stages = [
            (
                (level + lead * c) / (1 + lag * c),
                (level - lead * c) / (1 + lag * c),
                (1 - lag * c) / (1 + lag * c),
            )
            for level, lead, lag in loop.stages
        ]
        self._memories = [0.0] * len(self._stages)
        self._rest: float | None = None
        self._time = self._signal = 0.0

    def __call__(self, time: float, frame: dict[str, float]) -> float:
        signal = sum(weight * frame[name] for name, weight in self._weights.items())
        if self._rest is None:
            self._rest, self._time = signal, time - 1 / self._rate
        signal -= self._rest
        # Lost frames are filled in along a straight line, since the leads would turn a jump into a spike.
        frames, value = round((time - self._time) * self._rate), 0.0
        for number in range(1, frames + 1):
            value = self._signal + (signal - self._signal) * number / frames
            for at, (now, before, fed_back) in enumerate(self._stages):
                output = now * value + self._memories[at]
                self._memories[at], value = before * value - fed_back * output, output
        self._time, self._signal = time, signal
        return value
