"""Abilities with their uncertainty: the table, all contrasts, and ranks."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from pairstat import limits
from pairstat._caching import cached_property
from pairstat._threads import serial_blas
from pairstat._typing import Floats, Ints, Label, Labels
from pairstat.data import labels
from pairstat.errors import NoInferenceError, check_choice
from pairstat.formula.averaging import FactoredDesign
from pairstat.formula.contexts import Setting
from pairstat.formula.design import Design
from pairstat.formula.sources import ItemTable
from pairstat.inference import contrasts
from pairstat.inference.hypotheses import critical_value
from pairstat.inference.quasi_variances import quasi_variances, worst_errors
from pairstat.inference.scales import Derivatives, EloWithTies, RelativeWorth, Scale, Shares, scale_named
from pairstat.inference.uncertainty import Uncertainty
from pairstat.likelihoods.outcomes import OutcomeModel

# Below this share of the abilities' own variances, those of their differences would lose too many digits.
_CANCELLING = 1e-4


class _TieCovariance(NamedTuple):
    """The tie parameter's variance, and its covariance with each ability."""

    variance: float
    with_abilities: Floats


@dataclass(frozen=True, eq=False)
class Abilities:
    """One value an item.

    Attributes
    ----------
    design : Design, FactoredDesign or None
        The values are ``design @ params``. None if they are not linear in the parameters, and so have no inference.
    setting : Setting
        The contexts at which they hold, and those over which they are averaged.
    outcomes : OutcomeModel
        With ``tie``, what a difference means, on which the scales rest. ``tie`` is the last of the parameters.
    fresh : dict
        Each random term's design over effects that the fit has not seen.
    """

    items: pd.Index
    values: Floats
    uncertainty: Uncertainty
    design: Design | FactoredDesign | None = None
    setting: Setting = field(default_factory=Setting)
    outcomes: OutcomeModel = field(default_factory=OutcomeModel)
    tie: float = 0.0
    fresh: Mapping[str, Design] = field(default_factory=dict)

    @property
    def has_errors(self) -> bool:
        """Whether tables show standard errors."""
        return self.design is not None and self.uncertainty.why_tables_lack_errors() is None

    @cached_property
    def covariance(self) -> Floats:
        return self._covariance_at(slice(None))

    @cached_property
    def contrast_covariance(self) -> Floats:
        """A covariance that is right for every contrast, though perhaps not for the abilities themselves."""
        return self._for_contrasts(self.covariance, slice(None))

    @cached_property
    def quasi_variances(self) -> Floats:
        covariance = self.contrast_covariance
        with serial_blas():
            return quasi_variances(covariance)

    def quasi_errors(self) -> tuple[float, float]:
        return worst_errors(self.contrast_covariance, self.quasi_variances)

    def among(self, table: ItemTable | None) -> "Abilities":
        """Of the items of a table, in a model that has no covariates with which to place new ones."""
        if table is None:
            return self
        at = labels.positions(table.items, self.items)
        return replace(self, items=table.items, values=self.values[at], design=self.design and self.design[at])

    def best_first(self, items: Labels | None) -> Ints:
        """The positions of an ``items=`` option, in order of ability."""
        at = labels.chosen(items, self.items)
        return at[np.argsort(-self.values[at], kind="stable")]

    def table(self, ref: Label, scale: str, alpha: float, method: str | None) -> pd.DataFrame:
        """The table of `Results.abilities`."""
        check_choice("method", method, ("wald", "profile", None))
        chosen = self._scale(scale, reference_of(ref, self.items))
        columns = {"ability": chosen.ratings(self.values)}
        if method is not None and self.has_errors:
            errors, lower, upper = self._intervals(chosen, alpha, method)
            columns["se"] = errors
            # Worths are compared by their ratios, for which quasi standard errors of the worths are of no use.
            if not isinstance(chosen, Shares | RelativeWorth):
                columns["quasi_se"] = self._quasi_standard_errors(chosen)
            columns["lower"] = lower
            columns["upper"] = upper
        order = np.argsort(-self.values, kind="stable")
        table = pd.DataFrame(np.column_stack(list(columns.values()))[order], self.items.take(order), list(columns))
        return self.setting.marked(table)

    def contrasts(self, items: Labels | None, alpha: float, adjust: str | None, scale: str) -> pd.DataFrame:
        """The table of `Results.contrasts`. The tests are the same on every scale."""
        at = chosen_for_square_table(items, self.items)
        # A difference is a lead over a reference, whichever item that is.
        chosen = self._scale(scale, reference=0)
        is_linear = not isinstance(chosen, EloWithTies | RelativeWorth)
        unit = chosen.unit if is_linear else 1.0
        covariance = unit**2 * self._for_contrasts(self._covariance_at(at), at)
        table = contrasts.all_contrasts(self.items[at], unit * self.values[at], covariance, alpha, adjust)
        if is_linear:
            return self.setting.marked(table)

        assert isinstance(table.index, pd.MultiIndex)
        first, second = at[np.array(table.index.codes, dtype=np.intp)]
        leads = table["difference"].to_numpy()
        errors = table["se"].to_numpy()
        # On the other scales, the intervals reach as many standard errors as they do on this one.
        critical = np.divide(table["upper"].to_numpy() - leads, errors, out=np.zeros_like(errors), where=errors > 0)
        if isinstance(chosen, EloWithTies):
            differences = chosen.rated(leads)
            derivatives = chosen.derivatives(leads)
            with_tie = self._tie_covariance.with_abilities
            errors = np.sqrt(self._allowing_for_tie(errors**2, with_tie[first] - with_tie[second], derivatives))
            lower = chosen.rated(leads - critical * errors)
            upper = chosen.rated(leads + critical * errors)
            errors = derivatives.in_lead * errors
        else:
            shares = Shares().ratings(self.values)
            differences = shares[first] - shares[second]
            errors = self._errors_of_differences_in_share(shares, first, second)
            lower = np.maximum(differences - critical * errors, -1)
            upper = np.minimum(differences + critical * errors, 1)
        return self.setting.marked(table.assign(difference=differences, se=errors, lower=lower, upper=upper))

    def rank_intervals(self, alpha: float, simultaneous: bool, scale: str) -> pd.DataFrame:
        """The table of `Results.rank_intervals`."""
        limits.require(len(self.items), limits.DENSE_ITEMS, "items for a table of all pairs")
        ratings = self._scale(scale).ratings(self.values)
        draws = contrasts.normal_draws(self.contrast_covariance)
        table = contrasts.rank_intervals(self.items, self.values, self.contrast_covariance, draws, alpha, simultaneous)
        return self.setting.marked(table.assign(ability=ratings[np.argsort(-self.values, kind="stable")]))

    def leaderboard(self, scale: str, alpha: float) -> pd.DataFrame:
        """The table of `Results.leaderboard`, but for the record."""
        chosen = self._scale(scale)
        order = np.argsort(-self.values, kind="stable")
        columns: dict[str, Floats | Ints] = {
            "rank": contrasts.ranks(self.values)[order],
            "rating": chosen.ratings(self.values)[order],
        }
        if self.has_errors:
            _, lower, upper = self._intervals(chosen, alpha, "wald")
            ranks = self.rank_intervals(alpha, True, "link")
            columns["lower"] = lower[order]
            columns["upper"] = upper[order]
            columns["rank_lower"] = ranks["lower"].to_numpy()
            columns["rank_upper"] = ranks["upper"].to_numpy()
        return pd.DataFrame(columns, index=self.items.take(order))

    def _scale(self, name: str, reference: int | None = None) -> Scale:
        return scale_named(name, self.outcomes, self.tie, reference)

    def _intervals(self, scale: Scale, alpha: float, method: str) -> tuple[Floats, Floats, Floats]:
        """The ratings' standard errors, by the delta method, and their lower and upper limits."""
        leads = scale.leads(self.values)
        derivatives = scale.derivatives(leads)
        # Leads that a shift of all the abilities leaves alone are contrasts.
        are_contrasts = np.allclose(scale.leads(self.values + 1), leads, rtol=0, atol=0.5)
        variances = scale.lead_variances(self.values, self.contrast_covariance if are_contrasts else self.covariance)
        if isinstance(scale, EloWithTies):
            variances = self._allowing_for_tie(variances, scale.leads(self._tie_covariance.with_abilities), derivatives)
        errors = np.sqrt(np.maximum(variances, 0))
        if method == "wald":
            half_widths = critical_value(alpha) * errors
            lower = leads - half_widths
            upper = leads + half_widths
        elif isinstance(scale, Shares):
            raise ValueError("Shares have no profile intervals. Use method='wald', or give ref= for ratios of worths.")
        else:
            # These leads are linear in the abilities, so the same map gives their design.
            rows = Design.of_dense(scale.leads(self._linear_design.to_sparse().toarray()))
            lower, upper = self.uncertainty.intervals(rows, errors, alpha, method).T
        return derivatives.in_lead * errors, scale.rated(lower), scale.rated(upper)

    def _quasi_standard_errors(self, scale: Scale) -> Floats:
        if isinstance(scale, EloWithTies):
            covariance = self._covariance_of_elo_ratings(replace(scale, reference=None))
            with serial_blas():
                variances = quasi_variances(covariance)
        else:
            variances = scale.unit**2 * self.quasi_variances
        return np.sqrt(np.where(variances >= 0, variances, np.nan))

    def _errors_of_differences_in_share(self, shares: Floats, first: Ints, second: Ints) -> Floats:
        """The gradient of the share w_j is w_j (e_j - w)."""
        limits.require(len(self.items), limits.DENSE_ITEMS, "items for differences of shares", "Use another scale.")
        with_total = self.contrast_covariance @ shares
        total = shares @ with_total

        def covariances(one: Ints, other: Ints) -> Floats:
            of_logs = self.contrast_covariance[one, other] - with_total[one] - with_total[other] + total
            return np.asarray(shares[one] * shares[other] * of_logs)

        variances = covariances(first, first) + covariances(second, second) - 2 * covariances(first, second)
        return np.sqrt(np.maximum(variances, 0))

    # Elo ratings under a tie model depend on the tie parameter, and share its uncertainty.

    def _allowing_for_tie(self, variances: Floats, with_tie: Floats, derivatives: Derivatives) -> Floats:
        """The variances of lead + k × tie, where k is the change of lead that is worth one unit of ``tie``."""
        exchange = derivatives.in_tie / derivatives.in_lead
        return np.maximum(variances + 2 * exchange * with_tie + exchange**2 * self._tie_covariance.variance, 0)

    def _covariance_of_elo_ratings(self, scale: EloWithTies) -> Floats:
        """By the delta method."""
        in_lead, in_tie = scale.derivatives(scale.leads(self.values))
        of_leads = scale.leads(scale.leads(self.covariance).T)
        mixed = np.outer(in_lead * scale.leads(self._tie_covariance.with_abilities), in_tie)
        of_tie = self._tie_covariance.variance * np.outer(in_tie, in_tie)
        return np.asarray(np.outer(in_lead, in_lead) * of_leads + mixed + mixed.T + of_tie)

    @cached_property
    def _tie_covariance(self) -> _TieCovariance:
        design = self._linear_design.to_sparse()
        last = sparse.eye_array(1, design.shape[1], k=design.shape[1] - 1)
        joint = self.uncertainty.covariance_of(Design.of_sparse(sparse.vstack([design, last], format="csr")))
        return _TieCovariance(float(joint[-1, -1]), joint[-1, :-1].copy())

    @property
    def _linear_design(self) -> Design | FactoredDesign:
        if self.design is None:
            reason = self.uncertainty.fit.problem.why_no_inference()
            raise NoInferenceError(reason or "This model's abilities have no standard errors.")
        return self.design

    def _covariance_at(self, at: Ints | slice) -> Floats:
        rows = self._linear_design[at]
        if not isinstance(rows, Design):
            rows = Design.of_sparse(rows.to_sparse())
        fresh = {name: loadings[at] for name, loadings in self.fresh.items()}
        return self.uncertainty.covariance_of_abilities(rows, fresh)

    def _for_contrasts(self, covariance: Floats, at: Ints | slice) -> Floats:
        """With a covariate such as a raw year, abilities share a vast error. Differences from the first have none."""
        from_first = covariance.diagonal() + covariance[0, 0] - 2 * covariance[0]
        if from_first.max() >= _CANCELLING * covariance[0, 0]:
            return covariance
        rows = self._linear_design[at].to_sparse()
        differences = rows - rows[np.zeros(len(covariance), dtype=np.intp)]
        fresh = {name: loadings[at] for name, loadings in self.fresh.items()}
        return self.uncertainty.covariance_of_abilities(Design.of_sparse(differences), fresh)


def reference_of(ref: Label, items: pd.Index) -> int | None:
    """The position of a ``ref=`` option."""
    return None if ref is None else int(labels.positions([ref], items, "reference item")[0])


def chosen_for_square_table(chosen: Labels | None, items: pd.Index) -> Ints:
    """The positions of an ``items=`` option, for an output that has every pair of them."""
    at = labels.chosen(chosen, items)
    limits.require(len(at), limits.DENSE_ITEMS, "items for a table of all pairs", "Choose some with items=.")
    return at
