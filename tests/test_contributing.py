"""The likelihood that docs/contributing.md adds, run from the page and checked against a general optimiser."""

import contextlib
import io
import re
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import pairstat as ps
from pairstat.likelihoods.base import Derivatives, Likelihood, OwnPointwise, Pointwise, Scores
from pairstat.likelihoods.information import RowInformation

PAGE = Path(__file__).parents[1] / "docs" / "contributing.md"
GAMES = ps.datasets.load_baseball()
TEAMS = sorted(set(GAMES["home_team"]))
# The wins and then the losses of each row's home team.
COUNTS = np.concatenate([GAMES["home_wins"], GAMES["away_wins"]])
# The last team's ability is minus the sum of the others'. The home advantage comes last.
BASIS = np.insert(np.eye(len(TEAMS)), len(TEAMS) - 1, [-1] * (len(TEAMS) - 1) + [0], axis=0)
STEP = 1e-4


@pytest.fixture(scope="module")
def page():
    names = {"__name__": __name__}
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec("\n".join(re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)), names)
    return SimpleNamespace(**names, printed=printed.getvalue())


def log_probabilities(free):
    """Of each of COUNTS' outcomes: to win the best of three is to win at least two sets of three."""
    params = BASIS @ free
    ability = dict(zip(TEAMS, params, strict=False))
    eta = (GAMES["home_team"].map(ability) - GAMES["away_team"].map(ability) + params[-1]).to_numpy()
    return stats.binom.logsf(1, 3, special.expit(np.concatenate([eta, -eta])))


def maximum(counts=COUNTS, ridge=0.0):
    def objective(free):
        return ridge / 2 * np.square(BASIS @ free)[:-1].sum() - counts @ log_probabilities(free)

    return optimize.minimize(objective, np.zeros(len(TEAMS)), jac="3-point", tol=1e-8).x


def jacobian(function, at):
    return np.array([function(at + step) - function(at - step) for step in STEP * np.eye(len(at))]).T / (2 * STEP)


def test_estimates_and_errors(page):
    free = maximum()
    assert_allclose(page.result.params, BASIS @ free, atol=1e-6)
    assert page.result.llf == pytest.approx(COUNTS @ log_probabilities(free))
    assert "Best-of-three model" in page.printed

    inverse = np.linalg.inv(-jacobian(lambda at: COUNTS @ jacobian(log_probabilities, at), free))
    scores = jacobian(log_probabilities, free)
    by_team = pd.DataFrame(COUNTS[:, None] * scores).groupby(np.tile(GAMES["home_team"], 2)).sum().to_numpy()
    for result, covariance in [
        (page.result, inverse),
        (page.robust, inverse @ (scores.T * COUNTS) @ scores @ inverse),
        (page.clustered, inverse @ by_team.T @ by_team @ inverse * len(TEAMS) / (len(TEAMS) - 1)),
    ]:
        assert_allclose(result.bse, np.sqrt(np.diag(BASIS @ covariance @ BASIS.T)), rtol=1e-5)
    # 200 resamples give a standard error to about 5%.
    assert_allclose(page.resampled.bse, page.robust.bse, rtol=0.25)


def test_the_ridge_and_the_folds(page):
    assert page.shrunk.ridge > 0
    assert_allclose(page.shrunk.params, BASIS @ maximum(ridge=page.shrunk.ridge), atol=1e-6)
    assert len(page.losses) == len(page.shrunk_losses) == 5

    fold = np.arange(len(GAMES)) % 2
    held_out = COUNTS * np.tile(fold == 0, 2)
    expected = -held_out @ log_probabilities(maximum(COUNTS - held_out)) / held_out.sum()
    assert page.model.cross_validate(fold)["log_loss"][0] == pytest.approx(expected, rel=1e-5)


def test_free_abilities_alone(page):
    """Two items have the lead at which a match is won as often as it was."""
    frame = pd.DataFrame({"winner": ["a", "a", "a", "b"], "loser": ["b", "b", "b", "a"]})
    abilities = page.BestOfThree.from_formula("~ item", frame, pair=("winner", "loser")).fit().params
    assert stats.binom.sf(1, 3, special.expit(abilities["item[a]"] - abilities["item[b]"])) == pytest.approx(0.75)
    with pytest.raises(ps.NoFiniteEstimateError):
        page.BestOfThree.from_formula("~ item", frame[:3], pair=("winner", "loser")).fit()


def test_forecasts(page):
    assert_allclose(page.forecasts, np.exp(log_probabilities(maximum())[: len(GAMES)]), atol=1e-6)


@pytest.mark.parametrize(("approximation", "propagates"), [("auto", True), ("auto", False), ("laplace", True)])
def test_random_terms(page, monkeypatch, approximation, propagates):
    """With two items, the marginal likelihood is an integral over one difference."""
    if not propagates:
        monkeypatch.delattr(page.BestOfThreeLikelihood, "entry_of_cell")
    frame = pd.DataFrame({"a": ["x"], "b": ["y"], "won": [30], "lost": [8]})
    model = page.BestOfThree.from_formula("counts(won, lost) ~ random(item)", frame, pair=("a", "b"))
    result = model.fit(approximation=approximation)
    assert ("expectation propagation" in str(result.summary())) == (propagates and approximation == "auto")

    lead, step = np.linspace(-5, 5, 2001, retstep=True)
    win = stats.binom.sf(1, 3, special.expit(lead))
    prior = stats.norm.pdf(lead, scale=np.sqrt(2) * result.variance_components.iloc[0, 0])
    joint = win**30 * (1 - win) ** 8 * prior
    assert result.llf == pytest.approx(np.log(joint.sum() * step), abs=0.01)
    assert result.predict(frame)[0] == pytest.approx(joint @ win / joint.sum(), abs=0.015)


