"""Risk in money from an asset register, and the work that would lower it."""
