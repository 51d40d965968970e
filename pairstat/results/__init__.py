"""What users get from a fit: results, paths, resamples, forecasts and their tables."""
