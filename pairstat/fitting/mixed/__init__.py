"""Random terms: the marginal likelihood, its approximations, and the search for the standard deviations."""
