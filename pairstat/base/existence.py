"""Whether the terms of a formula have a finite, unique estimate."""

import numpy as np

from pairstat._solvers.curvature import Curvature
from pairstat._solvers.factor import null_vector
from pairstat._solvers.subspace import Subspace
from pairstat._typing import Floats
from pairstat.base.terms import Terms
from pairstat.errors import NoFiniteEstimateError, listing


def require_identified(terms: Terms, gram: Curvature, held: Floats) -> None:
    """Raise if some terms determine another. Free abilities alone are left to the chains of wins.

    ``held`` is a ridge on the parameters that need no data.
    """
    direction = null_vector(gram, held, Subspace.centring(terms.size, terms.blocks))
    if direction is None:
        return
    diagonal = gram.diagonal() + held
    sizes = np.abs(direction) * np.sqrt(np.where(diagonal > 0, diagonal, 1))
    involved = sizes > 1e-4 * sizes.max()
    names = terms.terms_at(involved)
    if terms.free is not None:
        involved[terms.free] = False
    if involved.any():
        parameters = np.array(terms.names())[involved].tolist()
        raise NoFiniteEstimateError(
            f"The estimate is not identified: among the terms {listing(names)}, one cancels or is determined by the "
            f"others (see {listing(parameters, 4)}). Drop one of them. An item covariate cannot stand beside 'item', "
            "which gives each item a free ability already; and item:x needs x to vary within each item's data.",
            {"terms": names},
        )


def separation(names: list[str], escape: Floats, remedy: str) -> NoFiniteEstimateError:
    """The error for a likelihood that rises for ever along ``escape``, each entry scaled by its column's size."""
    sizes = np.abs(escape)
    moving = [names[index] for index in np.argsort(-sizes, kind="stable") if sizes[index] > 0.02 * sizes.max()]
    return NoFiniteEstimateError(
        f"The maximum likelihood estimate does not exist: the likelihood keeps rising as {listing(moving)} "
        f"grow{'s' * (len(moving) == 1)} without bound, because some outcomes can be predicted perfectly "
        f"(separation). {remedy}",
        {"terms": moving},
    )


def ridge_on(terms: Terms, size: int, ridge: float) -> Floats:
    """Each parameter's ridge: only free abilities have one."""
    weights = np.zeros(size)
    if terms.free is not None:
        weights[terms.free] = ridge
    elif ridge:
        raise ValueError("The ridge shrinks free abilities, but the formula has no 'item' term.")
    return weights
