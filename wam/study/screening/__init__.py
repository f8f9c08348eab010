"""Screens the contingencies of a case on the sweep's workers, and ranks them."""
