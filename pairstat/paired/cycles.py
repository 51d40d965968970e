"""Cycles in the graph of who beat whom."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from pairstat import limits
from pairstat._arrays import offsets_of, sums
from pairstat._caching import cached_property
from pairstat._kernels.cycles import triangles
from pairstat._typing import Floats, Ints, Seed
from pairstat.data.comparisons import Comparisons
from pairstat.data.graph import components
from pairstat.errors import check_count
from pairstat.paired.bradley_terry import BradleyTerry
from pairstat.paired.cycle_significance import IntransitivityTest, against_bradley_terry
from pairstat.summary import Summary, Table

# A kernel call takes about this many steps at most, so that Ctrl-C is answered between calls.
_STEPS_A_CALL = 5e7
# Wins and losses that differ by less than this share of the games differ by the rounding of weights.
_ROUNDING = 1e-9


class _Triangles(NamedTuple):
    """The triads that have three edges; each item's 3-cycles; and some cycles, each as its three edges in turn."""

    triads: int
    by_item: Ints
    cycles: Ints

    @property
    def n_cycles(self) -> int:
        return int(self.by_item.sum()) // 3


def _triangles(size: int, winners: Ints, losers: Ints, room: int = 0) -> _Triangles:
    """Count the triangles of a graph of wins, and list up to ``room`` of the cyclic ones."""
    # Each edge is listed under its end of lower degree, which keeps every list short (Chiba and Nishizeki, 1985).
    degrees = np.bincount(np.concatenate([winners, losers]), minlength=size)
    place = np.argsort(np.argsort(degrees, kind="stable"))
    earlier = np.minimum(place[winners], place[losers])
    later = np.maximum(place[winners], place[losers])
    order = np.argsort(earlier, kind="stable")
    lengths = np.bincount(earlier, minlength=size)
    earlier_wins = (place[winners] < place[losers])[order]
    graph = offsets_of(lengths), later[order].astype(np.int32), earlier_wins.view(np.uint8)

    by_place = np.zeros(size, dtype=np.int64)
    listed = np.empty((room, 3), dtype=np.int64)
    triads = 0
    found = 0
    call_of_item = np.cumsum(sums(earlier, lengths[later], size)) // _STEPS_A_CALL
    starts = np.flatnonzero(np.diff(call_of_item, prepend=-1)).tolist()
    for start, stop in zip(starts, [*starts[1:], size], strict=True):
        more, cyclic = triangles(*graph, start, stop, by_place, listed[found:])
        triads += more
        found += cyclic
    listed = listed[:found]
    # A cycle whose first edge points backwards runs the other way round.
    return _Triangles(triads, by_place[place], order[np.where(earlier_wins[listed[:, :1]], listed, listed[:, ::-1])])


