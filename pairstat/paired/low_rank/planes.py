"""Embeddings made of planes with fixed forms: the nuclear fit, and Blade-Chest.

The margins are linear in the planes' outer products and the penalty is their trace, so the problem is convex. A
stationary point is its optimum once no further plane would gain more than it costs (Burer and Monteiro, 2003).
"""

from dataclasses import dataclass

import numpy as np

from pairstat._solvers.krylov import leading_eigenvectors
from pairstat._typing import Floats, Ints
from pairstat.paired.low_rank.matchups import MatchupLikelihood, Matchups, turn
from pairstat.paired.low_rank.objective import Objective, Problem, Solver

# While planes are still being added, a fit need only be good enough to show the next ones.
_ROUGH = 1e-4
_NEW_PLANES = 8


def principal_planes(embedding: Floats, sigma: Floats) -> Floats:
    """The shortest embedding with the same a'Σb under `turn`: orthogonal planes, largest first."""
    if not embedding.size:
        return embedding
    basis, triangle = np.linalg.qr(embedding)
    values, vectors = np.linalg.eigh(1j * (triangle @ sigma @ triangle.T))
    count = len(values) // 2
    planes = vectors[:, :count] * np.sqrt(-2 * np.minimum(values[:count], 0))
    return np.asarray(basis @ np.ascontiguousarray(planes).view(np.float64))


def farthest(sizes: Floats) -> Ints:
    """The row of each column's greatest entry; of those that differ by the solver's error alone, the first."""
    return np.asarray(np.argmax(sizes >= (1 - 1e-4) * sizes.max(axis=0), axis=0))


def oriented(embedding: Floats) -> Floats:
    """Each plane turned so that the item farthest from its origin lies on its first axis."""
    points = np.ascontiguousarray(embedding).view(np.complex128)
    angles = np.angle(points[farthest(np.abs(points)), np.arange(points.shape[1])])
    return np.asarray((points * np.exp(-1j * angles)).view(np.float64))


@dataclass(frozen=True)
class Planes:
    """A plane's columns are a blade and a chest, which meet by their inner product or ``by_distance``."""

    by_distance: bool = False

    def matchups(self, linear: Floats, embedding: Floats) -> Matchups:
        count = embedding.shape[1] // 2
        gamma = np.diag(np.tile([-1.0, 1.0], count) * self.by_distance)
        return Matchups(linear, np.ascontiguousarray(embedding), (1 + self.by_distance) * turn(count), gamma)

    def canonical(self, embedding: Floats) -> Floats:
        """The same margins from orthogonal planes, largest first, each with a stated direction."""
        if not self.by_distance:
            return oriented(principal_planes(embedding, turn(embedding.shape[1] // 2)))
        axes, sizes, _ = np.linalg.svd(self._stacked(embedding), full_matrices=False)
        return self._unstacked(axes * sizes * np.sign(axes[farthest(np.abs(axes)), np.arange(len(sizes))]))

    @staticmethod
    def _stacked(embedding: Floats) -> Floats:
        """One column a plane."""
        size, count = len(embedding), embedding.shape[1] // 2
        return embedding.reshape(size, count, 2).transpose(0, 2, 1).reshape(2 * size, count)

    @staticmethod
    def _unstacked(columns: Floats) -> Floats:
        size, count = len(columns) // 2, columns.shape[1]
        return columns.reshape(size, 2, count).transpose(0, 2, 1).reshape(size, 2 * count)

    def best_new(
        self, likelihood: MatchupLikelihood, at: Matchups, count: int, tolerance: float
    ) -> tuple[Floats, Floats]:
        """The λ below which each of the most promising new planes would pay, and those planes."""
        residuals = likelihood.by_pair(likelihood(at)[1][0], signed=True)
        one = self.matchups(at.linear, np.zeros((likelihood.n_items, 2)))
        along = 2 * likelihood.totals(residuals, -1.0) * one.gamma.diagonal()
        used = self._stacked(at.embedding if self.by_distance else np.hstack([at.embedding, at.embedding @ at.sigma]))
        used = np.linalg.qr(used)[0] if used.size else used

        def gradient(vector: Floats) -> Floats:
            plane = (vector - used @ (vector @ used)).reshape(-1, 2)
            vector = (likelihood.gather(residuals, -1.0, plane) @ one.sigma.T + along * plane).ravel()
            return np.asarray(vector - used @ (vector @ used))

        values, vectors = leading_eigenvectors(gradient, 2 * likelihood.n_items, count, tolerance)
        return values, self._unstacked(vectors.T)

    def _newton_steps(self, problem: Problem, at: Matchups, embedding: Floats) -> Floats:
        """The multiple of each plane's margins that it would be best to add, were it the only change."""
        likelihood = problem.likelihood
        slopes, weights = likelihood(at)[1]
        slopes, weights = likelihood.by_pair(slopes, signed=True), likelihood.by_pair(weights, signed=False)
        steps = []
        for start in range(0, embedding.shape[1], 2):
            plane = self.matchups(at.linear, embedding[:, start : start + 2])
            margins = plane.interaction(likelihood.pairs.low, likelihood.pairs.high)
            gain, bend = slopes @ margins - problem.lam * np.sum(plane.embedding**2) / 2, weights @ margins**2
            steps.append(gain / bend if bend > 1e-24 * weights.sum() else -np.inf)
        return np.array(steps)

    def _grown(self, problem: Problem, at: Matchups, most: int) -> Matchups:
        if (room := most - at.dim // 2) <= 0:
            return at
        values, new = self.best_new(problem.likelihood, at, min(2 * room, _NEW_PLANES), 1e-3)
        slack = 1e-5 * np.sqrt(problem.likelihood.counts.sum() / problem.likelihood.n_items)
        new = new[:, np.repeat(values > problem.lam * (1 + 1e-4) + slack, 2)]
        if not new.size:
            return at
        # Under the inner product a plane may be found twice, a quarter turn apart; so each takes half its step.
        sizes = np.clip(self._newton_steps(problem, at, new) / 2, 0, 2 / np.abs(self._stacked(new)).max(axis=0) ** 2)
        new = self.canonical(new * np.repeat(np.sqrt(sizes), 2))[:, : 2 * room]
        norms = np.linalg.norm(self._stacked(new), axis=0)
        return self.matchups(at.linear, np.hstack([at.embedding, new[:, np.repeat(norms > 1e-3 * norms.max(), 2)]]))

    def _pruned(self, problem: Problem, at: Matchups) -> Matchups:
        embedding = self.canonical(at.embedding)
        return self.matchups(at.linear, embedding[:, np.repeat(self._newton_steps(problem, at, embedding) > -1, 2)])

    def solve(
        self, problem: Problem, at: Matchups, most: int, solver: Solver, tolerance: float
    ) -> tuple[Matchups, bool, int]:
        """Add planes that pay and drop those that do not, up to ``most``. Also: whether it converged, and its cost."""
        is_settled, iterations = False, 0
        for _ in range(40):
            grown = self._grown(problem, at, most)
            has_grown = grown.dim > at.dim
            if is_settled and not has_grown:
                return at, True, iterations
            accuracy = max(tolerance, _ROUGH) if has_grown and grown.dim < 2 * most else tolerance
            found = solver(Objective(problem, grown), accuracy, 500)
            at, iterations = self._pruned(problem, grown.like(found.x)), iterations + found.iterations
            is_settled = found.converged and accuracy == tolerance and at.dim == grown.dim
        return at, False, iterations
