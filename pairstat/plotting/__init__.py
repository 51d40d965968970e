"""Plots. Importing this package imports matplotlib, so nothing does until a plot is asked for."""

try:
    import matplotlib  # noqa: F401
except ImportError as error:
    raise ImportError(
        "Plots need matplotlib, which is pairstat's 'plot' extra. Run pip install matplotlib, or in a clone of "
        'pairstat, pip install ".[plot]".'
    ) from error
