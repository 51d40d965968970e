"""Whether numbers look like ranks, and which of them look like a code for "not ranked".

These tests only ever lead to an error that names a remedy. They never change a reading.
"""

from typing import NamedTuple

import numpy as np

from pairstat._typing import Bools, Floats, Ints

# Real files have a few spoilt rows, so this share of the rankings is enough to show a pattern.
MOST = 0.9
# Ranks seldom tie, whereas scores on a short scale tie in more than this share of their values.
_MOST_TIED = 1 / 3
# A few small scores can pass for tied ranks by chance, so below this many values no tie is allowed.
_FEW_VALUES = 12
# Surveys keep up to this many codes apart, such as "refused", "don't know" and "not asked".
_MOST_CODES = 3
# The customary codes at the far end of a scale. One is taken for a code if it is several times every real value, and
# recurs.
_NINES = np.array([88, 97, 98, 99, 888, 997, 998, 999, 9998, 9999, 99999])
_NINES_BEYOND = 4
_NINES_RECUR = 3
# A code ties with itself this many times as often as the ranks tie with each other.
_CODE_TIES = 4
# So many rankings with a repeated value, or ranks in a row, are no accident.
_SEVERAL = 5
# With this many distinct values, a gap between 0 and the least of them is no accident of a small sample.
_MANY_VALUES = 10


class Runs(NamedTuple):
    """Values that are sorted by ranking, and within each from the lowest."""

    owner: Ints
    values: Floats

    @classmethod
    def of_table(cls, table: Floats) -> "Runs":
        """From one row a ranking, with NaN for no value."""
        ordered = np.sort(table, axis=1)
        present = ~np.isnan(ordered)
        return cls(np.nonzero(present)[0], ordered[present])

    def where(self, kept: Bools) -> "Runs":
        return Runs(self.owner[kept], self.values[kept])

    def tied(self) -> Bools:
        """Which values equal the one before them in their ranking."""
        tied = np.zeros(len(self.owner), dtype=bool)
        tied[1:] = (self.owner[1:] == self.owner[:-1]) & (self.values[1:] == self.values[:-1])
        return tied

    def per_ranking(self, marked: Bools) -> Ints:
        """How many marked values each ranking has."""
        return np.bincount(self.owner[marked], minlength=int(self.owner[-1]) + 1)


def are_ranks(runs: Runs, *, ties: bool = True) -> bool:
    """Whether nearly every ranking holds ranks from 1, with few ties or, if ``ties`` is False, with none.

    Whichever way ties are ranked (1 2 2 3, 1 2 2 4 or 1 2.5 2.5 4), no rank exceeds the mean of the places that its
    block of equal values takes up.
    """
    size = len(runs.owner)
    if not size:
        return False
    tied = runs.tied()
    if ties and tied.mean() > (_MOST_TIED if size >= _FEW_VALUES else 0):
        return _skip_tied_places(runs)
    rankings = np.count_nonzero(np.bincount(runs.owner))
    allowed = (1 - MOST) * rankings
    if not ties and np.count_nonzero(runs.per_ranking(tied)) > allowed:
        return False
    bounds = np.append(np.flatnonzero(~tied), size)
    block = np.cumsum(~tied) - 1
    # The owners are sorted, so this is the position of the first value of each ranking.
    ranking_start = np.searchsorted(runs.owner, runs.owner)
    mean_place = (bounds[block] + bounds[block + 1] + 1) / 2 - ranking_start
    misfit = (runs.values < 1) | (runs.values > mean_place) | is_fraction(2 * runs.values)
    if not ties:
        misfit |= tied
    return bool(np.count_nonzero(runs.per_ranking(misfit)) <= allowed)


def _skip_tied_places(runs: Runs) -> bool:
    """Whether the values run as 1 2 2 4 does, with a gap after several ties. No scores do, however many their ties."""
    tied = runs.tied()
    place = np.arange(len(tied)) - np.searchsorted(runs.owner, runs.owner) + 1
    follows_a_tie = tied[:-1] & ~tied[1:] & (place[1:] > 1)
    return bool((runs.values == place)[~tied].all() and follows_a_tie.sum() >= _SEVERAL)


def is_fraction(values: Floats) -> Bools:
    """Which values lie between two whole numbers. NaN and infinity do not."""
    return values > np.floor(values)


def is_nines(values: Floats) -> Bools:
    """Which values are among the customary codes 99, -99, 999 and so on."""
    sizes = np.abs(values)
    return np.isin(sizes, _NINES) if (sizes >= _NINES[0]).any() else np.zeros(values.shape, dtype=bool)