def test_random_terms_on_new_rows(page):
    wins = page.mixed.predict(GAMES).to_numpy()
    expected = -COUNTS @ np.log(np.concatenate([wins, 1 - wins])) / COUNTS.sum()
    assert page.mixed.evaluate(page.mixed_model.data)["log_loss"] == pytest.approx(expected)
    assert page.mixed_model.cross_validate(3)["log_loss"].between(expected / 2, 2 * expected).all()
    # params lacks the random effects.
    with pytest.raises(ValueError, match="8 columns, but there are 1 coefficients"):
        page.mixed_model.frame.design @ page.mixed.params.to_numpy()


@dataclass(frozen=True, eq=False)
class MarginLikelihood(Likelihood):
    """A margin is normal, with mean η. The log of its SD is an own parameter."""

    margin: np.ndarray
    weights: np.ndarray

    @property
    def own_names(self):
        return ["log_sd"]

    def pointwise(self, cells, power, eta, own):
        sd = np.exp(own[0])
        z = (self.margin[cells] - eta) / sd
        of_own = OwnPointwise(power * (z**2 - 1), power * 2 * z / sd, power * 2 * z**2)
        return Pointwise(
            power * (stats.norm.logpdf(z) - own[0]), power * z / sd, power * np.ones_like(z) / sd**2, of_own
        )

    def derivatives(self, eta, own):
        each = self.pointwise(self.entry_of_cell(), self.weights, eta, own)
        information = RowInformation(each.information, each.own.mixed[None], np.array([[each.own.information.sum()]]))
        return Derivatives(each.loglike.sum(), each.score, information, np.array([each.own.score.sum()]))

    def scores(self, eta, own, design):
        each = self.pointwise(self.entry_of_cell(), 1.0, eta, own)
        return Scores(design.scaled(each.score).widened(each.own.score[:, None]), self.entry_of_cell())

    def entry_of_cell(self):
        return np.arange(len(self.weights))

    def reweighted(self, weights):
        return replace(self, weights=weights)


@pytest.fixture(scope="module")
def margins(page):
    """Simulated margins, their matrix of pairs, and the model of them under a formula."""

    class Margins(page.BestOfThree):
        def pose(self):
            data = self.data
            likelihood = MarginLikelihood(data.source["margin"].to_numpy()[data.rows], data.weights)
            return page.linear_problem(likelihood, self.frame.formula, self.frame.design)

    rng = np.random.default_rng(0)
    first = rng.integers(8, size=120)
    second = (first + rng.integers(1, 8, size=120)) % 8
    pairs = np.eye(8)[first] - np.eye(8)[second]
    margin = pairs @ rng.normal(size=8) + rng.normal(0.3, 1.5, size=120)
    frame = pd.DataFrame({"a": first, "b": second, "margin": margin, "home_score": margin, "away_score": 0.0})

    def model(terms):
        formula = f"beats(home_score, away_score) ~ {terms} + home"
        return Margins.from_formula(formula, frame, pair=("a", "b"), sided={"home": (1, 0)})

    return margin, pairs, model


def test_margins_are_least_squares(margins):
    margin, pairs, model = margins
    design = np.column_stack([pairs, np.ones(len(margin))])
    inverse = np.linalg.pinv(design)
    residuals = margin - design @ inverse @ margin
    variance = np.mean(residuals**2)
    result = model("item").fit()
    assert_allclose(result.params, [*inverse @ margin, np.log(variance) / 2], atol=1e-7)
    assert_allclose(result.bse**2, [*variance * np.diag(inverse @ inverse.T), 0.5 / len(margin)], rtol=1e-6)
    influences = np.vstack([inverse * residuals, (residuals**2 / variance - 1) / (2 * len(margin))])
    assert_allclose(model("item").fit(cov_type="HC0").bse, np.linalg.norm(influences, axis=1), rtol=1e-6)


def test_margins_with_random_terms_are_a_linear_mixed_model(margins):
    margin, pairs, model = margins

    def loglike(home, log_sd, item_sd):
        covariance = item_sd**2 * pairs @ pairs.T + np.exp(2 * log_sd) * np.eye(len(margin))
        return stats.multivariate_normal.logpdf(margin - home, cov=covariance)

    best = optimize.minimize(lambda at: -loglike(*at), [0.0, 0.0, 1.0]).x
    laplace = model("random(item)").fit(approximation="laplace")
    assert_allclose([*laplace.params, laplace.variance_components.iloc[0, 0]], best, atol=1e-4)
    propagated = model("random(item)").fit()
    expected = loglike(*propagated.params, propagated.variance_components.iloc[0, 0])
    assert propagated.llf == pytest.approx(expected, abs=0.01)
    assert_allclose(propagated.params, best[:2], atol=0.01)
