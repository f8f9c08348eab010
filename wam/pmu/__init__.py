"""Measured and stored files as recordings: decoded, then flagged (`flagging`), then repaired."""

from wam.pmu.frames import Frames
from wam.pmu.reading import read_frames, read_recording

__all__ = ["Frames", "read_frames", "read_recording"]
