"""Thin schedules, such as chains, in which some pairs have met millions of times.

Such a pair all but fixes its η, and the solver creeps along the curved valley that this leaves. The method of
multipliers (Hestenes, 1969; Powell, 1969) solves a few easy problems instead. In each, a heavy row has fewer games,
and its share of wins is moved so that in the end it has the score that the true row would.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pairstat.paired.low_rank.matchups import MatchupLikelihood, Matchups
from pairstat.paired.low_rank.objective import PenalizedLikelihood, Solution

# With more pairs an item than this, the heavy rows cannot all be fitted, and their scores are too large to imitate.
_PAIRS_AN_ITEM = 1.5
# Up to this much information in a row, the solver needs no help.
_HEAVY = 1e4
# The information that a heavy row keeps, for each unit of the penalties. The error falls by about this factor a round.
_KEPT = 100.0
_MAX_ROUNDS = 12
# The rounds end when no heavy row's η is further than this from where its score puts it; or, within the second
# bound, when the solver's own error keeps a round from halving that distance.
_TOLERANCE = 1e-7
_STALLED_TOLERANCE = 1e-4

Solve = Callable[[PenalizedLikelihood, Matchups], Solution]


def by_multipliers(solve: Solve, penalized: PenalizedLikelihood, at: Matchups) -> Solution | None:
    """What ``solve(penalized, at)`` seeks; or None if the method does not suit the data, or fails."""
    true = penalized.likelihood
    if len(true.pairs.low) > _PAIRS_AN_ITEM * true.n_items:
        return None
    games = true.counts.sum(axis=0)
    wins = true.counts[0] + true.counts[1] / 2
    information = np.divide(wins * (games - wins), games, out=np.zeros(len(games)), where=games > 0)
    kept = _KEPT * max(1.0, penalized.lam, float(penalized.ridge.max(initial=0)), *(penalized.norms or ()))
    if information.max() <= max(_HEAVY, kept):
        return None

    fraction = kept / np.maximum(information, kept)
    scores = np.zeros(len(games))
    iterations = 0
    error = np.inf
    for _ in range(_MAX_ROUNDS):
        # A true row with the score s has the mean (wins - s) / games. The light row has that score at that mean.
        light_wins = fraction * (wins - scores) + scores
        counts = np.array([light_wins, np.zeros(len(games)), fraction * games - light_wins])
        if (counts < 0).any():
            return None
        light = MatchupLikelihood(
            true.first, true.second, true.design, counts, true.pairs, true.n_items, true.is_by_pair
        )
        found = solve(replace(penalized, likelihood=light), at)
        if not found.converged:
            return None
        at = found.matchups
        iterations += found.iterations
        previous = scores
        scores = np.where(fraction < 1, light(at).by_row.score, 0.0)
        previous_error = error
        error = float(np.abs(scores - previous).max()) / kept
        if error <= _TOLERANCE or previous_error / 2 < error <= _STALLED_TOLERANCE:
            return Solution(at, converged=True, iterations=iterations)
    return None
