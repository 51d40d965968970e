"""Cycles in the graph of who beat whom."""

from typing import Any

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


def _three_cycles(size: int, winners: Ints, losers: Ints, room: int) -> tuple[int, Ints, Ints]:
    """The triads with three edges; each item's 3-cycles; and up to ``room`` cycles, as their edges in turn."""
    # Each edge is listed under its end of lower degree, which keeps every list short.
    place = np.argsort(np.argsort(np.bincount(np.r_[winners, losers], minlength=size), kind="stable"))
    earlier, later = np.minimum(place[winners], place[losers]), np.maximum(place[winners], place[losers])
    order, lengths = np.argsort(earlier, kind="stable"), np.bincount(earlier, minlength=size)
    beats = (place[winners] < place[losers])[order]
    graph = offsets_of(lengths), later[order].astype(np.int32), beats.view(np.uint8)
    by_item, listed, triads, found = np.zeros(size, dtype=np.int64), np.empty((room, 3), dtype=np.int64), 0, 0
    call = np.cumsum(sums(earlier, lengths[later], size)) // _STEPS_A_CALL
    starts = np.flatnonzero(np.diff(call, prepend=-1)).tolist()
    for start, stop in zip(starts, [*starts[1:], size], strict=True):
        more, cyclic = triangles(*graph, start, stop, by_item, listed[found:])
        triads, found = triads + more, found + cyclic
    listed = listed[:found]
    return triads, by_item[place], order[np.where(beats[listed[:, :1]], listed, listed[:, ::-1])]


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
        self._model = model = BradleyTerry(comparisons)
        (wins, ties, losses), pairs, size = model._counts, model._contests, len(model.items)
        decided = np.abs(wins - losses) > 1e-9 * (wins + losses)
        lead = (wins - losses)[decided]
        sides = np.array([pairs.first[decided], pairs.second[decided]])
        self._winners, self._losers = np.where(lead > 0, sides, sides[::-1])
        self._z: Floats = np.abs(lead) / np.sqrt((wins + losses)[decided])
        self._share: Floats = 0.5 + np.abs(lead) / (wins + ties + losses)[decided] / 2
        self._triads, by_item, _ = _three_cycles(size, self._winners, self._losers, 0)
        self.is_intransitive = bool(components(size, self._winners, self._losers).max() < size - 1)
        self.n_cycles = int(by_item.sum()) // 3
        self.intrans3 = self.n_cycles / max(size * (size - 1) * (size - 2) / 3, 1)
        self.cyclic_share = self.n_cycles / max(self._triads, 1)
        self.items_in_cycles: pd.Index = model.items[by_item > 0]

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
        size, count = len(self._model.items), 3 if wanted < self.n_cycles else len(self._z)
        while True:
            edges = self._surest_first[:count]
            graph = size, self._winners[edges], self._losers[edges]
            if (room := int(_three_cycles(*graph, 0)[1].sum()) // 3) >= wanted:
                break
            count = count * 3 // 2
        found = _three_cycles(*graph, room)[2]
        found = np.take_along_axis(found, (found.argmin(axis=1)[:, None] + np.arange(3)) % 3, axis=1)
        found = edges[found[np.lexsort(np.sort(found, axis=1).T)][:wanted]].T
        columns = {name: self._model.items[self._winners[edge]] for name, edge in zip("abc", found, strict=True)}
        columns |= dict(zip(("a over b", "b over c", "c over a"), self._share[found], strict=True))
        return pd.DataFrame(columns | {"strength": self._z[found].min(axis=0)})

    def test(self, *, n_draws: int = 499, rng: Seed = 0, progress: bool = True) -> IntransitivityTest:
        """Test Bradley-Terry against a cyclic part, since noise alone makes cycles. Tied games are set aside.

        The statistic is the largest singular value of the scaled residuals. It is compared with ``n_draws`` data sets
        from Bradley-Terry with the same schedule.
        """
        return against_bradley_terry(self._model, check_count("n_draws", n_draws), np.random.default_rng(rng), progress)

    def summary(self, *, max_rows: int | None = 10) -> Summary:
        """The statistics, and the ``max_rows`` strongest cycles."""
        header: list[tuple[str, Any]] = [("Observations", self._model.data.nobs), ("Items", len(self._model.items))]
        header += [
            ("Decided pairs", len(self._z)),
            ("Decided triads", self._triads),
            ("Any cycle", self.is_intransitive),
        ]
        header += [("Cycles of three", self.n_cycles), ("Intrans@3", f"{100 * self.intrans3:.3g}%")]
        header += [("Cyclic share", f"{self.cyclic_share:.1%}"), ("Items in cycles", len(self.items_in_cycles))]
        cycles = self.cycles(max_rows)
        cycles.index = pd.Index([f"{a} > {b} > {c}" for a, b, c in zip(*map(cycles.pop, "abc"), strict=True)])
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
