"""Seeded data."""

import numpy as np
import pandas as pd
from scipy import special

import pairstat as ps

KINDS = ("complete", "top-k", "tied", "subsets", "tied subsets", "tied top-k")
PAIR = ("a", "b")


def antisymmetric(size, scale, rng):
    upper = np.triu(rng.normal(0, scale, (size, size)), 1)
    return upper - upper.T


def orderings(kind, size, count, rng, spread=0.5):
    """Orderings of 0..size-1 of one kind, and what a missing item means in them."""
    noisy = np.linspace(spread, -spread, size) + rng.gumbel(size=(count, size))
    # A shared taste for two of the items gives the pairs something that abilities miss.
    noisy[:, [0, -2]] += rng.normal(0, 1.5, (count, 1))
    made = []
    for order in np.argsort(-noisy, axis=1).tolist():
        if "top-k" in kind:
            order = order[: rng.integers(1, size + 1)]
        if "subsets" in kind:
            offered = rng.permutation(size)[: rng.integers(2, size + 1)]
            order = [item for item in order if item in offered]
        if "tied" in kind:
            cuts = np.flatnonzero(rng.random(len(order) - 1) < 0.7) + 1
            order = [set(block.tolist()) for block in np.split(np.array(order), cuts)]
        made.append(order)
    return made, "below" if "top-k" in kind else "absent" if "subsets" in kind else None


def rankings(kind, size, count, seed, **options):
    made, unranked = orderings(kind, size, count, np.random.default_rng(seed), **options)
    return ps.Rankings.from_orderings(made, items=range(size), unranked=unranked), made, unranked


def planted_theta(size, rng):
    """Mild abilities, and as many γ of size one as there are items."""
    first, second = np.triu_indices(size, 1)
    chosen, gamma = rng.choice(len(first), size, replace=False), np.zeros((size, size))
    gamma[first[chosen], second[chosen]] = rng.choice([-1.0, 1.0], size)
    alpha = rng.normal(0, 2.5 / size, size)
    return alpha[:, None] - alpha + gamma - gamma.T, gamma - gamma.T


def contests(size, count, seed, *, ties=0.0, spread=0.7):
    """One game a row, with the first side's share in ``y``, a value for each side and a judge."""
    rng = np.random.default_rng(seed)
    first = rng.integers(size, size=count)
    second = (first + rng.integers(1, size, size=count)) % size
    ability, (x_a, x_b) = np.linspace(spread, -spread, size), rng.normal(size=(2, count))
    won = rng.random(count) < special.expit(ability[first] - ability[second] + 0.3 + 0.4 * (x_a - x_b))
    names = np.array([f"t{index:0{len(str(size - 1))}}" for index in range(size)], dtype=object)
    columns = {"a": names[first], "b": names[second], "y": np.where(rng.random(count) < ties, 0.5, won)}
    return pd.DataFrame(columns | {"x_a": x_a, "x_b": x_b, "judge": rng.integers(25, size=count)})


def cyclic_log_odds(size, rng, cycle=1.0):
    strength, angle = rng.normal(0, 0.5, size), rng.uniform(0, 2 * np.pi, size)
    return strength[:, None] - strength + cycle * np.sin(angle - angle[:, None])


def win_table(log_odds, games, rng):
    """Entry [j, k] counts the wins of j over k."""
    games = np.triu(np.broadcast_to(games, log_odds.shape), 1)
    won = rng.binomial(games, special.expit(log_odds))
    return won + (games - won).T
