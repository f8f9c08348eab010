"""Pairs a recording's channels into voltage and current phasors."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np

from wam.core.arrays import Complexes, Floats
from wam.core.quantities import terminal_of, words_of
from wam.recording import Channel

OWN_NAME = re.compile(r"(?:(v|theta)_(\S.*)|(i|phi|p|q)_((.+?)-.+))", re.I)
"""The names that `wam simulate` gives: a quantity and a bus, or a quantity and a branch from its first bus."""
_PARTNERS = {"v": "theta", "i": "phi", "p": "q"}
_PREFIXES = {"k": 1e3, "m": 1e6}


@dataclass(frozen=True)
class Phasor:
    """The two columns that make a phasor: a magnitude and an angle, or P and Q for a current."""

    name: str
    """A bus or branch if the channels' names give one, or else the terminal."""
    is_current: bool
    columns: tuple[int, int]
    voltage: "Phasor | None" = None
    """For a current, the voltage at the same terminal."""
    from_power: bool = False
    scale: float = 1.0

    def series(self, values: Floats, channels: Sequence[Channel]) -> Complexes:
        first, second = (values[:, column] for column in self.columns)
        if self.from_power:
            assert self.voltage
            with np.errstate(all="ignore"):
                return np.conj(self.scale * (first + 1j * second) / self.voltage.series(values, channels))
        in_radians = channels[self.columns[1]].unit.lower().startswith("rad")
        return np.asarray(self.scale * first * np.exp(1j * (second if in_radians else np.radians(second))))


def find_phasors(channels: Sequence[Channel]) -> list[Phasor]:
    """Every phasor that the channels hold, with the voltages first. Each is scaled to V, A or VA if it can be."""
    own = {at: match for at, channel in enumerate(channels) if (match := OWN_NAME.fullmatch(channel.name))}
    named = _by_own_names(own)
    taken = {column for phasor in named for column in phasor.columns}
    found = named + _by_terminals({at: channel for at, channel in enumerate(channels) if at not in taken})

    def scaled(phasor: Phasor) -> Phasor:
        unit = channels[phasor.columns[0]].unit.lower()
        scale = _PREFIXES.get(unit[0], 1.0) if len(unit) > 1 else 1.0
        return replace(phasor, scale=scale, voltage=phasor.voltage and scaled(phasor.voltage))

    return sorted(map(scaled, found), key=lambda phasor: phasor.is_current)


def _by_own_names(matches: dict[int, re.Match[str]]) -> list[Phasor]:
    columns = {((m[1] or m[3]).lower(), (m[2] or m[4]).casefold()): at for at, m in matches.items()}
    pairs = [
        (quantity, matches[at], (at, columns[_PARTNERS[quantity], place]))
        for (quantity, place), at in columns.items()
        if (_PARTNERS.get(quantity), place) in columns
    ]
    voltages = {m[2].casefold(): Phasor(m[2], False, pair) for quantity, m, pair in pairs if quantity == "v"}
    currents: dict[str, Phasor] = {}
    for quantity, match, pair in sorted((each for each in pairs if each[0] != "v"), key=lambda each: each[0]):
        voltage = voltages.get(match[5].casefold())
        if quantity == "i" or voltage:
            currents.setdefault(match[4], Phasor(match[4], True, pair, voltage, quantity == "p"))
    return [*voltages.values(), *currents.values()]


def _by_terminals(channels: dict[int, Channel]) -> list[Phasor]:
    """Pair the channels of a PMU's or a historian's export, which name a terminal and then a quantity."""
    terminals = {at: terminal_of(channel.name) for at, channel in channels.items()}
    for at, channel in channels.items():  # In `Bus1.A`, the A is no phase but stands for the angle.
        if channel.kind == "angle" and list(terminals.values()).count(terminals[at]) == 1:
            terminals[at] = terminals[at][:-1] if terminals[at][-1:] == ("a",) else terminals[at]
    free = dict(channels)

    def partner(at: int, fits: Callable[[Channel], bool]) -> int | None:
        """Take the first free channel of the same terminal. Exports list magnitudes and angles in one order."""
        found = next((n for n, c in free.items() if terminals[n] == terminals[at] and fits(c)), None)
        if found is not None:
            del free[found]
        return found

    def name(at: int, other: int) -> str:
        return (
            channels[at].name[: _alike(channels[at].name, channels[other].name)].rstrip("VI").strip(" :._-")
        )

    phasors = []
    for at, channel in channels.items():
        is_current = channel.kind == "current"
        if is_current or channel.kind == "voltage":
            angle = partner(at, lambda c: c.kind == "angle" and _of_current(c) in (is_current, None))  # noqa: B023
            if angle is not None:
                phasors.append(Phasor(name(at, angle) or channel.name, is_current, (at, angle)))
    voltages = [phasor for phasor in phasors if not phasor.is_current]
    with_current = {terminals[phasor.columns[0]] for phasor in phasors if phasor.is_current}
    for at, channel in channels.items():
        if channel.kind == "power" and not _is_reactive(channel) and terminals[at] not in with_current:
            reactive = partner(at, lambda c: c.kind == "power" and _is_reactive(c))
            if reactive is not None:
                phasors.append(Phasor(name(at, reactive) or channel.name, True, (at, reactive), None, True))

    def own_voltage(current: Phasor) -> Phasor | None:
        """The voltage whose terminal starts most like the current's, and of those the one of the same phase."""
        own = terminals[current.columns[0]]

        def likeness(voltage: Phasor) -> tuple[int, bool]:
            return _alike(own, terminals[voltage.columns[0]]), voltage.name[-1] == current.name[-1]

        best = max(voltages, key=likeness, default=None)
        return best if best and (likeness(best)[0] or len(voltages) == 1) else None

    currents = [replace(phasor, voltage=own_voltage(phasor)) for phasor in phasors if phasor.is_current]
    return voltages + [current for current in currents if current.voltage or not current.from_power]


def _alike(one: Sequence[str], other: Sequence[str]) -> int:
    """For how many letters or words two names start alike."""
    return len(list(takewhile(bool, map(str.__eq__, one, other))))


def _of_current(angle: Channel) -> bool | None:
    """Whether an angle's name says that it is a current's or a voltage's. The last such word counts."""
    for word in reversed(words_of(angle.name)):
        if re.fullmatch(r"i[abcp]?(a|ang|angle|pha)?|curr?|current", word):
            return True
        if re.fullmatch(r"[uv][abcp]?(a|ang|angle|pha)?|volt|voltage", word):
            return False
    return None


def _is_reactive(channel: Channel) -> bool:
    return "var" in channel.unit.lower() or bool({"q", "mvar", "reactive"} & set(words_of(channel.name)))
