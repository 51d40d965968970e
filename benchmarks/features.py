"""Every feature through its public interface, at a small size, a usual one and ten times that."""

import io
from functools import cached_property

import workloads
from workloads import PAIR

import pairstat as ps


class Battles:
    def __init__(self, size, count, rng, **options):
        self.size = f"{size:,} items, {count:,} rows"
        self.frame = workloads.battles(size, count, rng, **options)
        self.data = workloads.comparisons(self.frame)

    @cached_property
    def fit(self):
        return ps.BradleyTerry(self.data).fit()

    def formula(self, formula, **options):
        return ps.BradleyTerry.from_formula(formula, self.frame, pair=PAIR, sided={"home": (1, 0)}, **options)


class Judged(Battles):
    def __init__(self, judges, count, rng):
        self.size = f"{judges:,} judges, {count:,} rows"
        self.frame = workloads.judged_battles(10, judges, count, rng)


class Ladder:
    def __init__(self, size, rng):
        self.size = f"a ladder of {size:,} items"
        self.frame = workloads.ladder(size, rng)


class Ballots:
    def __init__(self, size, count, length, rng):
        self.size = f"{count:,} rankings of {length} out of {size}"
        self.orders = workloads.luce_orders(size, count, length, rng)

    @property
    def data(self):
        return ps.Rankings.from_orderings(self.orders, unranked="absent")

    @cached_property
    def text(self):
        return workloads.preflib_text(self.orders)


GROWTH = {
    "Comparisons.from_frame": lambda x: workloads.comparisons(x.frame),
    "BradleyTerry.fit": lambda x: ps.BradleyTerry(workloads.comparisons(x.frame)).fit(),
    "from_formula with home, and fit": lambda x: x.formula("winner ~ item + home").fit(),
    "predict": lambda x: x.fit.predict(x.frame),
}
INFERENCE = {
    "fit and summary": lambda x: str(ps.BradleyTerry(x.data).fit().summary()),
    "item + item:x0, and fit": lambda x: x.formula("winner ~ item + item:x0").fit(),
    "fit(ridge='cv')": lambda x: ps.BradleyTerry(x.data).fit(ridge="cv"),
    "cross_validate": lambda x: ps.BradleyTerry(x.data).cross_validate(fit_options={"ridge": 1}),
    "bootstrap(100)": lambda x: ps.BradleyTerry(x.data).fit(ridge=1).bootstrap(100),
    "rank_intervals": lambda x: ps.BradleyTerry(x.data).fit().rank_intervals(),
}
ILL_CONDITIONED = {"BradleyTerry.fit": GROWTH["BradleyTerry.fit"]}
RANDOM = {"home + random(item), and fit": lambda x: x.formula("winner ~ home + random(item)").fit()}
JUDGES = {"item + random(item):judge, and fit": lambda x: x.formula("winner ~ item + random(item):judge").fit()}
CYCLES = {
    "intransitivity": lambda x: ps.intransitivity(x.data).summary(),
    "intransitivity.test": lambda x: ps.intransitivity(x.data).test(),
    "GeneralIntrans.fit and summary": lambda x: ps.GeneralIntrans(x.data).fit().summary(),
    "GeneralIntrans.fit, frobenius": lambda x: ps.GeneralIntrans(x.data, penalty="frobenius").fit(),
    "BladeChest.fit": lambda x: ps.BladeChest(x.data).fit(),
}
BALLOTS = {
    "read_preflib": lambda x: ps.read_preflib(io.StringIO(x.text)),
    "Rankings.from_orderings": lambda x: x.data,
    "Mallows.fit": lambda x: ps.Mallows(x.data).fit(),
    "PlackettLuce.fit and summary": lambda x: ps.PlackettLuce(x.data).fit().summary(),
    "BabingtonSmith.fit and summary": lambda x: ps.BabingtonSmith(x.data).fit().summary(),
    "ContinuumBS.fit and summary": lambda x: ps.ContinuumBS(x.data).fit().summary(),
}
LARGE_SETS = {
    "BradleyTerryMallows.fit and summary": lambda x: ps.BradleyTerryMallows(x.data).fit().summary(),
    "ContinuumBS.fit(lam=30)": lambda x: ps.ContinuumBS(x.data).fit(lam=30),
}
# The calls, the kind of input, and its sizes.
GROUPS = [
    (GROWTH, Battles, [(30, 2_000), (10_000, 2_000_000), (100_000, 20_000_000)]),
    (INFERENCE, lambda *size: Battles(*size, style=True), [(30, 2_000), (2_000, 1_000_000)]),
    (ILL_CONDITIONED, Ladder, [(3_000,), (30_000,)]),
    (RANDOM, Battles, [(30, 2_000), (10_000, 300_000), (100_000, 3_000_000)]),
    (JUDGES, Judged, [(2_000, 40_000), (20_000, 400_000)]),
    (CYCLES, lambda *size: Battles(*size, cycle=1.0), [(30, 2_000), (1_000, 100_000)]),
    (BALLOTS, Ballots, [(5, 1_000, 5), (12, 100_000, 12), (12, 1_000_000, 12)]),
    (LARGE_SETS, Ballots, [(20, 2_000, 20), (100, 5_000, 10), (100, 2_000, 100)]),
]
