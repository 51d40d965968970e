"""The Bradley-Terry model, with covariates, other links and ties."""

from typing import Any

import numpy as np

from pairstat import limits
from pairstat._caching import cached_property
from pairstat._solvers.factor import Factor
from pairstat._solvers.newton import NewtonResult, newton
from pairstat._typing import Floats, Penalty, Seed
from pairstat.base.estimate import Estimate, Settings, WarmStart
from pairstat.base.existence import separation
from pairstat.base.model import RidgeModel
from pairstat.data.comparisons import Comparisons
from pairstat.errors import NoFiniteEstimateError
from pairstat.formula.design import Design
from pairstat.paired.bradley_terry_results import BradleyTerryResults
from pairstat.paired.family import ContestCurvature, Family
from pairstat.paired.model import PairedModel

_REMEDIES = (
    "Use fit(ridge='cv') to shrink the abilities, or fit(firth=True) if all the items are connected; or keep that "
    "set, with subset='largest_component' in from_formula or with comparisons.largest_component()."
)


class BradleyTerry(PairedModel[BradleyTerryResults], RidgeModel[BradleyTerryResults]):
    """The first side wins with probability F(its ability less the second's).

    Parameters
    ----------
    comparisons : Comparisons
    link : {"logit", "probit", "cauchit"}
    ties : {"half", "davidson", "rao-kupper"}
        A tie is half a win for each side, or a third outcome with a parameter of its own.

    Examples
    --------
    >>> import pairstat as ps
    >>> model = ps.BradleyTerry.from_formula(
    ...     "counts(home_wins, away_wins) ~ item + home", ps.datasets.load_baseball(),
    ...     pair=("home_team", "away_team"), sided={"home": (1, 0)},
    ... )
    >>> print(f"{model.fit().params['home']:.4f}")
    0.3023
    """

    _title = "Bradley-Terry model"

    def __init__(self, comparisons: Comparisons, *, link: str = "logit", ties: str = "half") -> None:
        super().__init__(comparisons)
        self._family = Family(link, ties)
        self.link, self.ties = link, ties
        if self._family.models_ties:
            self._family.require_whole_outcomes(comparisons.share)

    def fit(
        self,
        *,
        ridge: Penalty = 0.0,
        firth: bool = False,
        cov_type: str = "nonrobust",
        groups: Any = None,
        rng: Seed = 0,
        progress: bool = True,
    ) -> BradleyTerryResults:
        """Maximise the likelihood.

        Parameters
        ----------
        ridge : float or {"aic", "bic", "cv"}
            Takes ridge / 2 times the sum of the squared free abilities from the log-likelihood.
        firth : bool
            Firth's bias reduction, which is finite whenever the items are connected.
        cov_type : {"nonrobust", "HC0", "cluster"}
        groups : column name or one value per source row, optional
            Clusters. A group also stays in one fold.
        rng : int or numpy.random.Generator
        progress : bool
        """
        if firth and (ridge != 0 or self._family.models_ties):
            raise ValueError("firth=True needs ties='half' and no ridge.")
        return self._fit(
            Settings.of(rng, ridge=ridge, firth=bool(firth), cov_type=cov_type, groups=groups, progress=progress)
        )

    def hessian(self, params: Any) -> Floats:
        """The second derivatives of `loglike`."""
        limits.require(self._linear_space.size, limits.DENSE_PARAMS, "parameters for a Hessian")
        return -self._evaluate(self._vector(params))[2].dense()

    def _names(self, size: int = 0) -> list[str]:
        return self._terms.names() + ["tie"] * self._family.models_ties

    def _split(self, params: Floats) -> tuple[Floats, float]:
        """The parameters of the margin, and the tie parameter."""
        return (params[:-1], float(params[-1])) if self._family.models_ties else (params, 0.0)

    def _evaluate(
        self, params: Floats, rows: tuple[Design, Floats] | None = None, family: Family | None = None
    ) -> tuple[float, Floats, ContestCurvature]:
        """``rows`` are a design and counts in place of the model's."""
        (design, counts), (linear, tie) = rows or (self._contests.design, self._counts), self._split(params)
        value, by_row = (family or self._family).derivatives(design @ linear, counts, tie)
        score = design.transpose_times(by_row[0])
        if self._family.models_ties:
            score = np.append(score, by_row[2].sum())
        return value, score, ContestCurvature(design, by_row)

    def _loglike_and_score(self, params: Floats) -> tuple[float, Floats]:
        return self._evaluate(params)[:2]

    def _has_ridge(self) -> bool:
        return self._terms.free is not None

    def _information(self, params: Floats) -> ContestCurvature:
        """The expected information for two outcomes and the observed for three, as in R."""
        design, (linear, tie) = self._contests.design, self._split(params)
        return ContestCurvature(design, self._family.derivatives(design @ linear, self._counts, tie, expected=True)[1])

    def _effective_df(self, params: Floats, settings: Settings) -> float:
        space = self._linear_space
        if not self._ridge(settings).any():
            return space.dimension
        return space.dimension - Factor(self._information(params), self._ridge(settings), space).trace()

    def _results(self, estimate: Estimate, settings: Settings) -> BradleyTerryResults:
        return BradleyTerryResults(self, estimate, settings)

    def _solve(self, settings: Settings, warm: WarmStart) -> Estimate:
        if not settings.ridge:
            self._require_chains_of_wins(_REMEDIES, any_meeting=settings.firth)
        self._check_terms()
        if self._family.models_ties:
            self._require_both_kinds_of_outcome()
        if settings.firth:
            return self._solve_firth(warm.params)
        can_separate = not self._terms.is_plain or self._family.models_ties
        if can_separate and self.link != "logit":
            # Separation does not depend on the link, and shows most plainly under the logit.
            self._require_no_separation(self._maximise(Family("logit", self.ties), settings, None))
        found = self._maximise(self._family, settings, warm.params)
        if can_separate and self.link == "logit":
            self._require_no_separation(found)
        return Estimate(found.x, found.value, found.converged, found.iterations)

    def _maximise(
        self, family: Family, settings: Settings, start: Floats | None, rows: tuple[Design, Floats] | None = None
    ) -> NewtonResult:
        ridge, space, unit = self._ridge(settings), self._linear_space, self.data.lightest
        if start is None:
            start = np.concatenate([np.zeros(self._terms.size), family.starting_tie(self._counts)])
            if (sample := self._sample) is not None:
                # The first steps are taken on a few rows. A light ridge keeps them finite.
                light = ridge * len(sample[0]) / len(self._contests.design) + 0.01 * unit
                start = newton(
                    lambda params: self._evaluate(params, sample, family),
                    start,
                    light,
                    space,
                    unit=unit,
                    movement=lambda params, step: 0.0,
                ).x
        return newton(
            lambda params: self._evaluate(params, rows, family),
            start,
            ridge,
            space,
            unit=unit,
            movement=self._movement,
            escapes=self._escapes,
        )

    def _movement(self, params: Floats, step: Floats) -> float:
        design, (linear, tie) = self._contests.design, self._split(step)
        change = np.abs(design @ linear) / (1 + np.abs(design @ self._split(params)[0]))
        return max(abs(tie), float(change.max(where=self._counts.any(axis=0), initial=0.0)))

    def _escapes(self, step: Floats) -> bool:
        """Whether no outcome that was seen becomes less likely along the step."""
        sizes = np.abs(step) * self._column_sizes
        design, (linear, tie) = self._contests.design, self._split(np.where(sizes > 1e-6 * sizes.max(), step, 0.0))
        slack = 1e-6 * (Design(design.columns, np.abs(design.values), design.size) @ np.abs(linear) + abs(tie))
        change, (wins, ties, losses) = design @ linear, self._counts > 0
        band = 2 * tie if self.ties == "davidson" else tie
        least = max(band, 0.0)
        falls = wins & (change < least - slack) | losses & (-change < least - slack)
        return not (falls | ties & (np.abs(change) > band + slack)).any()

    def _require_both_kinds_of_outcome(self) -> None:
        wins, ties, losses = self._counts.sum(axis=1)
        if not (ties and wins + losses):
            found = "every contest is a tie (draw)" if ties else "the data have no ties"
            raise NoFiniteEstimateError(
                f"The parameter 'tie' has no finite estimate under ties={self.ties!r}: {found}. Use ties='half'.",
                {"terms": ["tie"]},
            )

    @cached_property
    def _column_sizes(self) -> Floats:
        design = self._contests.design
        sizes = np.zeros(design.size)
        np.maximum.at(sizes, design.columns.ravel(), np.abs(design.values.ravel()))
        return np.concatenate([sizes, [1.0] * self._family.models_ties])

    def _require_no_separation(self, found: NewtonResult) -> None:
        if found.escape is not None:
            remedy = (
                "Drop the term, or use fit(firth=True)" if self.ties == "half" else "Drop the term, use ties='half'"
            )
            remedy += "; fit(ridge='cv') helps if free abilities are among them."
            raise separation(self._names(), found.escape * self._column_sizes, remedy)

    def _solve_firth(self, start: Floats | None) -> Estimate:
        """Add pseudo-counts whose score is Firth's adjustment, leverage × f' / 2f, refit, and repeat."""
        design, family, space = self._contests.design, self._family, self._linear_space
        limits.require(space.size, limits.DENSE_PARAMS, "parameters for firth=True", "Use a ridge.")
        params = np.zeros(space.size) if start is None else start
        one_win = np.zeros_like(self._counts)
        one_win[0] = 1
        converged, iterations = False, 0
        while not converged and iterations < 2_000:
            margins = design @ params
            weights = family.derivatives(margins, self._counts, expected=True)[1][1]
            leverage = weights * design.quadratic_forms(space.inverse(design.gram(weights)))
            (up, bent), (down, _) = (family.derivatives(side, one_win)[1] for side in (margins, -margins))
            # With the logit link, half the leverage on each side is the whole adjustment.
            missing = (down - bent / np.maximum(up, 1e-300)) * leverage / 2
            counts = self._counts.copy()
            counts[0] += leverage / 2 + np.maximum(missing, 0) / np.maximum(up, 1e-300)
            counts[2] += leverage / 2 + np.maximum(-missing, 0) / np.maximum(down, 1e-300)
            params = self._maximise(family, Settings(), params, (design, counts)).x
            converged, iterations = bool(np.abs(design @ params - margins).max() < 1e-9), iterations + 1
        return Estimate(params, self._evaluate(params)[0], converged, iterations)
