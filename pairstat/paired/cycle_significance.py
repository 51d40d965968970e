"""A Monte Carlo test of Bradley-Terry against a cyclic part."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse, special

from pairstat import limits
from pairstat._arrays import offsets_of, sums
from pairstat._kernels.cycles import reverse_cycles
from pairstat._progress import progress_bar
from pairstat._solvers.krylov import leading_eigenvectors
from pairstat._threads import serial_blas
from pairstat._typing import Floats, Ints
from pairstat.data.graph import components
from pairstat.fitting.linear import LinearProblem
from pairstat.fitting.penalties import Penalties
from pairstat.likelihoods.contests import ContestLikelihood

PairProblem = LinearProblem[ContestLikelihood]

# It keeps an unbeaten item's ability finite, and hardly moves the others.
_RIDGE = 0.01
# Past this many games in all, and this many a pair, redrawing them one by one is slow.
_MANY_GAMES = 100_000
_MANY_GAMES_A_PAIR = 20
# The information at which an ability is sure enough to draw from.
_SURE = 10
# Between the data and a draw, each game is reversed about twice this many times.
_SWEEPS = 1.5
# A pilot of so many moves measures the games that one move reverses.
_PILOT_MOVES = 200
_FEWEST_MOVES = 20
# Ctrl-C is answered between kernel calls.
_MOVES_A_CALL = 20_000
# Up to this many items a dense singular value decomposition is faster than Lanczos' method.
_DENSE_ITEMS = 150
_LANCZOS_TOLERANCE = 1e-2
# Counts within this of a whole number are whole.
_WHOLE = 1e-6
# A draw whose statistic equals the data's but for rounding counts as being as large.
_ROUNDING = 1e-9
_ZERO = 1e-12


@dataclass(frozen=True)
class IntransitivityTest:
    """A small ``pvalue`` says that Bradley-Terry does not explain the data. It is at least 1 / (n_draws + 1)."""

    statistic: float
    pvalue: float
    n_draws: int


def _chances(problem: PairProblem, wins: Floats, games: Floats) -> Floats:
    """The chance that each pair's first item wins, under Bradley-Terry fitted to these wins."""
    counts = np.array([wins, np.zeros_like(wins), games - wins])
    estimate = replace(problem, likelihood=problem.likelihood.with_counts(counts)).solve(Penalties(_RIDGE))
    return np.asarray(special.expit(problem.design @ estimate.params))


def _statistic(problem: PairProblem, games: Floats, chances: Floats) -> Callable[[Floats], float]:
    """The spectral norm of the residuals, each item scaled by its variance plus the mean, lest rare ones dominate."""
    size = problem.n_items
    pairs = problem.likelihood
    variances = problem.design.gram_diagonal(games * chances * (1 - chances))
    variances = variances + variances.mean()
    scale = 1 / np.sqrt(variances[pairs.first] * variances[pairs.second])
    starts = offsets_of(np.bincount(pairs.first, minlength=size))

    def statistic(wins: Floats) -> float:
        upper = sparse.csr_array((scale * (wins - games * chances), pairs.second, starts), shape=(size, size))
        if size <= _DENSE_ITEMS:
            residuals = upper.toarray()
            return float(np.linalg.norm(residuals - residuals.T, 2))
        # For an antisymmetric R, RᵀR = -R².
        matrix = upper - upper.T
        squares = leading_eigenvectors(lambda vector: -(matrix @ (matrix @ vector)), size, 1, _LANCZOS_TOLERANCE)[0]
        return float(np.sqrt(squares[0]))

    return statistic


def _conditional_draws(
    pairs: ContestLikelihood, wins: Floats, games: Floats, rng: np.random.Generator
) -> Callable[[], Floats]:
    """Given every item's total wins, Bradley-Terry makes all results equally likely, whatever the abilities.

    Draws run from one point that is itself run from the data, so they are exchangeable with the data and the test is
    exact however well the chain mixes (Besag and Clifford, 1989).
    """
    # Each pair has two edges: the first item's wins, and then the second's.
    counts = np.concatenate([wins, games - wins]).astype(np.int64)
    winners = np.concatenate([pairs.first, pairs.second])
    losers = np.concatenate([pairs.second, pairs.first])
    component = components(pairs.n_items, winners[counts > 0], losers[counts > 0])
    # A game that is on no cycle cannot change.
    can_change = component[pairs.first] == component[pairs.second]
    by_winner = np.argsort(winners, kind="stable")
    edge_of_game = np.repeat(by_winner, (counts * np.tile(can_change, 2))[by_winner])
    if not len(edge_of_game):
        return lambda: wins
    winner_of_game = winners[edge_of_game]
    offsets = offsets_of(np.bincount(winner_of_game, minlength=pairs.n_items))
    # The state of the chain is each game's loser, and its pair.
    hub = np.array([losers[edge_of_game], edge_of_game % len(wins)], dtype=np.int32)

    def run(state: Ints, moves: int) -> int:
        """Move the state in place. Returns how many games were reversed."""
        pieces = [min(_MOVES_A_CALL, moves - done) for done in range(0, moves, _MOVES_A_CALL)]
        return sum(reverse_cycles(offsets, state[0], state[1], piece, int(rng.integers(2**63))) for piece in pieces)

    to_reverse = _SWEEPS * min(len(edge_of_game), max(3 * _MANY_GAMES, _MANY_GAMES_A_PAIR * len(wins)))
    moves = int(to_reverse * _PILOT_MOVES / run(hub.copy(), _PILOT_MOVES)) + _FEWEST_MOVES
    run(hub, moves)

    def draw() -> Floats:
        state = hub.copy()
        run(state, moves)
        # A pair's first item is the one with the lower number.
        drawn = sums(state[1], state[0] > winner_of_game, len(wins))
        return np.asarray(np.where(can_change, drawn, wins))

    return draw


def against_bradley_terry(
    problem: PairProblem, n_draws: int, rng: np.random.Generator, progress: bool
) -> IntransitivityTest:
    """Draws are conditional; or where pairs have so many games that the fit is sure, from the fit."""
    wins, _, losses = problem.likelihood.counts
    if not np.allclose([wins, losses], np.rint([wins, losses]), rtol=0, atol=_WHOLE):
        raise ValueError(
            "The test redraws games, so each pair's wins must be whole numbers, not fractional weights or shares."
        )
    games = np.rint(wins + losses)
    wins = np.rint(wins)
    if not games.any():
        raise ValueError("Every contest is a tie, so there is nothing to test.")

    with serial_blas(), progress_bar("Drawing", n_draws, progress) as bar:
        chances = _chances(problem, wins, games)
        statistic = _statistic(problem, games, chances)
        information = problem.design.gram_diagonal(games * chances * (1 - chances))
        has_many_games = games.sum() > max(_MANY_GAMES, _MANY_GAMES_A_PAIR * len(games))
        draws_from_fit = has_many_games and information[information > 0].min() > _SURE
        if not draws_from_fit:
            limits.require(games.sum(), limits.DENSE_CELLS // 4, "games to redraw")
            draw = _conditional_draws(problem.likelihood, wins, games, rng)
        observed = statistic(wins)
        as_large = 0
        for _ in range(n_draws):
            if draws_from_fit:
                drawn = rng.binomial(games.astype(np.int64), chances).astype(np.float64)
                value = _statistic(problem, games, _chances(problem, drawn, games))(drawn)
            else:
                value = statistic(draw())
            as_large += value >= observed * (1 - _ROUNDING) - _ZERO
            bar.update()
    return IntransitivityTest(observed, (1 + as_large) / (1 + n_draws), n_draws)
