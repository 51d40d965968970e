"""The published estimator: Σ and Γ are estimated, under penalties on their Frobenius norms.

The problem is not convex, so it is solved locally, from starts that a nuclear fit gives.
"""

from dataclasses import replace

import numpy as np
from scipy import linalg

from pairstat._typing import Floats
from pairstat.paired.low_rank.matchups import MatchupLikelihood, Matchups, antisymmetric_part, symmetric_part
from pairstat.paired.low_rank.objective import Objective, PenalizedLikelihood, Solution, Solver
from pairstat.paired.low_rank.planes import farthest

# Whatever starts at zero stays there, so a start is disturbed a little. The embedding gets noise of this share of its
# spread, which is taken to be at least _LEAST_SPREAD; and the forms get these entries.
_START_NOISE = 0.1
_LEAST_SPREAD = 0.01
_START_SIGMA = 0.05
_START_GAMMA = 0.01
# A form that changes no η by this much has all but vanished.
_NEGLIGIBLE_ETA = 1e-3
# The solver stops between rounds, since it only creeps towards a zero form or the best scale. Each round is longer
# than the last by so many iterations, so that restarts do not hold up a hard problem.
_ITERATIONS_A_ROUND = 40
_MAX_ROUNDS = 60
# It keeps a division by a zero length finite.
_TINY = 1e-300


def embedded(linear: Floats, planes: Matchups, strengths: Floats, dim: int) -> Matchups:
    """A nuclear fit in this form. Strength is the square of a spare column, and of a second where it is negative."""
    n_spare = dim - planes.dim
    # With one spare column, no strength may be negative.
    origin = np.median(strengths) if n_spare > 1 else strengths.min()
    # The spare columns' diagonal of Γ: 1, -1, and then zeros.
    signs = np.zeros(n_spare)
    signs[:1] = 1
    signs[1:2] = -1
    roots = np.sqrt(np.maximum(np.outer(strengths - origin, signs), 0))
    embedding = np.hstack([planes.embedding, roots])

    # The noise has a seed of its own, so that the estimate does not depend on the fit's.
    spread = max(float(embedding.std()), _LEAST_SPREAD)
    noise = np.random.default_rng(0).normal(0, _START_NOISE * spread, embedding.shape)
    sigma = linalg.block_diag(planes.sigma, np.zeros((n_spare, n_spare))) + _START_SIGMA * (np.tri(dim).T - np.tri(dim))
    gamma = np.diag(np.concatenate([np.full(planes.dim, _START_GAMMA), signs]))
    return Matchups(linear, embedding + noise, sigma, gamma)


def rescaled(at: Matchups, factor: float) -> Matchups:
    """The same η from a longer embedding and smaller forms."""
    return replace(at, embedding=at.embedding * factor, sigma=at.sigma / factor**2, gamma=at.gamma / factor**2)


def canonical(at: Matchups) -> Matchups:
    """Rotated so that the farthest item lies on the first axis, the farthest from that in the first two, and so on."""
    # Gram-Schmidt with pivoting picks those items.
    residuals = at.embedding.copy()
    leaders = []
    for _ in range(at.dim):
        lengths = np.linalg.norm(residuals, axis=1)
        leader = int(farthest(lengths))
        leaders.append(leader)
        residuals -= np.outer(residuals @ residuals[leader], residuals[leader]) / max(lengths[leader] ** 2, _TINY)

    axes, triangle = np.linalg.qr(at.embedding[leaders].T)
    # Each leader lies on the positive side of its axis.
    axes = axes * np.where(triangle.diagonal() < 0, -1, 1)
    sigma = antisymmetric_part(axes.T @ at.sigma @ axes)
    gamma = symmetric_part(axes.T @ at.gamma @ axes)
    return Matchups(at.linear, at.embedding @ axes, sigma, gamma)


def _score(likelihood: MatchupLikelihood, at: Matchups) -> Matchups:
    return likelihood.pull_back(at, likelihood(at).by_row.score, with_forms=True)


def _tidied(penalized: PenalizedLikelihood, at: Matchups) -> Matchups:
    """With a form at zero if it has all but vanished and zero is best for it; and at the scale that costs least."""
    assert penalized.norms is not None
    sigma_weight, gamma_weight = penalized.norms
    likelihood = penalized.likelihood

    def is_negligible(without: Matchups) -> bool:
        return bool(np.abs(likelihood.eta(at) - likelihood.eta(without)).max() < _NEGLIGIBLE_ETA)

    # Zero is best for a form when the norm of its score there is within its weight, as in the group lasso.
    forms_penalty = 0.0
    if at.sigma.any():
        without = replace(at, sigma=np.zeros_like(at.sigma))
        if np.linalg.norm(_score(likelihood, without).sigma) <= sigma_weight and is_negligible(without):
            at = without
        else:
            forms_penalty += sigma_weight * float(np.linalg.norm(at.sigma))
    if at.gamma.any():
        without = replace(at, gamma=np.zeros_like(at.gamma))
        if np.linalg.norm(_score(likelihood, without).gamma) <= gamma_weight and is_negligible(without):
            at = without
        else:
            forms_penalty += gamma_weight * float(np.linalg.norm(at.gamma))

    if forms_penalty == 0:
        return replace(at, embedding=np.zeros_like(at.embedding))
    # Rescaled by c, the penalty is c² embedding_penalty + forms_penalty / c², which is least where the two are equal.
    embedding_penalty = penalized.lam * float(np.sum(at.embedding**2)) / 2
    return rescaled(at, (forms_penalty / embedding_penalty) ** 0.25)


def solve(penalized: PenalizedLikelihood, at: Matchups, solver: Solver, tolerance: float) -> Solution:
    """The local optimum below ``at``."""
    at = _tidied(penalized, at)
    iterations = 0
    for round_number in range(1, _MAX_ROUNDS + 1):
        start = at
        found = solver(Objective(penalized, start), tolerance, _ITERATIONS_A_ROUND * round_number)
        iterations += found.iterations
        at = _tidied(penalized, start.like(found.x))
        has_same_forms = at.sigma.any() == start.sigma.any() and at.gamma.any() == start.gamma.any()
        if found.converged and has_same_forms:
            return Solution(at, converged=True, iterations=iterations)
    return Solution(at, converged=False, iterations=iterations)
