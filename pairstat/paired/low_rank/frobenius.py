"""The published estimator: Σ and Γ are estimated, under penalties on their Frobenius norms."""

import numpy as np
from scipy import linalg

from pairstat._typing import Floats
from pairstat.paired.low_rank.matchups import Matchups
from pairstat.paired.low_rank.objective import Objective, Problem, Solver
from pairstat.paired.low_rank.planes import farthest


def embedded(linear: Floats, planes: Matchups, strengths: Floats, dim: int) -> Matchups:
    """A nuclear fit in this form. Strength is the square of a spare column, and of a second where it is negative."""
    spare = dim - planes.dim
    level = np.median(strengths) if spare > 1 else strengths.min()
    sides = np.zeros(spare)
    sides[:2] = [1, -1][:spare]
    embedding = np.hstack([planes.embedding, np.sqrt(np.maximum(np.outer(strengths - level, sides), 0))])
    # A zero would stay one. The noise has a seed of its own, so that the estimate does not depend on the fit's.
    noise = np.random.default_rng(0).normal(0, 0.1 * max(float(embedding.std()), 0.01), embedding.shape)
    sigma = linalg.block_diag(planes.sigma, np.zeros((spare, spare)))
    skew = 0.05 * (np.tri(dim).T - np.tri(dim))
    return Matchups(linear, embedding + noise, sigma + skew, np.diag(np.r_[np.full(planes.dim, 0.01), sides]))


def rescaled(at: Matchups, factor: float) -> Matchups:
    """The same margins from a longer embedding and smaller forms."""
    return at.but(embedding=at.embedding * factor, sigma=at.sigma / factor**2, gamma=at.gamma / factor**2)


def canonical(at: Matchups) -> Matchups:
    """Rotated so that the farthest item lies on the first axis, the farthest from that in the first two, and so on."""
    rest, leaders = at.embedding.copy(), []
    for _ in range(at.dim):
        sizes = np.linalg.norm(rest, axis=1)
        leaders.append(at.embedding[leader := int(farthest(sizes))])
        rest -= np.outer(rest @ rest[leader], rest[leader]) / max(sizes[leader] ** 2, 1e-300)
    axes, triangle = np.linalg.qr(np.transpose(leaders))
    axes = axes * np.where(triangle.diagonal() < 0, -1, 1)
    sigma, gamma = axes.T @ at.sigma @ axes, axes.T @ at.gamma @ axes
    return Matchups(at.linear, at.embedding @ axes, (sigma - sigma.T) / 2, (gamma + gamma.T) / 2)


def _tidied(problem: Problem, at: Matchups) -> Matchups:
    """With a form at zero if it has all but vanished and zero is best for it; and at the scale that costs least."""
    assert problem.norms is not None
    likelihood, cost = problem.likelihood, 0.0
    for name, weight in zip(("sigma", "gamma"), problem.norms, strict=True):
        without = at.but(**{name: np.zeros_like(at.sigma)})
        if getattr(at, name).any():
            pull = getattr(likelihood.pull_back(without, likelihood(without)[1][0], with_forms=True), name)
            if (
                np.linalg.norm(pull) <= weight
                and np.abs(likelihood.margins(at) - likelihood.margins(without)).max() < 1e-3
            ):
                at = without
            else:
                cost += weight * float(np.linalg.norm(getattr(at, name)))
    if not cost:
        return at.but(embedding=np.zeros_like(at.embedding))
    return rescaled(at, (2 * cost / (problem.lam * float(np.sum(at.embedding**2)))) ** 0.25)


def solve(problem: Problem, at: Matchups, solver: Solver, tolerance: float) -> tuple[Matchups, bool, int]:
    """The local optimum below ``at``; whether it was reached; and its cost."""
    at, iterations = _tidied(problem, at), 0
    for attempt in range(60):
        found = solver(Objective(problem, at), tolerance, 40 * (attempt + 1))
        before, at, iterations = at, _tidied(problem, at.like(found.x)), iterations + found.iterations
        if found.converged and (at.sigma.any(), at.gamma.any()) == (before.sigma.any(), before.gamma.any()):
            return at, True, iterations
    return at, False, iterations