class Intransitivity:
    """The cycles in which each item won a strict majority of its games with the next. See `intransitivity`.

    Attributes
    ----------
    is_intransitive : bool
        Whether there is a cycle of any length.
    n_cycles : int
        The cycles of three items.
    intrans3 : float
        Duan et al.'s Intrans@3: ``n_cycles`` over 2 C(p, 3).
    cyclic_share : float
        ``n_cycles`` over the triads whose three pairs are all decided. Coin tosses give a quarter.
    items_in_cycles : Index
        The items that are in a cycle of three.
    """

    def __init__(self, comparisons: Comparisons) -> None:
        self._problem = BradleyTerry(comparisons).problem
        self._items = comparisons.items
        self._nobs = comparisons.nobs
        size = len(self._items)
        first, second, counts = self._problem.likelihood.record()
        is_decided = np.abs(counts[0] - counts[2]) > _ROUNDING * (counts[0] + counts[2])
        wins, ties, losses = counts[:, is_decided]
        # One edge for each decided pair, with its z score and its winner's share of the games.
        self._winners = np.where(wins > losses, first[is_decided], second[is_decided])
        self._losers = np.where(wins > losses, second[is_decided], first[is_decided])
        self._z: Floats = np.abs(wins - losses) / np.sqrt(wins + losses)
        self._share: Floats = 0.5 + np.abs(wins - losses) / (wins + ties + losses) / 2

        found = _triangles(size, self._winners, self._losers)
        self._triads = found.triads
        self.is_intransitive = bool(components(size, self._winners, self._losers).max() < size - 1)
        self.n_cycles = found.n_cycles
        self.intrans3 = self.n_cycles / max(2 * math.comb(size, 3), 1)
        self.cyclic_share = self.n_cycles / max(found.triads, 1)
        self.items_in_cycles: pd.Index = self._items[found.by_item > 0]

    def __repr__(self) -> str:
        return f"<Intransitivity: {self.n_cycles:,} cycles of three among {len(self.items_in_cycles):,} items>"

    @cached_property
    def _surest_first(self) -> Ints:
        return np.argsort(-self._z, kind="stable")

    def cycles(self, n: int | None = None) -> pd.DataFrame:
        """The ``n`` strongest cycles (by default all): ``a`` beats ``b``, which beats ``c``, which beats ``a``.

        Beside them are the winners' shares of the games, and ``strength``: the least, over the three pairs, of
        (wins - losses) / √(wins + losses). Each cycle starts with its surest pair.
        """
        wanted = self.n_cycles if n is None else min(check_count("n", n), self.n_cycles)
        limits.require(wanted, limits.LISTED_CYCLES, "cycles to list", "Ask for the strongest with cycles(n).")
        # The strongest cycles lie among the surest edges, so ever more of those are searched until they hold enough.
        count = 3 if wanted < self.n_cycles else len(self._z)
        while True:
            edges = self._surest_first[:count]
            graph = len(self._items), self._winners[edges], self._losers[edges]
            room = _triangles(*graph).n_cycles
            if room >= wanted:
                break
            count = count * 3 // 2
        found = _triangles(*graph, room).cycles
        # Each cycle starts with its surest edge, and the cycles are sorted by their least sure.
        found = np.take_along_axis(found, (found.argmin(axis=1)[:, None] + np.arange(3)) % 3, axis=1)
        found = edges[found[np.lexsort(np.sort(found, axis=1).T)][:wanted]].T
        columns = {name: self._items[self._winners[edge]] for name, edge in zip("abc", found, strict=True)}
        columns |= dict(zip(("a over b", "b over c", "c over a"), self._share[found], strict=True))
        return pd.DataFrame(columns | {"strength": self._z[found].min(axis=0)})

    def test(self, *, n_draws: int = 499, rng: Seed = 0, progress: bool = True) -> IntransitivityTest:
        """Test Bradley-Terry against a cyclic part, since noise alone makes cycles. Tied games are set aside.

        The statistic is the largest singular value of the scaled residuals. It is compared with ``n_draws`` data sets
        from Bradley-Terry with the same schedule.
        """
        return against_bradley_terry(
            self._problem, check_count("n_draws", n_draws), np.random.default_rng(rng), progress
        )

    def summary(self, *, max_rows: int | None = 10) -> Summary:
        """The statistics, and the ``max_rows`` strongest cycles."""
        header: list[tuple[str, object]] = [
            ("Observations", self._nobs),
            ("Items", len(self._items)),
            ("Decided pairs", len(self._z)),
            ("Decided triads", self._triads),
            ("Any cycle", self.is_intransitive),
            ("Cycles of three", self.n_cycles),
            ("Intrans@3", f"{100 * self.intrans3:.3g}%"),
            ("Cyclic share", f"{self.cyclic_share:.1%}"),
            ("Items in cycles", len(self.items_in_cycles)),
        ]
        cycles = self.cycles(max_rows)
        names = [f"{a} > {b} > {c}" for a, b, c in zip(cycles["a"], cycles["b"], cycles["c"], strict=True)]
        cycles = cycles.drop(columns=["a", "b", "c"]).set_axis(pd.Index(names))
        notes = [
            "A pair is decided by a strict majority of its games. In a > b > c, c also beats a; strength is the z "
            "score of the weakest of the three.",
            "Noise alone makes cycles (coin tosses give a cyclic share of 25%): test() says whether these are real.",
        ]
        return Summary("Intransitivity", header, [Table("Strongest cycles", cycles, None)], notes)


def intransitivity(comparisons: Comparisons) -> Intransitivity:
    """Count and list the cycles in who beat whom, and test whether they are more than noise.

    Examples
    --------
    >>> import pairstat as ps
    >>> found = intransitivity(ps.Comparisons.from_matrix([[0, 9, 1], [1, 0, 9], [9, 1, 0]]))
    >>> found.n_cycles, found.test().pvalue < 0.01
    (1, True)
    """
    return Intransitivity(comparisons)
