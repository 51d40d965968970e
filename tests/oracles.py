"""Slow and obvious answers, written without pairstat."""

import itertools

import numpy as np
from scipy import optimize, special, stats


def gradient(function, x, step=1e-6):
    """Central differences; one row for each entry of x."""
    x = np.asarray(x, dtype=float)
    return np.array([(function(x + step * e) - function(x - step * e)) / (2 * step) for e in np.eye(len(x))])


def maximise(function, start):
    found = optimize.minimize(lambda x: -function(x), start, jac=lambda x: -gradient(function, x), tol=1e-8)
    return found.x, -found.fun


def babington_smith(theta, members=None):
    """Every ordering of the members, with its probability."""
    orders = list(itertools.permutations(range(len(theta)) if members is None else members))
    table = np.array(orders)
    energy = sum(theta[table[:, j], table[:, k]] / 2 for j, k in itertools.combinations(range(table.shape[1]), 2))
    return dict(zip(orders, special.softmax(energy + np.zeros(len(orders))), strict=True))


def plackett_luce(abilities, members=None):
    worth = np.exp(abilities)
    orders = itertools.permutations(range(len(worth)) if members is None else members)
    return {order: np.prod(worth[list(order)] / np.cumsum(worth[list(order)][::-1])[::-1]) for order in orders}


def blocks_of(ordering, size, unranked):
    """An ordering as sets of level items, with the rest of a top-k ballot last."""
    blocks = [set(entry) if isinstance(entry, set) else {entry} for entry in ordering]
    rest = set(range(size)).difference(*blocks)
    return [*blocks, rest] if rest and unranked == "below" else blocks


def log_probabilities(model, parameter, orderings, unranked):
    """The total probability of the complete orders that agree with each ordering."""
    tables, logs = {}, []
    for ordering in orderings:
        blocks = blocks_of(ordering, len(parameter), unranked)
        members = tuple(sorted(set().union(*blocks)))
        if members not in tables:
            tables[members] = model(parameter, members)
        agreeing = itertools.product(*map(itertools.permutations, blocks))
        logs.append(np.log(sum(tables[members][sum(parts, ())] for parts in agreeing)))
    return np.array(logs)


def marginals(table):
    """P(j before k), with a half on the diagonal, and P(j is in each place)."""
    places, chances = np.argsort(list(table), axis=1), np.array(list(table.values()))
    size = places.shape[1]
    before = np.tensordot(chances, places[:, :, None] < places[:, None, :], 1) + np.eye(size) / 2
    return before, np.tensordot(chances, places[:, :, None] == np.arange(size), 1)


def precedence(orders):
    """How often j comes before k."""
    places = np.argsort(orders, axis=1)
    return (places[:, :, None] < places[:, None, :]).sum(axis=0)


def outcome_probabilities(margins, tie, link, ties):
    cdf = {"logit": stats.logistic, "probit": stats.norm, "cauchit": stats.cauchy}[link].cdf
    if ties == "davidson":
        weights = np.exp([margins / 2, tie + 0 * margins, -margins / 2])
        return weights / weights.sum(axis=0)
    first, second = cdf(margins - tie), cdf(-margins - tie)
    return np.array([first, 1 - first - second, second])


def equation_five(embedding, sigma, gamma):
    """Duan et al.'s log-odds of every row against every column."""
    rows, sigma, gamma = (np.asarray(part) for part in (embedding, sigma, gamma))
    return np.array([[a @ sigma @ b + a @ gamma @ a - b @ gamma @ b for b in rows] for a in rows])


def paired_loglike(margins, wins):
    return float(np.sum(wins * special.log_expit(margins)))


def nuclear_fit(wins, lam, ridge, steps=6_000):
    """The log-odds of the convex problem, by accelerated proximal gradients on the whole matrix."""
    size, games = len(wins), wins + wins.T
    point = ahead = np.zeros((size + 1, size))
    rates = 2 / games.max(), 1 / (games.sum(axis=1).max() + ridge)

    def log_odds(x):
        return x[0][:, None] - x[0] + x[1:]

    for step in range(steps):
        residual = wins - games * special.expit(log_odds(ahead))
        left, values, right = np.linalg.svd(ahead[1:] + rates[0] * residual)
        strengths = ahead[0] + rates[1] * (residual.sum(axis=1) - ridge * ahead[0])
        new = np.vstack([strengths, left * np.maximum(values - rates[0] * lam, 0) @ right])
        point, ahead = new, new + (step % 200) / (step % 200 + 3) * (new - point)
    return log_odds(point)
