"""Whether terms have a unique and finite estimate: identification, and separation.

Both depend on which differences of η the data bear on, and not on the form of the likelihood.
"""

from collections.abc import Sequence

import numpy as np

from pairstat._solvers.factor import null_vector
from pairstat._solvers.subspace import Subspace
from pairstat._typing import Floats
from pairstat.errors import NoFiniteEstimateError, listing
from pairstat.fitting.conditioning import typical_size
from pairstat.formula.design import Design
from pairstat.formula.formula import Formula
from pairstat.formula.parsing import ITEM
from pairstat.likelihoods.base import Inequalities
from pairstat.likelihoods.information import Gram

# A row that moves the wrong way by less than this share of the greatest move does so by the solver's error alone.
_ESCAPE_SLACK = 1e-4
# A coefficient is named if it does at least this share of the moving that the foremost does.
_NAMED_IN_NULL = 1e-3
_NAMED_IN_ESCAPE = 2e-2


def row_lengths(rows: Design) -> Floats:
    """Each row's greatest entry, in units of the typical size of its slot; at least 1.

    Rows that are divided by this keep their signs, and one far-out value no longer hides all the others.
    """
    lengths = np.ones(len(rows))
    for slot in rows.values.T:
        np.maximum(lengths, np.abs(slot) / typical_size(slot), out=lengths)
    return lengths


def column_sizes(formula: Formula, design: Design, size: int) -> Floats:
    """The typical size of the entries of each of ``size`` parameters: how far a unit of it moves η."""
    sizes = np.ones(size)
    for block in formula.blocks:
        sizes[block.columns] = typical_size(design.values[:, block.slots])
    return sizes


def null_direction(inequalities: Inequalities, precision: Floats, space: Subspace) -> Floats | None:
    """A direction that changes no observation's probability and that no prior holds, if there is one."""
    rows = inequalities.rows
    is_observed = (inequalities.no_fall | inequalities.no_rise).astype(np.float64)
    # The likelihood's own parameters are not in question.
    precision = precision[: rows.size]
    if null_vector(Gram(rows, is_observed), precision, space) is None:
        return None
    return null_vector(Gram(rows, is_observed / row_lengths(rows) ** 2), precision, space)


def is_escape(inequalities: Inequalities, direction: Floats) -> bool:
    """Whether some observations grow more likely along a direction, and none grows less: separation."""
    moves = inequalities.rows @ direction[: inequalities.rows.size] / row_lengths(inequalities.rows)
    gains = np.concatenate([moves[inequalities.no_fall], -moves[inequalities.no_rise]])
    return bool(gains.max(initial=0) > 0 and gains.min() >= -_ESCAPE_SLACK * gains.max())


def _moves(formula: Formula, direction: Floats, sizes: Floats) -> Floats:
    """How far each parameter moves η. In a run that sums to zero, the many only make up for the few that move."""
    direction = direction.copy()
    for run in formula.centred:
        middle = (run.stop - run.start) // 2
        direction[run] -= np.partition(direction[run], middle)[middle]
    return np.abs(direction) * sizes


def not_identified(formula: Formula, direction: Floats, sizes: Floats) -> NoFiniteEstimateError | None:
    """The error for a null direction of the parameters. Free abilities alone are left to the chains of wins."""
    moves = _moves(formula, direction, sizes)
    is_involved = moves > _NAMED_IN_NULL * moves.max()
    terms = [name for name, span in formula.spans.items() if is_involved[span].any()]
    others = [name for name in terms if name != ITEM]
    if not others:
        return None

    # A few of a term's coefficients are named; most of them make the term itself the culprit.
    names = np.array(formula.names(), dtype=object)
    cells = []
    for name in others:
        span = formula.spans[name]
        if is_involved[span].mean() <= 0.5:
            cells += names[span][is_involved[span]].tolist()
    if cells:
        cause = (
            f"the data do not determine {listing(cells)}. An effect for an item or a level needs data at that level, "
            "and item:x needs x to vary within each item's data."
        )
    elif len(terms) == 1:
        cause = f"the term {terms[0]!r} cancels, or some of its columns determine the others."
    else:
        cause = f"among the terms {listing(terms)}, one is determined by the others."
        if ITEM in terms:
            cause += " An item covariate cannot stand beside 'item', which gives each item a free ability already."
            cause += " It can stand beside random(item)."
    remedy = f"Drop {listing(others)}." if len(others) == 1 else f"Drop one or more of {listing(others)}."
    parameters = names[is_involved[: len(names)]].tolist()
    return NoFiniteEstimateError(
        f"The estimate is not identified: {cause} {remedy}", {"terms": terms, "parameters": parameters}
    )


def escaping(formula: Formula, direction: Floats, sizes: Floats) -> list[int]:
    """The parameters that grow along a direction of escape, fastest first."""
    return fastest(_moves(formula, direction, sizes))


def fastest(moves: Floats) -> list[int]:
    """The positions of the moves that are worth naming, greatest first."""
    order = np.argsort(-moves, kind="stable")
    named: list[int] = order[moves[order] > _NAMED_IN_ESCAPE * moves.max()].tolist()
    return named


def separation(names: Sequence[str], remedy: str) -> NoFiniteEstimateError:
    """The error for a likelihood that rises for ever as those parameters grow."""
    verb = "grows" if len(names) == 1 else "grow"
    return NoFiniteEstimateError(
        f"The maximum likelihood estimate does not exist: the likelihood keeps rising as {listing(names)} {verb} "
        f"without bound, because some outcomes can be predicted perfectly (separation). {remedy}",
        {"terms": list(names)},
    )
