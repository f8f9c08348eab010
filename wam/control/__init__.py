"""Designs stabilisers and wide-area damping controllers, from a linear model that it takes as plain data."""
