"""Likelihoods. They know a linear predictor and weights, and no formula, label or penalty."""
