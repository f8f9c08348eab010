"""The Boltzmann machines, the convex solves and SCIP. They all read a `Problem`."""
