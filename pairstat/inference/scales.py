"""The scales on which abilities are shown.

On each, an item's rating is an increasing function of its *lead*: its ability less something, such as the reference
item's. An interval is found for the lead, and its limits are then rated, so a share's interval stays inside 0 to 1.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from pairstat._typing import Floats
from pairstat.errors import check_choice
from pairstat.likelihoods.outcomes import SHARES, OutcomeModel

# On the Elo scale 400 points are odds of ten to one, and the average item has 1000.
ELO_POINTS = 400 / np.log(10)
ELO_CENTRE = 1000.0


class Derivatives(NamedTuple):
    """Of ratings, in their leads and in the tie parameter."""

    in_lead: Floats
    in_tie: Floats


@dataclass(frozen=True)
class Scale:
    """The link's own scale, or a multiple of it. With a ``reference`` item, leads are over that item."""

    reference: int | None = None
    unit: float = 1.0
    centre: float = 0.0

    def leads(self, abilities: Floats) -> Floats:
        return abilities if self.reference is None else abilities - abilities[self.reference]

    def lead_variances(self, abilities: Floats, covariance: Floats) -> Floats:
        """The variances of `leads`, from the covariance of the abilities."""
        variances = covariance.diagonal()
        if self.reference is None:
            return variances
        return np.asarray(variances + variances[self.reference] - 2 * covariance[self.reference])

    def rated(self, leads: Floats) -> Floats:
        return self.centre + self.unit * leads

    def derivatives(self, leads: Floats) -> Derivatives:
        return Derivatives(np.full_like(leads, self.unit), np.zeros_like(leads))

    def ratings(self, abilities: Floats) -> Floats:
        return self.rated(self.leads(abilities))


@dataclass(frozen=True, kw_only=True)
class EloWithTies(Scale):
    """400 log₁₀ of the odds of the expected score against the reference item, or else against an average one.

    Under a tie model those log-odds are less than the lead, and the more so the commoner ties are.
    """

    outcomes: OutcomeModel
    tie: float

    def leads(self, abilities: Floats) -> Floats:
        return abilities - abilities.mean(axis=0) if self.reference is None else super().leads(abilities)

    def lead_variances(self, abilities: Floats, covariance: Floats) -> Floats:
        if self.reference is not None:
            return super().lead_variances(abilities, covariance)
        return np.asarray(covariance.diagonal() - 2 * covariance.mean(axis=1) + covariance.mean())

    def rated(self, leads: Floats) -> Floats:
        # The expected score of the side that is behind is the smaller, and so has no cancellation.
        behind = self.outcomes.mean(-np.abs(leads), self.tie)
        return np.asarray(self.centre - self.unit * np.sign(leads) * special.logit(behind))

    def derivatives(self, leads: Floats) -> Derivatives:
        # The expected score is Σ share × P, so its gradient is the score of the counts share × P.
        eta = -np.abs(leads)
        counts = SHARES[:, None] * self.outcomes.probabilities(eta, self.tie)
        found = self.outcomes.derivatives(eta, counts, self.tie)
        assert found.tie_score is not None
        behind = counts.sum(axis=0)
        # d logit(m) = dm / (m (1 - m)), and the rating is odd in the lead.
        factor = self.unit / (behind * (1 - behind))
        return Derivatives(factor * found.score, -np.sign(leads) * factor * found.tie_score)


@dataclass(frozen=True)
class Shares(Scale):
    """exp(a_j) / Σ exp(a_k). Its log-odds are the lead, a_j - log Σ exp(a_k) over the other items."""

    def leads(self, abilities: Floats) -> Floats:
        best = int(abilities.argmax())
        worths = np.exp(abilities - abilities[best])
        others = worths.sum() - worths
        # The subtraction may cancel for the best item, but for no other.
        others[best] = 1.0
        leads = abilities - abilities[best] - np.log(others)
        leads[best] = abilities[best] - special.logsumexp(np.delete(abilities, best)) if len(leads) > 1 else np.inf
        return np.asarray(leads)

    def lead_variances(self, abilities: Floats, covariance: Floats) -> Floats:
        if len(abilities) == 1:
            return np.zeros(1)
        # With w the shares, the gradient of the lead j is (e_j - w) / (1 - w_j).
        shares = special.softmax(abilities)
        with_total = covariance @ shares
        best = int(abilities.argmax())
        others = 1 - shares
        others[best] = 1.0
        variances = (covariance.diagonal() - 2 * with_total + shares @ with_total) / others**2
        # For the best item that may cancel. Its gradient is also e_j less the others' shares among themselves.
        gradient = np.insert(-special.softmax(np.delete(abilities, best)), best, 1.0)
        variances[best] = gradient @ covariance @ gradient
        return np.asarray(variances)

    def rated(self, leads: Floats) -> Floats:
        return np.asarray(special.expit(leads))

    def derivatives(self, leads: Floats) -> Derivatives:
        return Derivatives(special.expit(leads) * special.expit(-leads), np.zeros_like(leads))


@dataclass(frozen=True)
class RelativeWorth(Scale):
    """exp(a_j) as a multiple of the reference item's."""

    def rated(self, leads: Floats) -> Floats:
        # Past the largest double, the ratio is infinite.
        with np.errstate(over="ignore"):
            return np.exp(leads)

    def derivatives(self, leads: Floats) -> Derivatives:
        return Derivatives(self.rated(leads), np.zeros_like(leads))


def scale_named(name: str, outcomes: OutcomeModel, tie: float, reference: int | None = None) -> Scale:
    """The ``scale`` option, for abilities whose differences give the outcomes in that way."""
    check_choice("scale", name, ("link", "elo", "worth"))
    if name == "link":
        return Scale(reference)
    if outcomes.link != "logit":
        what = "The Elo scale measures log-odds" if name == "elo" else "A worth is the exponential of a log-odds"
        raise ValueError(f"{what}, so it needs link='logit'.")
    if name == "worth":
        return Shares() if reference is None else RelativeWorth(reference)
    centre = ELO_CENTRE if reference is None else 0.0
    if outcomes.models_ties:
        return EloWithTies(reference, ELO_POINTS, centre, outcomes=outcomes, tie=tie)
    return Scale(reference, ELO_POINTS, centre)
