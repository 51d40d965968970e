"""The likelihood of the Babington Smith family, and its exact and sampled normalisers."""
