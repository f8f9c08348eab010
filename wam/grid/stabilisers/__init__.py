"""Finds the stabilisers of a case, opens their loops for tuning, and writes their new settings."""
