"""The continuum as a problem: a lasso on γ, and the refit of the pairs that it selects."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, sparse

from pairstat._caching import cached_property
from pairstat._solvers.curvature import DenseCurvature
from pairstat._solvers.point import Point
from pairstat._solvers.subspace import Subspace
from pairstat._typing import Bools, Floats, Ints
from pairstat.fitting.information import PenalizedInformation
from pairstat.fitting.penalties import Penalties
from pairstat.fitting.problem import Estimate
from pairstat.likelihoods.babington_smith.layout import PairLayout, laplacian
from pairstat.ranking.continuum.exact_fit import tolerance
from pairstat.ranking.continuum.lasso import Lasso, PairMetric
from pairstat.ranking.continuum.problem import MANY_ITEMS, ThetaProblem
from pairstat.ranking.continuum.split import canonical_split, least_squares_split, rigid_groups, shift_directions

# A threshold that no score reaches, which holds its γ at zero.
_HELD = 1e100
# Under a ridge, every fit of a path needs its information for its df. Past this cost, an approximation serves.
_STEPS_FOR_EXACT_DF = 3e8
# The scores are all zero but for the solver's error if the largest is below this share of their noise.
_NO_SIGNAL = 1e-5
# The path starts this share above the largest score, so that the solver's error selects no pair there.
_HEADROOM = 1e-6
# The accuracy of the linear programme's subgradient.
_PROGRAMME_SLACK = 1e-7
# Shares of a curvature that keep a Laplacian invertible when the selected pairs cut it apart.
_WEAK_LINK = 1e-9
_JITTER = 1e-12


@dataclass(frozen=True, eq=False)
class LassoProblem(ThetaProblem):
    """Minimise -loglike + lam Σ|γ| + ridge / 2 Σα² (Moon and Jeon, 2019). The layout's pairs are sorted by second.

    Attributes
    ----------
    is_sequential : bool
        Whether γ[:k, k] sums to zero for each k.
    selected : array or None
        In a refit, the pairs whose γ is free. The others are zero.
    """

    is_sequential: bool = False
    selected: Bools | None = None

    @cached_property
    def _runs(self) -> Ints | None:
        """Where each column of γ starts, if each must sum to zero."""
        if not self.is_sequential:
            return None
        return np.flatnonzero(np.diff(self.layout.second, prepend=-1, append=-1))

    def gamma(self, params: Floats) -> Floats:
        return params[self.layout.n_linear :]

    def is_free(self, estimate: Estimate) -> Bools:
        """The pairs whose γ is a parameter of the fitted model."""
        if self.selected is not None:
            return self.selected
        return np.asarray((self.gamma(estimate.params) != 0) | (estimate.penalties.lam == 0))

    def lasso(self, metric: PairMetric, penalties: Penalties) -> Lasso:
        assert penalties.lam is not None
        # A fold or a resample may lack a pair that the whole data have.
        may_move = self.likelihood.offered[self.layout.first, self.layout.second]
        if self.selected is not None:
            may_move &= self.selected
        return Lasso(metric, np.where(may_move, min(penalties.lam, _HELD), _HELD), self._runs)

    def require_estimate(self, penalties: Penalties) -> None:
        super().require_estimate(penalties)
        # Under the constraint, a selected pair cannot move alone.
        cannot_move_alone = self.selected is not None and self.is_sequential
        if penalties.lam == 0 and not cannot_move_alone:
            error = self.why_no_free_theta(self.selected)
            if error is not None:
                raise error

    def from_layout(self, point: Point, penalties: Penalties, rough: bool) -> Floats:
        """Where α can trade with γ, choose the split that does not depend on the items' labels."""
        layout = self.layout
        lam = penalties.lam
        assert lam is not None
        if self.is_sequential or layout.loadings is not None or penalties.ridge > 0 or lam >= _HELD:
            return super().from_layout(point, penalties, rough)
        if self.selected is not None:
            return least_squares_split(layout, point.x, ~self.selected)
        if lam == 0:
            return canonical_split(layout, point.x, None, _PROGRAMME_SLACK)
        if self.likelihood.sampled is not None:
            return point.x
        seen = self.likelihood.seen[layout.first, layout.second]
        slack = 10 * tolerance(seen, self.nobs, rough) / lam
        return canonical_split(layout, point.x, -self.gamma(point.gradient) / lam, slack)

    def grid(self, name: str, others: Penalties, count: int | None) -> Floats:
        """From the largest score at γ = 0, where the first pair enters, down to 0 if that estimate exists."""
        if name == "ridge":
            return super().grid(name, others, count)
        is_sampled = self.likelihood.sampled is not None
        without_gamma = others.at("lam", np.inf)
        self.require_estimate(without_gamma)
        run = self.new_run(others.ridge)
        replace(self, by_admm=False).step(run, without_gamma, None, rough=is_sampled, is_alone=False)
        assert run.point is not None
        score = self.gamma(run.point.gradient)
        if self._runs is not None:
            # Under the constraint, pairs of one column enter two at a time, with opposite signs.
            score = (np.maximum.reduceat(score, self._runs[:-1]) - np.minimum.reduceat(score, self._runs[:-1])) / 2
        top = float(np.abs(score).max())
        noise = float(np.sqrt(run.metric.by_pair.mean()))
        end = [0.0] if self.why_no_free_theta() is None else []
        if top < _NO_SIGNAL * noise:
            return np.array(end or [noise])

        top *= 1 + _HEADROOM
        if is_sampled:
            top += 3 * self.precision * noise
        is_costly = is_sampled and self.n_items > MANY_ITEMS
        count = count or (20 if is_costly else 40)
        # It goes below the noise in one pair's score, where AIC and cross-validation find their best.
        bottom = min(top / 10, noise / (2 if is_costly else 10))
        return np.concatenate([np.geomspace(top, bottom, max(count - len(end), 1)), end])[:count]

    def why_no_inference(self) -> str | None:
        if self.selected is not None:
            return None
        return (
            "On the lasso's path there are no standard errors or p-values: refit() gives them for the selected "
            "pairs, and bootstrap() allows for the selection."
        )

    def inference_layout(self, estimate: Estimate) -> PairLayout:
        return self._restricted(self.is_free(estimate))

    def information(self, estimate: Estimate) -> PenalizedInformation:
        """In β and the free γ."""
        layout = self.inference_layout(estimate)
        ridge = estimate.penalties.ridge
        precision = np.concatenate([self.linear.precision(ridge), np.zeros(len(layout.first))])
        is_free = self.is_free(estimate)
        basis = self.linear.coordinates.padded_basis(self.layout.size)
        if basis is None:
            basis = sparse.eye_array(self.layout.size, format="csr")
        estimated = np.flatnonzero(np.concatenate([np.ones(layout.n_linear, dtype=bool), is_free]))
        matrix = DenseCurvature(self.information_in(layout, estimate.params))
        return PenalizedInformation(matrix, precision, self._space(is_free, ridge), basis[:, estimated])

    def df(self, estimate: Estimate) -> float:
        """The dimension of the selected model (Zou, Hastie and Tibshirani, 2007), less what a ridge takes."""
        is_free = self.is_free(estimate)
        if estimate.penalties.ridge == 0:
            return self._dimension(is_free)
        if self.likelihood.sampled is None and self.information_steps(estimate) < _STEPS_FOR_EXACT_DF:
            return self.information(estimate).effective_df()
        return self._dimension(is_free) - self._rough_shrinkage(estimate)

    def _restricted(self, pairs: Bools) -> PairLayout:
        layout = self.layout
        return PairLayout(layout.n_items, layout.loadings, layout.first[pairs], layout.second[pairs])

    def _fixed_differences(self, is_free: Bools) -> int:
        """The differences of free abilities that θ fixes: p less the groups that the pairs with γ = 0 link."""
        return self.n_items - int(rigid_groups(self.layout, ~is_free).max()) - 1

    def _dimension(self, is_free: Bools) -> int:
        layout = self.layout
        if self._runs is not None:
            # Each column of γ loses one to its constraint.
            by_column = np.add.reduceat(is_free.astype(np.int64), self._runs[:-1])
            return min(self.linear.space.dimension + int(np.maximum(by_column - 1, 0).sum()), len(is_free))
        if layout.loadings is None:
            return int(is_free.sum()) + self._fixed_differences(is_free)
        rigid = self._differences()[~is_free]
        return int(is_free.sum()) + (int(np.linalg.matrix_rank(rigid)) if len(rigid) else 0)

    def _differences(self) -> Floats:
        """Each pair's difference in the covariates, in units that make their ranks and null spaces comparable."""
        layout = self.layout
        assert layout.loadings is not None
        differences = layout.loadings[layout.first] - layout.loadings[layout.second]
        return np.asarray(differences / np.abs(differences).max(axis=0))

    def _space(self, is_free: Bools, ridge: float) -> Subspace:
        """Abilities sum to zero. Where α could trade with γ, the constraint is the one that fixed the split."""
        layout = self.layout
        if self.is_sequential:
            on_gamma = 1.0 * (layout.second[is_free] == np.unique(layout.second)[:, None])
        elif ridge > 0:
            on_gamma = np.zeros((0, is_free.sum()))
        elif layout.loadings is None:
            on_gamma = shift_directions(layout, rigid_groups(layout, ~is_free)).toarray()[is_free].T
        else:
            rigid = self._differences()[~is_free]
            on_gamma = (self._differences()[is_free] @ linalg.null_space(rigid.T @ rigid)).T
        on_alpha = np.ones((len(self.linear.formula.centred), layout.n_linear))
        rows = linalg.block_diag(on_alpha, on_gamma)
        return Subspace(linalg.orth(rows.T).T if rows.size else rows)

    def _rough_shrinkage(self, estimate: Estimate) -> float:
        """About what the ridge takes from the df, from the variance V that α would have without it.

        V is α's own variance, plus what freeing the selected γ adds, which is judged from the pairs' variances alone.
        """
        layout = self.layout
        size = self.n_items
        is_free = self.is_free(estimate)
        own = self.information_in(self._restricted(np.zeros_like(is_free)), estimate.params)
        weights = np.abs(layout.square(self.likelihood.curvatures()[0][layout.first, layout.second]))
        rigid = weights
        if not self.is_sequential:
            rigid = weights * (_WEAK_LINK + (layout.square(self.gamma(estimate.params)) == 0))
        invertible = _JITTER * weights.sum() * np.eye(size) + 1 / size
        alone, with_gamma, without_gamma = np.linalg.inv(
            np.array([own, laplacian(rigid), laplacian(weights)]) + invertible
        )
        centring = np.eye(size) - 1 / size
        variance = centring @ (alone + with_gamma - without_gamma) @ centring
        # The abilities keep tr((I + ridge V)⁻¹) of their df, less one for their mean.
        kept = np.trace(np.linalg.inv(np.eye(size) + estimate.penalties.ridge * variance)) - 1
        counted = size - 1 if self.is_sequential else self._fixed_differences(is_free)
        return float(counted - kept)