def far_codes(values: Floats, sign: int) -> list[float]:
    """Codes such as 99 (``sign`` 1) or -99 (``sign`` -1) that lie far beyond all the real values."""
    if (values.max() if sign > 0 else -values.min()) < _NINES[0]:
        return []
    nines = is_nines(values)
    is_code = nines & (sign * values > 0)
    if is_code.sum() < _NINES_RECUR or nines.all():
        return []
    is_code &= np.abs(values) > _NINES_BEYOND * np.abs(values[~nines]).max()
    return list(np.unique(values[is_code]).tolist())


def codes_in_first_place(runs: Runs, n_items: int) -> list[float]:
    """The values that seem to mean "not ranked", but would come first because the lowest is best."""
    if runs.values.min() > 0:
        return []
    # The usual clean case, settled quickly: ranks from 0, or gaps to the winner.
    zeros = runs.per_ranking(runs.values == 0)
    if runs.values.min() == 0 and (zeros[runs.owner] == 1).all():
        return []
    # Beside a negative code, a 0 that no ranking repeats is the first rank and not a second code.
    for first in (0, 1) if zeros.max() == 1 else (1, 0):
        codes = _below_the_ranks(runs, first, n_items)
        if codes:
            return codes
    return _below_the_times(runs.values) or far_codes(runs.values, -1)


def _below_the_ranks(runs: Runs, first: int, n_items: int) -> list[float]:
    """The values below ``first``, if the others are ranks from there and these cannot be ranks too."""
    is_low = runs.values < first
    codes = np.unique(runs.values[is_low])
    if not 0 < len(codes) <= _MOST_CODES or is_low.all() or is_fraction(codes).any():
        return []
    ranks = Runs(runs.owner[~is_low], runs.values[~is_low] - first + 1)
    lows = runs.per_ranking(is_low)
    ranked = runs.per_ranking(~is_low)
    tied = runs.tied()
    # Ballots that hold nothing but the code are no evidence either way.
    repeats = np.where(ranked > 0, runs.per_ranking(tied & is_low), 0)
    with_repeats = np.count_nonzero(repeats)
    rank_ties = np.count_nonzero(tied & ~is_low)

    if are_ranks(ranks):
        # A top rank would be next to the others, be in every ranking, and tie no more often than they do.
        is_apart = codes[0] < first - len(codes) and ranks.values.max() > 1
        # A short ranking without it proves little: its winner may have been left out.
        is_telling = (ranked > 1) if with_repeats else (ranked >= min((lows + ranked).max(), _SEVERAL))
        is_sometimes_lacking = ((lows == 0) & is_telling).any()
        is_habit = with_repeats >= _SEVERAL or with_repeats > np.count_nonzero(ranked) / 2
        ties_too_often = is_habit and (repeats.sum() > _CODE_TIES * rank_ties or _skip_tied_places(ranks))
        is_code = is_apart or is_sometimes_lacking or ties_too_often
    else:
        # Ranks have gaps if some of a survey's items were left out. They still never tie, and some are small enough
        # to be among the places that a tie of the codes would have taken up.
        are_small = not is_fraction(ranks.values).any() and ranks.values.max() <= _NINES_BEYOND * n_items
        overlap = (ranks.values < lows[ranks.owner]).any()
        is_code = are_small and overlap and rank_ties == 0 and with_repeats >= 2 * _SEVERAL
    return list(codes.tolist()) if is_code else []


def _below_the_times(values: Floats) -> list[float]:
    """A time of 0 or less, if no real time is anywhere near it."""
    codes = np.unique(values[values <= 0])
    if len(codes) > _MOST_CODES:
        return []
    times = np.unique(values[values > 0])
    is_apart = len(times) >= _MANY_VALUES and times[0] > np.median(times) / 2
    return list(codes.tolist()) if is_apart else []


def are_zeros_and_ones(values: Floats) -> bool:
    """Whether 0 and 1 both occur, and nothing else does."""
    return bool(values.min() == 0 and values.max() == 1 and not is_fraction(values).any())


def marks_choices(runs: Runs) -> bool:
    """Whether 1 seems to mark the chosen among zeros: as ranks, a ranking with a 1 would have a single 0 before it."""
    if not are_zeros_and_ones(runs.values):
        return False
    zeros = runs.per_ranking(runs.values == 0)
    ones = runs.per_ranking(runs.values == 1)
    return bool(((ones > 0) & (zeros != 1) & (zeros + ones > 1)).any())
