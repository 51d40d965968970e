"""Finding estimates: the linear problem, its existence, paths of penalties, folds and resamples."""
