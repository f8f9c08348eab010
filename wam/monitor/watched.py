"""What the detectors know of the channels that they watch: their PMU, their kind and their nominal value."""

from collections.abc import Sequence

import numpy as np

from wam.core.arrays import Floats, Ints
from wam.core.quantities import terminal_of
from wam.recording import Channel

LEAST_HZ = 0.005
"""IEEE C37.118.1 allows a PMU this error of frequency, so a smaller change is no evidence."""
LEAST_SHARE = 0.03
"""IEC 61000-3-7 allows routine switching to step a voltage by this much."""


def pmus_of(channels: Sequence[Channel]) -> Ints:
    """Number each channel's PMU: the longest start of its name that has a frequency, or else its own terminal."""
    places = [terminal_of(channel.name) for channel in channels]
    stations = {place for place, channel in zip(places, channels, strict=True) if channel.kind == "frequency"}
    owners = [next((p[:n] for n in range(len(p), -1, -1) if p[:n] in stations and n), p) for p in places]
    # Two frequencies are two measurements, whatever their names.
    seen: set[tuple[str, ...]] = set()
    for at, channel in enumerate(channels):
        if channel.kind in ("frequency", "speed") and owners[at] in seen:
            owners[at] = (channel.name,)
        elif channel.kind in ("frequency", "speed"):
            seen.add(owners[at])
    numbers = {owner: number for number, owner in enumerate(dict.fromkeys(owners))}
    return np.array([numbers[owner] for owner in owners], np.int64)


class Watched:
    """The probing inputs come first, then the outputs, and then any other frequencies and voltages."""

    def __init__(self, channels: Sequence[Channel], outputs: int, pmus: Ints, columns: Ints) -> None:
        self.channels, self.names, self.pmus, self.columns = (
            channels,
            [c.name for c in channels],
            pmus,
            columns,
        )
        self.inputs = sum(channel.role == "input" for channel in channels)
        self.outputs = slice(self.inputs, self.inputs + outputs)
        self.measured = np.arange(len(channels)) >= self.inputs
        self.is_speed = np.array([c.kind == "speed" for c in channels]) & self.measured
        self.is_frequency = (
            np.array([c.kind == "frequency" for c in channels]) & self.measured | self.is_speed
        )
        self.is_voltage = np.array([c.kind == "voltage" for c in channels]) & self.measured
        self.nominal, self.hertz = np.full((2, len(channels)), np.nan)
        """Each frequency's nominal value, and the hertz in one of its units. NaN until it has had a value."""
        self.offset = np.zeros(len(channels), np.bool_)
        """The frequencies that have jumped away from the others, and are not believed until they return."""
        self._unknown = np.flatnonzero(self.is_frequency)

    def unit(self, channel: int) -> str:
        return self.channels[channel].unit or "Hz" * bool(self.hertz[channel] == 1)

    def join_twins(self, histories: Floats) -> None:
        """Count as one PMU the terminals whose frequencies are the same to the last digit, as one device's are."""
        first: dict[bytes, int] = {}
        for c in np.flatnonzero(self.is_frequency).tolist():
            if len(np.unique(histories[c])) > 2:
                twin = first.setdefault(histories[c].tobytes(), c)
                self.pmus[self.pmus == self.pmus[c]] = self.pmus[twin]

    def learn(self, values: Floats) -> None:
        """Tell from a frequency's first value whether it is in hertz or per unit, whole or a deviation."""
        if not len(self._unknown):
            return
        for c in self._unknown[np.isfinite(values[self._unknown])]:
            level, unit = abs(values[c]), self.channels[c].unit.casefold()
            hertz = {"mhz": 1e-3, "rad/s": 0.5 / np.pi}.get(unit, 1.0)
            if 40 < level * hertz < 70:
                self.nominal[c], self.hertz[c] = (50 if level * hertz < 55 else 60) / hertz, hertz
            elif level * hertz > 5:  # Revolutions a minute, or a railway's frequency.
                self.nominal[c], self.hertz[c] = level, 60 / level
            elif (
                unit in ("pu", "p.u.") or (self.is_speed[c] and not unit) or (not unit and 0.9 < level < 1.1)
            ):
                self.nominal[c], self.hertz[c] = round(level), 60
            else:
                self.nominal[c], self.hertz[c] = 0, hertz
        self._unknown = self._unknown[np.isnan(self.hertz[self._unknown])]
