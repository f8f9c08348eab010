"""Tunes a case's damping controllers: `wam.grid` gives the models and the faults, and `wam.control` the design."""
