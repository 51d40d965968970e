"""Embeddings made of planes with fixed forms: the nuclear fit, and Blade-Chest.

η is linear in the planes' outer products and the penalty is their trace, so the problem is convex. A stationary point
is its optimum once no further plane lowers the objective (Burer and Monteiro, 2003).
"""

from dataclasses import dataclass

import numpy as np

from pairstat._solvers.krylov import leading_eigenvectors
from pairstat._typing import Bools, Floats, Ints
from pairstat.paired.low_rank.matchups import ANTISYMMETRIC, MatchupLikelihood, Matchups, turn
from pairstat.paired.low_rank.objective import Objective, PenalizedLikelihood, Solution, Solver

# A few rounds of adding and dropping planes are usual; the limits only end a search that has failed.
_MAX_ROUNDS = 40
_ITERATIONS_A_ROUND = 500
# While planes are still being added, a fit need only be good enough to show the next ones.
_ROUGH_TOLERANCE = 1e-4
# Lanczos finds this many candidates for little more than the cost of one.
_MAX_NEW_PLANES = 8
# A candidate is only a start for the solver, so its eigenvector may be rough.
_CANDIDATE_ACCURACY = 1e-3
# A candidate's eigenvalue must pass lam by more than the solver's error: by this share of lam, and by this share of
# the root of the games an item, which is the scale of the scores.
_SLACK_IN_LAM = 1e-4
_SLACK_IN_SCORES = 1e-5
# No squared coordinate of a new plane exceeds this: Newton's step is not to be trusted over larger changes in η.
_LARGEST_NEW_SQUARE = 2.0
# A new plane below this share of the largest is what is left of a duplicate.
_DUPLICATE = 1e-3
# A plane whose information-weighted mean of η² is below this has vanished.
_VANISHED = 1e-24
# Sizes within this share of one another differ by the solver's error alone.
_SAME_SIZE = 1e-4


def principal_planes(embedding: Floats, sigma: Floats) -> Floats:
    """The shortest embedding with the same a'Σb under `turn`: orthogonal planes, largest first.

    With U = QR, the interaction is Q (RΣR') Q'. The Hermitian matrix i RΣR' has its eigenvalues in pairs ±s, and the
    real and imaginary parts of an eigenvector span a plane whose singular value is s.
    """
    if embedding.size == 0:
        return embedding
    basis, triangle = np.linalg.qr(embedding)
    values, vectors = np.linalg.eigh(1j * (triangle @ sigma @ triangle.T))
    count = len(values) // 2
    singular_values = -np.minimum(values[:count], 0)
    planes = vectors[:, :count] * np.sqrt(2 * singular_values)
    # Viewed as floats, each complex column is its real and imaginary parts side by side.
    return np.asarray(basis @ np.ascontiguousarray(planes).view(np.float64))


def farthest(sizes: Floats) -> Ints:
    """The row of each column's greatest entry; of those that differ by the solver's error alone, the first."""
    return np.asarray(np.argmax(sizes >= (1 - _SAME_SIZE) * sizes.max(axis=0), axis=0))


def oriented(embedding: Floats) -> Floats:
    """Each plane turned so that the item farthest from its origin lies on its first axis."""
    # A plane's points are complex numbers, and turning it is a multiplication.
    points = np.ascontiguousarray(embedding).view(np.complex128)
    angles = np.angle(points[farthest(np.abs(points)), np.arange(points.shape[1])])
    return np.asarray((points * np.exp(-1j * angles)).view(np.float64))


def _stacked(embedding: Floats) -> Floats:
    """From items × 2 planes to 2 items × planes: one column a plane."""
    n_items = len(embedding)
    n_planes = embedding.shape[1] // 2
    return embedding.reshape(n_items, n_planes, 2).transpose(0, 2, 1).reshape(2 * n_items, n_planes)


def _unstacked(columns: Floats) -> Floats:
    """The inverse of `_stacked`."""
    n_items = len(columns) // 2
    n_planes = columns.shape[1]
    return columns.reshape(n_items, 2, n_planes).transpose(0, 2, 1).reshape(n_items, 2 * n_planes)


def _chosen_planes(embedding: Floats, is_chosen: Bools) -> Floats:
    """Both columns of each chosen plane."""
    return embedding[:, np.repeat(is_chosen, 2)]


