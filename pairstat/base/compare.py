"""Fits side by side."""

from collections.abc import Mapping

import pandas as pd

from pairstat.base.results import Results


def require_comparable(one: Results, other: Results, names: str) -> None:
    """Likelihoods can be compared only on the same observations, read the same way."""
    if not (one.model.data is other.model.data or one.model.data.same_as(other.model.data)):
        raise ValueError(
            f"{names} were fitted to different data ({one.nobs:,} and {other.nobs:,} observations), so their "
            "likelihoods cannot be compared."
        )
    if one._sample_space() != other._sample_space():
        raise ValueError(
            f"{names} give probabilities to different data ({one._sample_space()}; {other._sample_space()}), so "
            "their likelihoods cannot be compared. Compare their accuracy with cross_validate()."
        )


def compare(fits: Mapping[str, Results]) -> pd.DataFrame:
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
    (first_name, first), *others = fits.items()
    for name, other in others:
        require_comparable(first, other, f"{first_name!r} and {name!r}")
    rows = [{"df": fit.df_model, "llf": fit.llf, "aic": fit.aic, "bic": fit.bic} for fit in fits.values()]
    table = pd.DataFrame(rows, index=pd.Index(list(fits), name="model"))
    if any(errors := [getattr(fit, "llf_se", 0.0) for fit in fits.values()]):
        table["llf_se"] = errors
    return table
