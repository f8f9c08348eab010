"""Live prediction, mode tracking and alarms."""
