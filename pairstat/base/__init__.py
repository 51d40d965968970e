"""What every model shares: results, paths, inference, resampling and summaries."""
