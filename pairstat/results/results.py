"""What every fit returns. The work is done in ``pairstat.inference``; this gives it statsmodels' names and labels."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar, cast

import numpy as np
import pandas as pd

from pairstat._caching import cached_property, without_caches
from pairstat._progress import progress_bar
from pairstat._typing import Floats, Label, Labels, PerRow, Seed, Table
from pairstat.data import labels
from pairstat.errors import ConvergenceWarning, check_count, check_level, warn
from pairstat.fitting.mixed.problem import MixedProblem
from pairstat.fitting.problem import Fit
from pairstat.formula.averaging import NoAverageError
from pairstat.formula.contexts import At, Contexts, Setting, ability_rows, read_setting
from pairstat.formula.design import Design
from pairstat.formula.parsing import Hypotheses, linear_constraints
from pairstat.formula.sources import ItemTable
from pairstat.inference import hypotheses, nesting
from pairstat.inference.abilities import Abilities
from pairstat.inference.hypotheses import ContrastResults, WaldTest
from pairstat.inference.random_effects import MixedUncertainty
from pairstat.inference.uncertainty import Uncertainty
from pairstat.likelihoods.outcomes import OutcomeModel
from pairstat.results.bootstrap import Board, BootstrapResults, Statistic, bootstrap
from pairstat.results.call import FitCall, FittedModel
from pairstat.results.path import RegularizationPath
from pairstat.results.tables import SummaryParts, beside, formula_tables, penalty_entry, penalty_notes
from pairstat.summary import Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes


ModelT = TypeVar("ModelT", bound=FittedModel, covariant=True)


class Results(ABC, Generic[ModelT]):
    """A fitted model. Most of what it offers is computed on first use.

    Attributes
    ----------
    path : RegularizationPath or None
        The path from which a penalty was chosen.
    """

    def __init__(
        self, call: FitCall, fitted: Fit, chosen_by: Mapping[str, str], path: RegularizationPath[Self] | None = None
    ) -> None:
        self.call = call
        self.fitted = fitted
        self.chosen_by = chosen_by
        self.path = path

    __getstate__ = without_caches

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.nobs:,} observations, log-likelihood {self.llf:.3f}; see .summary()>"

    # The fit

    @property
    def model(self) -> ModelT:
        """The model that was fitted."""
        return cast(ModelT, self.call.model)

    @property
    def params(self) -> pd.Series:
        """The estimates, by name. Random effects are in `random_effects`."""
        return pd.Series(self.uncertainty.params, index=self.param_names)

    @property
    def llf(self) -> float:
        """The log-likelihood, without penalties or binomial coefficients."""
        return float(self.fitted.estimate.llf)

    @property
    def nobs(self) -> float:
        """The number of contests or rankings."""
        return self.model.data.nobs

    @cached_property
    def df_model(self) -> float:
        """The number of free parameters, or under a penalty the effective number."""
        with progress_bar("Counting degrees of freedom", None, self.call.tuner.progress):
            return self.fitted.df

    @property
    def aic(self) -> float:
        """-2 llf + 2 df_model"""
        return float(self.fitted.aic)

    @property
    def bic(self) -> float:
        """-2 llf + log(nobs) df_model"""
        return float(self.fitted.bic)

    @property
    def converged(self) -> bool:
        """Whether the solver reached its criterion."""
        return bool(self.fitted.estimate.converged)

    @property
    def lam(self) -> float | tuple[float, float, float] | None:
        """The penalty on departures from transitivity; None in a model without one."""
        return self.fitted.estimate.penalties.lam

    @property
    def ridge(self) -> float:
        """The penalty on abilities."""
        return self.fitted.estimate.penalties.ridge

    @abstractmethod
    def evaluate(self, held_out: Any) -> pd.Series:
        """Scores on other data."""

    def summary(self, *, alpha: float = 0.05, max_rows: int | None = 40) -> Summary:
        """The fit as tables.

        Parameters
        ----------
        alpha : float
            Intervals cover with probability 1 - alpha.
        max_rows : int or None
            A longer table prints this many rows; None prints all. ``.tables`` always has all.
        """
        model = self.model
        parts = self.summary_parts(alpha, max_rows)
        header = [("Model", type(model).__name__), ("Observations", self.nobs), ("Items", len(model.items))]
        header += parts.header
        header += [("Log-likelihood", self.llf), ("Df model", self.df_model), ("AIC", self.aic), ("BIC", self.bic)]
        if self.lam is not None:
            header.append(penalty_entry("lam", self.lam, self.chosen_by))
        if self.ridge > 0:
            header.append(penalty_entry("ridge", self.ridge, self.chosen_by))
        header.append(("Converged", self.converged))

        text = model.frame.formula.text
        notes = [] if text is None else [f"Formula: {text}"]
        notes += [*parts.notes, *self.fitted.estimate.notes]
        notes += model.data.removal_notes()
        notes += penalty_notes(self.chosen_by)
        if self.path is not None:
            notes += self.path.notes
        if not self.converged:
            notes.append(self._why_not_converged())
        return Summary(model.title, header, parts.tables, notes)

    # Inference on the parameters

    @property
    def cov_type(self) -> str:
        """The covariance estimator: "nonrobust", "HC0" or "cluster"."""
        return self.call.cov_type

    def cov_params(self) -> pd.DataFrame:
        """The covariance of the estimates. Abilities sum to zero, so it is singular."""
        return pd.DataFrame(self.uncertainty.covariance.matrix.copy(), self.param_names, self.param_names)

    @property
    def bse(self) -> pd.Series:
        """Standard errors."""
        return pd.Series(self.uncertainty.covariance.errors, index=self.param_names)

    @property
    def tvalues(self) -> pd.Series:
        """Estimates over their standard errors."""
        z = hypotheses.z_scores(self.uncertainty.params, self.uncertainty.covariance.errors)
        return pd.Series(z, index=self.param_names)

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided normal p-values."""
        return pd.Series(hypotheses.two_sided(self.tvalues.to_numpy()), index=self.param_names)

    def conf_int(self, alpha: float = 0.05, *, method: str = "wald") -> pd.DataFrame:
        """Intervals for the parameters, in the columns ``lower`` and ``upper``.

        ``method="profile"`` inverts the likelihood-ratio test, which is more accurate in small samples.
        """
        rows = Design.identity(len(self.fitted.estimate.params))[self.uncertainty.reported]
        bounds = self.uncertainty.intervals(rows, self.uncertainty.covariance.errors, alpha, method)
        return pd.DataFrame(bounds, index=self.param_names, columns=["lower", "upper"])

    def t_test(self, r_matrix: Hypotheses) -> ContrastResults:
        """Test linear hypotheses one by one, such as ``"item[Boston] = item[Toronto]"``, or R, or (R, q)."""
        rows, null = linear_constraints(r_matrix, self.param_names.tolist())
        errors = np.sqrt(np.maximum(self.uncertainty.covariance.of(Design.of_dense(rows)).diagonal(), 0))
        names = pd.Index([f"c{index}" for index in range(len(rows))])
        return ContrastResults(rows @ self.uncertainty.params, errors, null, names)

    def wald_test(self, r_matrix: Hypotheses) -> WaldTest:
        """Test linear hypotheses jointly, such as ``"home = 0, tie = 0"``."""
        rows, null = linear_constraints(r_matrix, self.param_names.tolist())
        return self.uncertainty.wald_test(rows, null)

    def compare_lr_test(self, restricted: "AnyResults") -> tuple[float, float, float]:
        """The likelihood-ratio test against a special case of this model: the statistic, its p-value and its df.

        A standard deviation of zero is on the boundary, so for random terms the p-value is from a mixture of χ².
        """
        for results in (self, restricted):
            if not isinstance(results.uncertainty, MixedUncertainty):
                results.uncertainty.require_plain_likelihood("A likelihood-ratio test")
        require_comparable(self, restricted, "The two models")
        if self.df_model <= restricted.df_model:
            is_reversed = self.df_model < restricted.df_model and restricted.contains(self)
            remedy = "call larger.compare_lr_test(smaller)" if is_reversed else "use compare() for AIC and BIC"
            raise ValueError(f"The restricted model must have fewer parameters: {remedy}.")
        on_boundary = nesting.added_variances(self.model.frame.formula, restricted.model.frame.formula)
        if not self.contains(restricted):
            raise ValueError(nesting.NOT_NESTED)
        return nesting.likelihood_ratio_test(self.fitted, restricted.fitted, on_boundary)

    def bootstrap(
        self, n_resamples: int = 1000, *, groups: PerRow | None = None, rng: Seed = 0, progress: bool = True
    ) -> BootstrapResults:
        """Refit on resampled observations, with the penalties held at their values.

        Parameters
        ----------
        n_resamples : int
        groups : column name or one value per source row, optional
            Resample whole groups. The default is the groups of the fit.
        rng : int or numpy.random.Generator
        """
        model = self.model
        codes = self.call.tuner.groups if groups is None else model.data.group_codes(groups)
        board = Board(model.items, self.contexts, self.ability_outcomes())
        return bootstrap(self.fitted, self.bootstrap_statistic(), board, n_resamples, codes, rng, progress)

    # Random terms

    @property
    def variance_components(self) -> pd.DataFrame:
        """Each random term's ``sd``, with the ``lower`` and ``upper`` limits of its 95% profile interval."""
        return self.mixed.variance_components(0.05)

    @property
    def random_effects(self) -> dict[str, pd.DataFrame]:
        """For each random term, as it was written: the ``estimate`` and ``se`` of each of its effects."""
        return self.mixed.random_effects()

    # Abilities

    def abilities(
        self,
        *,
        at: At | None = None,
        ref: Label = None,
        item_data: Table | None = None,
        scale: str = "link",
        alpha: float = 0.05,
        method: str | None = "wald",
    ) -> pd.DataFrame:
        """Each item's ability, best first: the sum of the terms that depend on the item, alone or in a context.

        In a model without such terms it is the item's mean log-odds, or mean θ, against all the items.

        Where inference holds, the columns ``se``, ``quasi_se``, ``lower`` and ``upper`` follow ``ability``.
        Quasi standard errors serve for any pair: the variance of a difference is about the sum of their squares.

        Parameters
        ----------
        at : dict, optional
            A value for some contexts, as in ``{"surface": "Clay"}``. A context is a column that meets the item in a
            term. Those that are not given are averaged over the observations, and ``attrs`` names them.
        ref : label, optional
            The item whose ability is 0. By default free abilities sum to zero.
        item_data : DataFrame, optional
            Covariates of the items to report on, new ones included.
        scale : {"link", "elo", "worth"}
            On the Elo scale 400 points are odds of ten to one on the expected score. The average item is at 1000, or
            ``ref`` at 0. Worths are exp(ability), as shares that sum to 1, or as multiples of the worth of ``ref``.
        alpha : float
            Intervals cover with probability 1 - alpha.
        method : {"wald", "profile", None}
            The kind of interval. None leaves out all inference, and its cost.
        """
        table = None if item_data is None else ItemTable.read(item_data)
        return self.abilities_at(at, table).table(ref, scale, alpha, method)

    def leaderboard(
        self, *, at: At | None = None, scale: str = "link", top: int | None = None, alpha: float = 0.05
    ) -> pd.DataFrame:
        """Each item's ``rank`` and ``rating``, their intervals, and its record in all the data; best first.

        The rating is the ability on ``scale``, within ``lower`` and ``upper``. The ranks lie within ``rank_lower`` and
        ``rank_upper`` for all the items at once. A fit without standard errors lacks those four columns.

        Parameters
        ----------
        at, scale, alpha
            As in `abilities`.
        top : int, optional
            Show so many items. Their ranks and shares are still among all.
        """
        check_level(alpha)
        shown = slice(None if top is None else check_count("top", top))
        abilities = self.abilities_at(at)
        board = abilities.leaderboard(scale, alpha).iloc[shown]
        return abilities.setting.marked(beside(board, self.model.items, self.item_record()))

    def quasi_errors(self, *, at: At | None = None) -> tuple[float, float]:
        """The worst relative errors, low and high, of a standard error made from quasi standard errors."""
        return self.abilities_at(at).quasi_errors()

    def contrasts(
        self,
        *,
        at: At | None = None,
        items: Labels | None = None,
        alpha: float = 0.05,
        adjust: str | None = "holm",
        scale: str = "link",
    ) -> pd.DataFrame:
        """The difference of every pair of abilities, with p-values and intervals adjusted for multiplicity.

        Parameters
        ----------
        at : dict, optional
            As in `abilities`.
        items : iterable of labels, optional
            Compare these alone.
        alpha : float
            The intervals (Šidák's) hold together with probability at least 1 - alpha.
        adjust : {"holm", "bonferroni", None}
        scale : {"link", "elo", "worth"}
            Of the differences and their intervals. The tests are the same on every scale.
        """
        return self.abilities_at(at).contrasts(items, alpha, adjust, scale)

    def rank_intervals(
        self, alpha: float = 0.05, *, at: At | None = None, simultaneous: bool = True, scale: str = "link"
    ) -> pd.DataFrame:
        """Each item's ``ability`` and ``rank`` (1 is best), and the ``lower`` and ``upper`` limits of its rank.

        Simultaneous intervals hold for all items at once with probability at least 1 - alpha; others, for each alone.
        """
        return self.abilities_at(at).rank_intervals(alpha, simultaneous, scale)

    def plot_abilities(
        self,
        ax: "Axes | None" = None,
        *,
        at: At | None = None,
        items: Labels | None = None,
        top: int | None = None,
        scale: str = "link",
        alpha: float = 0.05,
    ) -> "Axes":
        """Draw the abilities, with comparison intervals from quasi standard errors where inference holds.

        Parameters
        ----------
        ax : matplotlib Axes, optional
        at, scale, alpha
            As in `abilities`.
        items : iterable of labels, optional
            Draw these alone.
        top : int, optional
            Draw so many of the best. Without ``items``, the default is 60, or as many as ``ax`` has room to name.
        """
        from pairstat.plotting import abilities as plots
        from pairstat.plotting import style

        abilities = self.abilities_at(at)
        chosen = abilities.best_first(items)
        caption = style.Caption(len(chosen), abilities.setting.phrase())
        chosen = chosen[: style.n_to_draw(len(chosen), items, top, ax)]
        table = abilities.table(None, scale, alpha, "wald")
        drawn = table.iloc[labels.look_up(abilities.items[chosen], table.index)]
        return plots.plot_abilities(drawn, scale, alpha, caption, ax)

    # For the models' own results. The defaults suit a linear problem, and none of these is in the manual.

    @cached_property
    def param_names(self) -> pd.Index:
        return pd.Index(self.fitted.problem.names(len(self.fitted.estimate.params)))

    @cached_property
    def uncertainty(self) -> Uncertainty:
        kind = MixedUncertainty if isinstance(self.fitted.problem, MixedProblem) else Uncertainty
        return kind(self.fitted, self.call.cov_type, self.call.tuner.groups, self.call.tuner.progress)

    @property
    def mixed(self) -> MixedUncertainty:
        if not isinstance(self.uncertainty, MixedUncertainty):
            raise AttributeError("This fit has no random terms. Write one in the formula, such as random(item).")
        return self.uncertainty

    @cached_property
    def contexts(self) -> Contexts | None:
        return Contexts.of(self.model.frame)

    @cached_property
    def own_abilities(self) -> Abilities:
        """Of the fitted items, averaged over any contexts."""
        return self.abilities_of(None, read_setting(self.contexts, None))

    def abilities_at(self, at: At | None, table: ItemTable | None = None) -> Abilities:
        """`abilities_of`, under a user's ``at`` option."""
        if at is None and table is None:
            return self.own_abilities
        return self.abilities_of(table, read_setting(self.contexts, at))

    def abilities_of(self, table: ItemTable | None, setting: Setting) -> Abilities:
        """The abilities of the fitted items, or of those in a table of covariates."""
        formula = self.model.frame.formula
        rows = ability_rows(formula, self.contexts, table, setting)
        params = self.fitted.estimate.params
        design = rows.design.padded(len(params))
        items = formula.items if table is None else table.items
        return Abilities(
            items, design @ params, self.uncertainty, design, setting, self.ability_outcomes(), fresh=rows.fresh
        )

    def ability_outcomes(self) -> OutcomeModel:
        """What a difference of abilities means. By default it is a log-odds."""
        return OutcomeModel()

    def item_record(self) -> dict[str, Floats]:
        """What the data say of each item, for a summary's table of abilities."""
        return {}

    def summary_parts(self, alpha: float, max_rows: int | None) -> SummaryParts:
        """The model's own entries in a summary's header, its tables, and its notes."""
        return self.formula_parts(self.param_names, alpha, max_rows)

    def formula_parts(self, names: pd.Index, alpha: float, max_rows: int | None) -> SummaryParts:
        """The parts that show the leading parameters, which have those names, by the terms of the formula."""
        formula = self.model.frame.formula
        abilities = self._abilities_if_any()
        tables, notes = formula_tables(formula, names, self.uncertainty, abilities, self.item_record(), alpha, max_rows)
        if abilities is None and formula.has_abilities:
            notes.append("Abilities have no average over these contexts. For one context, call abilities(at=...).")
        return SummaryParts(self.uncertainty.header(), tables, notes)

    def sample_space(self) -> str:
        """What the likelihood gives probabilities to. Fits can be compared only if they agree on it."""
        return ""

    def contains(self, restricted: "AnyResults") -> bool:
        """Whether another fit's model, of the same observations, is a special case of this one."""
        return False

    def bootstrap_statistic(self) -> Statistic:
        own = self._abilities_if_any()
        abilities = None if own is None or own.design is None else own.design.to_sparse()
        return Statistic(self.param_names, np.asarray, abilities, named=self.uncertainty.reported)

    def held_out_losses(self, path: Sequence[Self], held_out: Any) -> list[float]:
        """The held-out log loss of each fit of a path."""
        return [float(results.evaluate(held_out)["log_loss"]) for results in path]

    def path_coefficients(self) -> pd.Series:
        """What a path's plot follows. Its name labels the axis."""
        return self.params.rename("Coefficient")

    def warn_unless_converged(self) -> None:
        if not self.converged:
            warn(self._why_not_converged(), ConvergenceWarning)

    def _abilities_if_any(self) -> Abilities | None:
        """For output that has a use without them."""
        try:
            return self.own_abilities if self.model.frame.formula.has_abilities else None
        except NoAverageError:
            return None

    def _why_not_converged(self) -> str:
        estimate = self.fitted.estimate
        why = estimate.trouble or f"it stopped after {estimate.iterations:,} iterations"
        return f"The fit did not converge: {why}."


AnyResults = Results[FittedModel]


def require_comparable(one: AnyResults, other: AnyResults, names: str) -> None:
    """Likelihoods can be compared only on the same observations, read the same way."""
    if not (one.model.data is other.model.data or one.model.data.same_as(other.model.data)):
        raise ValueError(
            f"{names} were fitted to different data ({one.nobs:,} and {other.nobs:,} observations), so their "
            "likelihoods cannot be compared."
        )
    if one.sample_space() != other.sample_space():
        raise ValueError(
            f"{names} give probabilities to different data ({one.sample_space()}; {other.sample_space()}), so "
            "their likelihoods cannot be compared. Compare their accuracy with cross_validate()."
        )
