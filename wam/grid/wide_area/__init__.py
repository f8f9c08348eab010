"""Wide-area damping controllers: how a case stores them, and how they enter its modes and its simulations."""
