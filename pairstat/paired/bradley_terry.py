"""The Bradley-Terry model, with covariates, other links and ties."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from pairstat import limits
from pairstat._arrays import seed_of
from pairstat._typing import Floats, Penalty, PerRow, Seed
from pairstat.data import labels
from pairstat.data.comparisons import Comparisons
from pairstat.fitting.chains_of_wins import Remedies
from pairstat.fitting.conditioning import conditioned
from pairstat.fitting.linear import LinearProblem
from pairstat.fitting.mixed.problem import with_random_terms
from pairstat.formula.contexts import Setting
from pairstat.formula.design import Design
from pairstat.formula.model_frame import entries_of
from pairstat.formula.sources import ItemTable
from pairstat.inference.abilities import Abilities
from pairstat.inference.nesting import spans
from pairstat.likelihoods.base import Record
from pairstat.likelihoods.contests import ContestLikelihood, tie_of
from pairstat.likelihoods.outcomes import OutcomeModel
from pairstat.paired.firth import FirthProblem
from pairstat.paired.model import PairedData, PairedModel, contest_problem
from pairstat.paired.results import PairedResults
from pairstat.results.fit import fit, fit_path
from pairstat.results.forecasts import Predictor
from pairstat.results.path import RegularizationPath
from pairstat.results.results import AnyResults
from pairstat.results.tables import SummaryParts

_SCALES = {"logit": "log-odds", "probit": "probits", "cauchit": "cauchits"}
_TIE_NOTES = {
    "half": "A tie counts as half a win for each side.",
    "davidson": "Davidson's ties: first : tie : second = exp(u) : exp(tie + (u + v) / 2) : exp(v).",
    "rao-kupper": "Rao-Kupper ties: P(first) = F(u - v - tie) and P(second) = F(v - u - tie).",
}


class BradleyTerry(PairedModel[LinearProblem[ContestLikelihood]]):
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

    title = "Bradley-Terry model"
    option_names = ("link", "ties")
    takes_random_terms = True

    def __init__(self, comparisons: PairedData, *, link: str = "logit", ties: str = "half") -> None:
        super().__init__(comparisons)
        self.link = link
        self.ties = ties
        self.outcomes.require_possible(self.data.share)

    def fit(
        self,
        *,
        ridge: Penalty = 0.0,
        firth: bool = False,
        approximation: str = "auto",
        cov_type: str = "nonrobust",
        groups: PerRow | None = None,
        rng: Seed = 0,
        progress: bool = True,
    ) -> "BradleyTerryResults":
        """Maximise the likelihood.

        Parameters
        ----------
        ridge : float or {"ml", "cv", "aic", "bic"}
            Takes ridge / 2 times the sum of the squared free abilities from the log-likelihood. "ml" chooses it by
            marginal likelihood.
        firth : bool
            Firth's bias reduction, which is finite whenever the items are connected.
        approximation : {"auto", "laplace"}
            Of the marginal likelihood, if there are random terms. "laplace" reproduces lme4, faults included.
        cov_type : {"nonrobust", "HC0", "cluster"}
        groups : column name or one value per source row, optional
            Clusters. A group also stays in one fold.
        rng : int or numpy.random.Generator
        progress : bool
        """
        if firth and (ridge != 0 or self.outcomes.models_ties or self.frame.formula.random_terms):
            raise ValueError("firth=True needs ties='half', and no ridge or random terms.")
        problem = FirthProblem(self.problem) if firth else with_random_terms(self.problem, approximation)
        return fit(BradleyTerryResults, self.call(problem, cov_type, groups, seed_of(rng), progress), ridge)

    def fit_path(
        self,
        lams: ArrayLike | None = None,
        *,
        n_lams: int | None = None,
        cov_type: str = "nonrobust",
        groups: PerRow | None = None,
        rng: Seed = 0,
        progress: bool = True,
    ) -> "RegularizationPath[BradleyTerryResults]":
        """Fit each ridge in ``lams``, or ``n_lams`` default ones, from the strongest down."""
        call = self.call(self.problem, cov_type, groups, seed_of(rng), progress)
        return fit_path(BradleyTerryResults, call, "ridge", lams, n_lams)

    def hessian(self, params: ArrayLike) -> Floats:
        """The second derivatives of `loglike`."""
        return self.problem.hessian(self.vector(params))

    @property
    def outcomes(self) -> OutcomeModel:
        return OutcomeModel(self.link, self.ties)

    def pose(self) -> LinearProblem[ContestLikelihood]:
        has_firth = self.ties == "half" and self.frame.formula.size <= limits.DENSE_PARAMS
        return contest_problem(self.frame, self.outcomes, Remedies(has_firth=has_firth, has_random=True))


class BradleyTerryResults(PairedResults[BradleyTerry]):
    """The results of `BradleyTerry.fit`."""

    def build_predictor(self) -> Predictor:
        formula = self.model.frame.formula
        coefficients, own = np.split(self.fitted.estimate.params, [formula.size])
        predictor = Predictor(formula, self.model.data.pair, self.model.outcomes, coefficients, tie_of(own))
        return replace(predictor, random=self.mixed) if formula.random_terms else predictor

    def contest_record(self) -> Record:
        return self.model.problem.likelihood.record()

    def abilities_of(self, table: ItemTable | None, setting: Setting) -> Abilities:
        return replace(super().abilities_of(table, setting), tie=self.predictor.tie)

    def ability_outcomes(self) -> OutcomeModel:
        return self.model.outcomes

    def summary_parts(self, alpha: float, max_rows: int | None) -> SummaryParts:
        model = self.model
        method = "penalised likelihood" if self.ridge > 0 else "maximum likelihood"
        if isinstance(self.fitted.problem, FirthProblem):
            method = "Firth"
        if model.frame.formula.random_terms:
            method = self.mixed.problem.method(self.mixed.estimate.gaussian).name
        notes = [self.outcome_note(), f"Differences in ability are {_SCALES[model.link]}."]
        if model.data.totals().ties > 0:
            notes.append(_TIE_NOTES[model.ties])
        shared = super().summary_parts(alpha, max_rows)
        header = [("Link", model.link), ("Ties", model.ties), ("Method", method), *shared.header]
        return SummaryParts(header, shared.tables, notes + shared.notes)

    def contains(self, restricted: AnyResults) -> bool:
        if not isinstance(restricted, BradleyTerryResults) or restricted.model.outcomes != self.model.outcomes:
            return False
        data = self.model.data
        formula = self.model.frame.formula
        is_observed = data.weights > 0
        design = conditioned(formula, self.fitted_cells().design[is_observed])[0]
        if formula.random_terms:
            design = design.restricted(np.arange(formula.size) < formula.n_fixed)
        predictor = restricted.predictor
        own = restricted.model.data
        loglike = predictor.loglike(predictor.eta(restricted.fitted_cells()), own.share, own.weights)
        fixed = predictor.coefficients * (np.arange(predictor.formula.size) < predictor.formula.n_fixed)
        is_matched = False
        for rows in _design_on(restricted, data):
            # The rows were matched rightly if they give back the restricted fit's own likelihood.
            if np.isclose(
                predictor.loglike(rows @ predictor.coefficients, data.share, data.weights), loglike, rtol=1e-7
            ):
                is_matched = True
                if spans(design, formula.centred, (rows @ fixed)[is_observed]):
                    return True
        if not is_matched:
            raise ValueError(
                "The two models' rows cannot be matched, so it cannot be checked that one is a special case of the "
                "other. Fit both to one frame."
            )
        return False


def _design_on(results: BradleyTerryResults, data: Comparisons) -> Iterator[Design]:
    """A fit's design of the same contests as another model has them: by the order of the rows, and by formula."""
    own = results.model.data
    position = labels.look_up(own.items, data.items)
    if np.array_equal(position[own.first], data.first) and np.array_equal(position[own.second], data.second):
        yield results.fitted_cells().design
    is_swapped = data.pair == own.pair[::-1]
    # The other frame may lack a column or a level.
    with contextlib.suppress(ValueError):
        entries = entries_of(data.swapped() if is_swapped else data)
        if not results.model.frame.formula.sources.lacking(data.source)[data.rows].any():
            design = results.predictor.contests(entries, "average").design
            yield design.scaled(np.full(len(design), -1.0 if is_swapped else 1.0))
