"""Chooses the channels that show a grid's swings best."""

import re

import numpy as np

from wam.core.errors import Advice, InputError, listing
from wam.recording import Recording

_PREFERRED_KINDS = ("speed", "frequency", "angle", "power", "voltage")
"""The kinds of channel in order of how well they show the rotors' swings."""
_CURRENT_WORD = re.compile(r"i[abcp]?(a|ang|angle)?|cur|curr|current")


def moving_channels(recording: Recording) -> set[str]:
    """Name the channels that are neither constant nor empty."""
    highest = np.fmax.reduce(recording.values, initial=-np.inf)
    moves = highest > np.fmin.reduce(recording.values, initial=np.inf)
    return {name for name, moved in zip(recording.names, moves, strict=True) if moved}


def choose_outputs(recording: Recording, moving: set[str], every_output: bool) -> list[str]:
    """Take the outputs that move: all of them if they were chosen, and otherwise those of the best kind."""
    names = list(recording.outputs)
    spare = [channel for channel in recording.channels if channel.role == "other"]
    if not names and not every_output:
        names = [channel.name for channel in spare]
    elif any(channel.name in moving and channel.kind not in ("status", "label") for channel in spare):
        every_output = True  # Reading makes every live measurement an output, unless some are chosen.
    if not names:
        raise InputError(recording.source, Advice("no channel is an output. Choose some with {outputs}."))
    if not (names := [name for name in names if name in moving]):
        cause = (
            f"every output is constant or empty ({listing(recording.names)}), so there is no mode to find. "
        )
        raise InputError(recording.source, cause, Advice("Choose other channels with {outputs}."))
    if every_output:
        return names
    kinds = {channel.name: channel.kind for channel in recording.channels}
    for kind in _PREFERRED_KINDS:
        # The angle of a small current swings widely with its direction, and says little about the rotors.
        unfit = _current_angles(recording) if kind == "angle" else set()
        if chosen := [name for name in names if kinds[name] == kind and name not in unfit]:
            return chosen
    unfit = _current_angles(recording)
    return [name for name in names if name not in unfit] or names


def _current_angles(recording: Recording) -> set[str]:
    """Name the angles that belong to a current.

    An angle belongs to the magnitude whose name is most like its own. If a voltage's is as like as a current's,
    its own name must say that it is a current.
    """
    words = {c.name: set(re.findall(r"[^\W_]+", c.name.casefold())) for c in recording.channels}
    found = set()
    for angle in (channel.name for channel in recording.channels if channel.kind == "angle"):
        own, likeness = words[angle], {"voltage": 0.0, "current": 0.0}
        for channel in recording.channels:
            if channel.kind in likeness:
                # One word, which tells magnitude from angle, may differ.
                shared, other = len(own & words[channel.name]), len(words[channel.name])
                if shared >= max(len(own), other) - 1:
                    likeness[channel.kind] = max(likeness[channel.kind], shared)
        says_voltage = any(re.fullmatch(r"v[abcp]?(a|ang|angle)?|volt|voltage|theta", word) for word in own)
        if likeness["current"] == likeness["voltage"]:
            is_current = any(_CURRENT_WORD.fullmatch(word) for word in own)
        else:
            is_current = likeness["current"] > likeness["voltage"]
        if is_current and not says_voltage:
            found.add(angle)
    return found