@dataclass(frozen=True)
class Planes:
    """A plane's columns are a blade and a chest, which meet by their inner product or ``by_distance``."""

    by_distance: bool = False

    def matchups(self, linear: Floats, embedding: Floats) -> Matchups:
        """The parameters, with the forms that these planes have."""
        n_planes = embedding.shape[1] // 2
        sigma = turn(n_planes)
        gamma = np.zeros_like(sigma)
        if self.by_distance:
            # (blade_b - chest_a)² - (blade_a - chest_b)² is twice the inner form, plus chest² - blade² of a less b's.
            sigma = 2 * sigma
            gamma = np.diag(np.tile([-1.0, 1.0], n_planes))
        return Matchups(linear, np.ascontiguousarray(embedding), sigma, gamma)

    def canonical(self, embedding: Floats) -> Floats:
        """The same η from orthogonal planes, largest first, each with a stated direction."""
        if not self.by_distance:
            return oriented(principal_planes(embedding, turn(embedding.shape[1] // 2)))
        # Distances survive any rotation of blades and chests together, which leaves principal axes and their signs.
        axes, sizes, _ = np.linalg.svd(_stacked(embedding), full_matrices=False)
        signs = np.sign(axes[farthest(np.abs(axes)), np.arange(len(sizes))])
        return _unstacked(axes * sizes * signs)

    def best_new(
        self, likelihood: MatchupLikelihood, at: Matchups, count: int, tolerance: float
    ) -> tuple[Floats, Floats]:
        """The λ below which each of the ``count`` best new planes would lower the objective, and those planes.

        A small new plane v adds v'Gv / 2 to the log-likelihood and λ v'v / 2 to the penalty, where Gv is its score.
        So these are the leading eigenvalues and eigenvectors of G, outside the span of the present planes.
        """
        pair_scores = likelihood.by_pair(likelihood(at).by_row.score, signed=True)
        one_plane = self.matchups(at.linear, np.zeros((likelihood.n_items, 2)))
        through_gamma = 2 * likelihood.totals(pair_scores, ANTISYMMETRIC) * one_plane.gamma.diagonal()

        present = at.embedding
        if not self.by_distance:
            # Under the inner product, a plane's quarter turn is the same plane.
            present = np.hstack([present, present @ at.sigma])
        basis = _stacked(present)
        if basis.size > 0:
            basis, _ = np.linalg.qr(basis)

        def outside_present(vector: Floats) -> Floats:
            return np.asarray(vector - basis @ (vector @ basis))

        def score_of_plane(vector: Floats) -> Floats:
            plane = outside_present(vector).reshape(-1, 2)
            score = likelihood.gather(pair_scores, ANTISYMMETRIC, plane) @ one_plane.sigma.T + through_gamma * plane
            return outside_present(score.ravel())

        values, vectors = leading_eigenvectors(score_of_plane, 2 * likelihood.n_items, count, tolerance)
        return values, _unstacked(vectors.T)

    def _newton_steps(self, penalized: PenalizedLikelihood, at: Matchups, embedding: Floats) -> Floats:
        """The multiple of each plane's η that it would be best to add, were it the only change.

        Both η and the penalty are linear in that multiple. A plane that has vanished gets minus infinity.
        """
        likelihood = penalized.likelihood
        by_row = likelihood(at).by_row
        pair_scores = likelihood.by_pair(by_row.score, signed=True)
        pair_information = likelihood.by_pair(by_row.information, signed=False)
        least_information = _VANISHED * pair_information.sum()

        steps = []
        for column in range(0, embedding.shape[1], 2):
            plane = self.matchups(at.linear, embedding[:, column : column + 2])
            eta = plane.interaction(likelihood.pairs.low, likelihood.pairs.high)
            score = pair_scores @ eta - penalized.lam * np.sum(plane.embedding**2) / 2
            information = pair_information @ eta**2
            steps.append(score / information if information > least_information else -np.inf)
        return np.array(steps)

    def _grown(self, penalized: PenalizedLikelihood, at: Matchups, max_planes: int) -> Matchups:
        """With the new planes that would lower the objective, as far as there is room."""
        likelihood = penalized.likelihood
        room = max_planes - at.dim // 2
        if room <= 0:
            return at
        # Under the inner product a plane may be found twice, a quarter turn apart. So twice as many are sought, each
        # takes half its step, and the canonical form merges the duplicates.
        entry_lams, new = self.best_new(likelihood, at, min(2 * room, _MAX_NEW_PLANES), _CANDIDATE_ACCURACY)
        slack = _SLACK_IN_SCORES * np.sqrt(likelihood.counts.sum() / likelihood.n_items)
        new = _chosen_planes(new, entry_lams > penalized.lam * (1 + _SLACK_IN_LAM) + slack)
        if new.size == 0:
            return at

        longest_steps = _LARGEST_NEW_SQUARE / np.abs(_stacked(new)).max(axis=0) ** 2
        steps = np.clip(self._newton_steps(penalized, at, new) / 2, 0, longest_steps)
        # η is quadratic in a plane's coordinates.
        new = self.canonical(new * np.repeat(np.sqrt(steps), 2))[:, : 2 * room]
        norms = np.linalg.norm(_stacked(new), axis=0)
        new = _chosen_planes(new, norms > _DUPLICATE * norms.max())
        return self.matchups(at.linear, np.hstack([at.embedding, new]))

    def _pruned(self, penalized: PenalizedLikelihood, at: Matchups) -> Matchups:
        """In canonical form, without the planes that a Newton step would take away whole."""
        embedding = self.canonical(at.embedding)
        is_kept = self._newton_steps(penalized, at, embedding) > -1
        return self.matchups(at.linear, _chosen_planes(embedding, is_kept))

    def solve(
        self, penalized: PenalizedLikelihood, at: Matchups, max_planes: int, solver: Solver, tolerance: float
    ) -> Solution:
        """From ``at``, add planes, minimise and drop planes, until no further plane lowers the objective."""
        is_stationary = False
        iterations = 0
        for _ in range(_MAX_ROUNDS):
            grown = self._grown(penalized, at, max_planes)
            has_grown = grown.dim > at.dim
            if is_stationary and not has_grown:
                return Solution(at, converged=True, iterations=iterations)

            may_grow_again = has_grown and grown.dim < 2 * max_planes
            round_tolerance = max(tolerance, _ROUGH_TOLERANCE) if may_grow_again else tolerance
            found = solver(Objective(penalized, grown), round_tolerance, _ITERATIONS_A_ROUND)
            iterations += found.iterations
            at = self._pruned(penalized, grown.like(found.x))
            is_stationary = found.converged and round_tolerance == tolerance and at.dim == grown.dim
        return Solution(at, converged=False, iterations=iterations)
