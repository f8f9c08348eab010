"""Wide-area monitoring of power systems."""

__version__ = "0.1.0"
