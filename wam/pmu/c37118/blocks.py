"""Blocks of decoded frames, with the stream's health. A live stream and a replayed file both yield them."""

import time
from collections.abc import Generator
from dataclasses import dataclass, field

import numpy as np

from wam.core.arrays import Flags, Floats
from wam.recording import Channel

HEARTBEAT = 0.5
"""A source with no data yields an empty block at this interval, in seconds."""


@dataclass(frozen=True)
class Health:
    """A stream's counters since it was opened, and the state of its connection.

    Attributes
    ----------
    frames : int
        The data frames that were decoded.
    bad_crcs : int
        The frames that failed their CRC check.
    cut_frames : int
        The frames that ended early.
    garbage_bytes : int
        The bytes that belonged to no frame.
    unusable_frames : int
        The frames with a good CRC that are malformed, or that match no configuration.
    configuration_changes : int
        How often the device has changed its configuration.
    silences : int
        How often the data have stopped.
    reconnections : int
        How often the connection has been made again.
    connected : bool
        Whether there is a connection now.
    problem : str
        A sentence that says why no data are coming. It is empty while all is well.
    repeated_frames, late_frames : int
        The frames that came by UDP twice, or too late to be put in order.
    foreign_frames : int
        The frames that came by UDP from a second sender.
    """

    frames: int = 0
    bad_crcs: int = 0
    cut_frames: int = 0
    garbage_bytes: int = 0
    unusable_frames: int = 0
    configuration_changes: int = 0
    silences: int = 0
    reconnections: int = 0
    connected: bool = True
    problem: str = ""
    repeated_frames: int = 0
    late_frames: int = 0
    foreign_frames: int = 0


@dataclass(frozen=True, eq=False)
class Block:
    """The frames that arrived together, unrepaired.

    A block is empty when no data have come for half a second.

    Attributes
    ----------
    times : ndarray
        Seconds from the first frame, by the timestamps and leap seconds. They may repeat, jump or go back.
    values : ndarray
        A row for each frame and a column for each channel. A missing value is NaN.
    flags : ndarray or None
        `Quality.BAD_STATUS` and `Quality.BAD_CLOCK` for each value, or None if the sender marks none.
    channels : tuple of Channel
        The channels. There are none until the first frame.
    rate_hz : float
        The frame rate that the sender states. It is zero until the first frame.
    health : Health
        The stream's counters and the state of its connection.
    changed : bool
        Whether the channels or the rate differ from those before. It is true for the first frames.
    start : float
        The timestamp of the stream's first frame, in seconds since 1970.
    arrived : float
        `time.perf_counter()` when the bytes were received.
    rate_is_stated : bool
        False if the sender states a rate of zero, so that `rate_hz` comes from the timestamps.
    """

    times: Floats
    values: Floats
    flags: Flags | None
    channels: tuple[Channel, ...]
    rate_hz: float
    health: Health
    changed: bool = False
    start: float = 0.0
    arrived: float = field(default_factory=time.perf_counter)
    rate_is_stated: bool = True

    def __len__(self) -> int:
        return len(self.times)

    def __repr__(self) -> str:
        return f"<Block: {len(self)} frames of {len(self.channels)} channels at {self.rate_hz:g} Hz>"

    def emptied(self, health: Health) -> "Block":
        """Return an empty block to follow this one.

        Parameters
        ----------
        health
            The stream's present health.

        Returns
        -------
        Block
            A block with the same channels and no frames.
        """
        times, values = self.times[:0], self.values[:0]
        return Block(times, values, None, self.channels, self.rate_hz, health, start=self.start)


NOTHING_YET = Block(np.empty(0), np.empty((0, 0)), None, (), 0.0, Health())

BlockSource = Generator[Block, None, None]
"""A generator of blocks, which ends when a file or a replay does. Closing it closes its connection."""
