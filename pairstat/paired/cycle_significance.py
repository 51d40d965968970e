"""A Monte Carlo test of Bradley-Terry against a cyclic part."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from pairstat import limits
from pairstat._arrays import offsets_of, sums
from pairstat._kernels.cycles import reverse_cycles
from pairstat._progress import progress_bar
from pairstat._solvers.krylov import leading_eigenvectors
from pairstat._threads import serial_blas
from pairstat._typing import Floats
from pairstat.base.estimate import Settings, WarmStart
from pairstat.data.graph import components
from pairstat.paired.bradley_terry import BradleyTerry
from pairstat.paired.model import Contests

# It keeps an unbeaten item's ability finite, and hardly moves the others.
_RIDGE = 0.01
# Past this many games, redrawing them one by one is slow.
_MANY_GAMES = 100_000
# The information at which an ability is sure enough to draw from.
_SURE = 10
# Between the data and a draw, each game is reversed about twice this many times.
_SWEEPS = 1.5


@dataclass(frozen=True)
class IntransitivityTest:
    """A small ``pvalue`` says that Bradley-Terry does not explain the data. It is at least 1 / (n_draws + 1)."""

    statistic: float
    pvalue: float
    n_draws: int


def _expected(model: BradleyTerry, wins: Floats, games: Floats) -> Floats:
    """The chance that each pair's first item wins, under Bradley-Terry fitted to these wins."""
    fitted = model._replaced(model._unweighted, _counts=np.array([wins, 0 * wins, games - wins]))
    return np.asarray(special.expit(model._contests.design @ fitted._solve(Settings(ridge=_RIDGE), WarmStart()).params))


def _statistic(pairs: Contests, games: Floats, chances: Floats) -> Callable[[Floats], float]:
    """The spectral norm of the residuals, each item scaled by its variance plus the mean, lest rare ones dominate."""
    size, variances = pairs.design.size, games * chances * (1 - chances)
    totals = pairs.design.gram_diagonal(variances)
    totals = totals + totals.mean()
    scale = 1 / np.sqrt(totals[pairs.first] * totals[pairs.second])
    starts = offsets_of(np.bincount(pairs.first, minlength=size))

    def statistic(wins: Floats) -> float:
        upper = sparse.csr_array((scale * (wins - games * chances), pairs.second, starts), shape=(size, size))
        if size <= 150:
            residuals = upper.toarray()
            return float(np.linalg.norm(residuals - residuals.T, 2))
        matrix = upper - upper.T
        return float(np.sqrt(leading_eigenvectors(lambda vector: -(matrix @ (matrix @ vector)), size, 1, 1e-2)[0][0]))

    return statistic


def _conditional_draws(pairs: Contests, wins: Floats, games: Floats, rng: np.random.Generator) -> Callable[[], Floats]:
    """Given every item's total wins, Bradley-Terry makes all results equally likely, whatever the abilities.

    Draws run from one point that is itself run from the data, so they are exchangeable with the data and the test is
    exact however well the chain mixes (Besag and Clifford, 1989).
    """
    size, counts = pairs.design.size, np.r_[wins, games - wins].astype(np.int64)
    winners, losers = np.r_[pairs.first, pairs.second], np.r_[pairs.second, pairs.first]
    group = components(size, winners[counts > 0], losers[counts > 0])
    # A game that is on no cycle cannot change.
    can_change = group[pairs.first] == group[pairs.second]
    order = np.argsort(winners, kind="stable")
    order = np.repeat(order, (counts * np.tile(can_change, 2))[order])
    if not len(order):
        return lambda: wins
    offsets = offsets_of(np.bincount(winners[order], minlength=size))
    hub = np.array([losers[order], order % len(wins)], dtype=np.int32)

    def run(state: np.typing.NDArray[np.int32], moves: int) -> int:
        pieces = [min(20_000, moves - done) for done in range(0, moves, 20_000)]
        return sum(reverse_cycles(offsets, state[0], state[1], piece, int(rng.integers(2**63))) for piece in pieces)

    moves = int(_SWEEPS * min(len(order), max(3 * _MANY_GAMES, 20 * len(wins))) * 200 / run(hub.copy(), 200)) + 20
    run(hub, moves)

    def draw() -> Floats:
        run(state := hub.copy(), moves)
        return np.asarray(np.where(can_change, sums(state[1], state[0] > winners[order], len(wins)), wins))

    return draw


def against_bradley_terry(
    model: BradleyTerry, n_draws: int, rng: np.random.Generator, progress: bool
) -> IntransitivityTest:
    """Draws are conditional; or where pairs have so many games that the fit is sure, from the fit."""
    pairs, (wins, _, losses) = model._contests, model._counts
    if not np.allclose([wins, losses], np.rint([wins, losses]), rtol=0, atol=1e-6):
        raise ValueError(
            "The test redraws games, so each pair's wins must be whole numbers, not fractional weights or shares."
        )
    wins, games = np.rint(wins), np.rint(wins + losses)
    if not games.any():
        raise ValueError("Every contest is a tie, so there is nothing to test.")
    with serial_blas(), progress_bar("Drawing", n_draws, progress) as bar:
        chances = _expected(model, wins, games)
        statistic = _statistic(pairs, games, chances)
        information = pairs.design.gram_diagonal(games * chances * (1 - chances))
        is_heavy = games.sum() > max(_MANY_GAMES, 20 * len(games)) and information[information > 0].min() > _SURE
        if not is_heavy:
            limits.require(games.sum(), limits.DENSE_CELLS // 4, "games to redraw")
            draw = _conditional_draws(pairs, wins, games, rng)
        observed, as_large = statistic(wins), 0
        for _ in range(n_draws):
            if is_heavy:
                drawn = rng.binomial(games.astype(np.int64), chances) * 1.0
                value = _statistic(pairs, games, _expected(model, drawn, games))(drawn)
            else:
                value = statistic(draw())
            as_large += value >= observed * (1 - 1e-9) - 1e-12
            bar.update()
    return IntransitivityTest(observed, (1 + as_large) / (1 + n_draws), n_draws)
