"""Fits side by side."""

from collections.abc import Mapping

import pandas as pd

from pairstat.results.results import AnyResults, Results, require_comparable


def compare(fits: Mapping[str, AnyResults]) -> pd.DataFrame:
    """Tabulate ``df``, ``llf``, ``aic`` and ``bic`` of fits to the same data.

    Examples
    --------
    >>> import pairstat as ps
    >>> votes = ps.Rankings.from_ranks(ps.datasets.load_game_platforms())
    >>> compare({"BTM": ps.BradleyTerryMallows(votes).fit(), "BS": ps.BabingtonSmith(votes).fit()})["df"].tolist()
    [5, 15]
    """
    if not isinstance(fits, Mapping) or not fits or not all(isinstance(fit, Results) for fit in fits.values()):
        raise TypeError("compare takes a dict of results by name, as in compare({'plain': a, 'home': b}).")
    first, *others = fits
    for name in others:
        require_comparable(fits[first], fits[name], f"{first!r} and {name!r}")
    rows = [{"df": fit.df_model, "llf": fit.llf, "aic": fit.aic, "bic": fit.bic} for fit in fits.values()]
    table = pd.DataFrame(rows, index=pd.Index(list(fits), name="model"))
    errors = [fit.fitted.estimate.llf_se for fit in fits.values()]
    if any(errors):
        table["llf_se"] = errors
    return table
