"""Measured and stored files as recordings."""

from wam.pmu.reading import read_recording

__all__ = ["read_recording"]
