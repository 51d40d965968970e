"""The split of θ into α and γ that does not depend on the items' labels: of least Σ|γ|, and then of least Σγ².

A shift s adds s[j] to α[j] and takes s[j] - s[k] from γ[j, k]. It leaves θ alone, and reaches every other split.
"""

import numpy as np
from scipy import sparse

from pairstat._typing import Bools, Floats, Ints
from pairstat.data.graph import components
from pairstat.likelihoods.babington_smith.layout import PairLayout

# A γ this small is below the solver's accuracy.
_NEGLIGIBLE = 3e-7
# A subgradient that may be ±1, but is farther from it than this, is too vague to say whether its γ must be zero.
_VAGUE = 1e-4
# The error in a subgradient that the linear program finds.
_PROGRAM_SLACK = 1e-7
# A graph's incidence matrix and its Laplacian have exact zeros among their singular values, and no others as small.
_ZERO_SINGULAR_VALUE = 1e-8
_ZERO_LAPLACIAN_SHARE = 1e-10
# The constraints on signs are eased by this, so that rounding cannot make them inconsistent.
_SIGN_SLACK = 1e-10
# Degenerate constraints take non-negative least squares more iterations than SciPy's default of three for each.
_ITERATIONS_A_CONSTRAINT = 50


def rigid_groups(layout: PairLayout, zero: Bools) -> Ints:
    """The components of the graph of pairs with γ = 0. Within one, θ fixes the differences of α."""
    return components(layout.n_items, layout.first[zero], layout.second[zero], "weak")


def shift_directions(layout: PairLayout, groups: Ints) -> sparse.csr_array:
    """What γ loses, one row a pair, when each group's α rises by one."""
    n_pairs = len(layout.first)
    rows = np.tile(np.arange(n_pairs), 2)
    columns = np.concatenate([groups[layout.first], groups[layout.second]])
    values = np.repeat([1.0, -1.0], n_pairs)
    return sparse.csr_array((values, (rows, columns)), shape=(n_pairs, groups.max() + 1))


def _shifted(layout: PairLayout, x: Floats, shift: Floats) -> Floats:
    """After the shift, with α centred and negligible γ at zero."""
    alpha = x[: layout.n_items] + shift
    gamma = x[layout.n_items :] - shift[layout.first] + shift[layout.second]
    gamma[np.abs(gamma) < _NEGLIGIBLE] = 0.0
    return np.concatenate([alpha - alpha.mean(), gamma])


def least_squares_split(layout: PairLayout, x: Floats, zero: Bools) -> Floats:
    """The split of least Σγ² that keeps γ at zero on those pairs."""
    groups = rigid_groups(layout, zero)
    directions = shift_directions(layout, groups)
    laplacian = (directions.T @ directions).toarray()
    by_group, *_ = np.linalg.lstsq(laplacian, directions.T @ x[layout.n_items :], rcond=_ZERO_LAPLACIAN_SHARE)
    return _shifted(layout, x, by_group[groups])


def _least_absolute_split(layout: PairLayout, x: Floats) -> tuple[Floats, Floats]:
    """A split of least Σ|γ|, and a subgradient of Σ|γ| that proves it so.

    The dual linear program maximises γ·u over the flows u in [-1, 1] that balance at every item. Its solution is the
    subgradient, and its multipliers are the shift.
    """
    # Imported here, since it is slow to load and few fits need it.
    from scipy import optimize

    incidence = shift_directions(layout, np.arange(layout.n_items))
    dual = optimize.linprog(-x[layout.n_items :], A_eq=incidence.T, b_eq=np.zeros(layout.n_items), bounds=(-1, 1))
    return _shifted(layout, x, -dual.eqlin.marginals), dual.x


def _least_distance(matrix: Floats, bounds: Floats) -> Floats:
    """The shortest z with matrix @ z ≥ bounds, by non-negative least squares (Lawson and Hanson, 1974, chapter 23)."""
    from scipy import optimize

    system = np.vstack([matrix.T, bounds])
    target = np.zeros(len(system))
    target[-1] = 1
    multipliers, _ = optimize.nnls(system, target, maxiter=_ITERATIONS_A_CONSTRAINT * len(bounds))
    residual = system @ multipliers - target
    return np.asarray(-residual[:-1] / residual[-1])


def canonical_split(layout: PairLayout, x: Floats, subgradient: Floats | None, slack: Floats | float) -> Floats:
    """Of the splits with the least Σ|γ|, the one with the least Σγ².

    ``subgradient`` is the score over λ at the optimum, known to within ``slack``; None if λ is 0. Σ|γ| is least exactly
    when γ is zero where the subgradient is inside (-1, 1), and elsewhere has its sign.
    """
    x = _shifted(layout, x, np.zeros(layout.n_items))
    is_from_score = subgradient is not None
    if subgradient is None:
        x, subgradient = _least_absolute_split(layout, x)
    gamma = x[layout.n_items :]
    must_be_zero = (np.abs(subgradient) < 1 - slack) & (gamma == 0)
    groups = rigid_groups(layout, must_be_zero)
    # Only whole groups may shift, so only the pairs across groups can change.
    across = np.flatnonzero(groups[layout.first] != groups[layout.second])
    if len(across) == 0:
        return x
    if is_from_score and (np.abs(subgradient[across]) < 1 - _VAGUE).any():
        # With huge counts the slack can dwarf λ. But θ alone decides the split, so the linear program finds it too.
        return canonical_split(layout, x, None, _PROGRAM_SLACK)
    signs = np.where(gamma != 0, np.sign(gamma), np.sign(subgradient))[across]

    # An orthonormal basis of the changes that shifts can make in those pairs, and the shift that makes each.
    left, singular_values, right = np.linalg.svd(
        shift_directions(layout, groups)[across].toarray(), full_matrices=False
    )
    kept = singular_values > _ZERO_SINGULAR_VALUE
    basis = left[:, kept]
    shifts = right[kept].T / singular_values[kept]

    # Every split has γ = fixed + basis z, and so Σγ² = ‖fixed‖² + ‖z‖². It must keep signs × γ ≥ 0.
    present = gamma[across] @ basis
    fixed = gamma[across] - basis @ present
    shortest = _least_distance(signs[:, None] * basis, -signs * fixed - _SIGN_SLACK)
    by_group = shifts @ (present - shortest)
    return _shifted(layout, x, by_group[groups])
