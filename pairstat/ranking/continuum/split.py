"""The split of θ into α and γ that does not depend on the items' labels: of least Σ|γ|, and then of least Σγ²."""

import numpy as np
from scipy import sparse

from pairstat._typing import Bools, Floats, Ints
from pairstat.data.graph import components
from pairstat.likelihoods.babington_smith.layout import PairLayout

# A γ this small is below the solver's accuracy.
_NOTHING = 3e-7


def rigid_groups(layout: PairLayout, zero: Bools) -> Ints:
    """The components of the graph of pairs with γ = 0. Within one, θ fixes the differences of α."""
    return components(layout.n_items, layout.first[zero], layout.second[zero], "weak")


def shift_directions(layout: PairLayout, groups: Ints) -> sparse.csr_array:
    """What γ loses, one row a pair, when each group's α rises by one."""
    rows = np.tile(np.arange(len(layout.first)), 2)
    columns = np.concatenate([groups[layout.first], groups[layout.second]])
    return sparse.csr_array(
        (np.repeat([1.0, -1.0], len(layout.first)), (rows, columns)), (len(layout.first), groups.max() + 1)
    )


def _shifted(layout: PairLayout, x: Floats, shift: Floats) -> Floats:
    alpha, gamma = x[: layout.n_items] + shift, x[layout.n_items :] - shift[layout.first] + shift[layout.second]
    return np.concatenate([alpha - alpha.mean(), np.where(np.abs(gamma) < _NOTHING, 0.0, gamma)])


def least_squares_split(layout: PairLayout, x: Floats, zero: Bools) -> Floats:
    """The least Σγ² that keeps γ at zero on those pairs."""
    groups = rigid_groups(layout, zero)
    directions = shift_directions(layout, groups)
    shift = np.linalg.lstsq((directions.T @ directions).toarray(), directions.T @ x[layout.n_items :], rcond=1e-10)[0]
    return _shifted(layout, x, shift[groups])


def canonical_split(layout: PairLayout, x: Floats, subgradient: Floats | None, slack: Floats | float) -> Floats:
    """``subgradient`` is the score over λ at the optimum, known to within ``slack``; None if λ is 0.

    Σ|γ| is least exactly when γ is zero where the subgradient is inside (-1, 1), and elsewhere has its sign.
    """
    from scipy import optimize

    x = _shifted(layout, x, np.zeros(layout.n_items))
    if subgradient is None:
        incidence = shift_directions(layout, np.arange(layout.n_items))
        dual = optimize.linprog(-x[layout.n_items :], A_eq=incidence.T, b_eq=np.zeros(layout.n_items), bounds=(-1, 1))
        x, subgradient = _shifted(layout, x, -dual.eqlin.marginals), dual.x
    gamma = x[layout.n_items :]
    inside = (np.abs(subgradient) < 1 - slack) & (gamma == 0)
    groups = rigid_groups(layout, inside)
    across = groups[layout.first] != groups[layout.second]
    if not across.any():
        return x
    signs = np.where(gamma != 0, np.sign(gamma), np.sign(subgradient))[across]
    basis, sizes, back = np.linalg.svd(
        shift_directions(layout, groups)[np.flatnonzero(across)].toarray(), full_matrices=False
    )
    basis, back = basis[:, sizes > 1e-8], (back.T / np.maximum(sizes, 1e-8))[:, sizes > 1e-8]
    along = gamma[across] @ basis
    fixed = gamma[across] - basis @ along
    # The shortest z with signs × (fixed + basis z) ≥ 0, by Lawson and Hanson's reduction to non-negative least squares.
    system = np.vstack([(signs[:, None] * basis).T, -signs * fixed - 1e-10])
    target = np.eye(len(system))[-1]
    residual = system @ optimize.nnls(system, target, maxiter=50 * system.shape[1])[0] - target
    return _shifted(layout, x, (back @ (along + residual[:-1] / residual[-1]))[groups])
