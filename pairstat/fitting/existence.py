"""Whether terms have a unique and finite estimate: identification, and separation.

Both depend on which differences of η the data bear on, and not on the form of the likelihood.
"""

from collections.abc import Callable, Sequence

import numpy as np

from pairstat._solvers.factor import null_vector
from pairstat._solvers.subspace import Subspace
from pairstat._typing import Bools, Floats
from pairstat.errors import NoFiniteEstimateError, listing
from pairstat.fitting.conditioning import typical_size
from pairstat.formula.design import Design
from pairstat.formula.formula import Formula
from pairstat.formula.parsing import ITEM
from pairstat.formula.terms import Term
from pairstat.likelihoods.base import Inequalities
from pairstat.likelihoods.information import Gram

# A row that moves the wrong way by less than this share of the greatest move does so by the solver's error alone.
_ESCAPE_SLACK = 1e-4
# A coefficient is named if it does at least this share of the moving that the foremost does.
_NAMED_IN_NULL = 1e-3
_NAMED_IN_ESCAPE = 2e-2
# Coefficients move alike if they differ by less than this share of the range of their run.
_ALIKE = 1e-5
# Of thousands of items a few are alike by chance, but never this share.
_MANY_ALIKE = 0.25

Cure = Callable[[Sequence[str]], bool]
"""Whether the fault goes when those terms are dropped."""


def row_lengths(rows: Design) -> Floats:
    """Each row's greatest entry, in units of the typical size of its slot; at least 1.

    Rows that are divided by this keep their signs, and one far-out value no longer hides all the others.
    """
    lengths = np.ones(len(rows))
    for slot in rows.values.T:
        np.maximum(lengths, np.abs(slot) / typical_size(slot), out=lengths)
    return lengths


def column_sizes(formula: Formula, design: Design, size: int) -> Floats:
    """How far a unit of each of ``size`` parameters moves η: the geometric mean of its entries other than zero.

    A column without any takes the size of its block.
    """
    sizes = np.ones(size)
    for block in formula.blocks:
        sizes[block.columns] = typical_size(design.values[:, block.slots])
    is_filled = design.values != 0
    columns = design.columns[is_filled]
    counts = np.bincount(columns, minlength=size)
    logs = np.bincount(columns, np.log(np.abs(design.values[is_filled])), size)
    return np.where(counts > 0, np.exp(logs / np.maximum(counts, 1)), sizes)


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
    """How far each parameter moves η. In a run that sums to zero, those that move alike only make up for the others."""
    direction = direction.copy()
    for run in formula.centred:
        direction[run] -= _commonest(direction[run])
    return np.abs(direction) * sizes


def _commonest(values: Floats) -> float:
    """The value that most share, but for the solver's error; the median if few do."""
    ordered = np.sort(values)
    n_alike = np.searchsorted(ordered, ordered + _ALIKE * np.ptp(ordered), side="right") - np.arange(len(ordered))
    if not _are_many(int(n_alike.max()), len(values)):
        return float(ordered[len(ordered) // 2])
    return float(ordered[n_alike.argmax()])


def _are_many(n_alike: int, n_items: int) -> bool:
    """Whether so many items cannot move alike by chance."""
    return n_alike >= max(2, _MANY_ALIKE * n_items)


def not_identified(formula: Formula, direction: Floats, sizes: Floats, cures: Cure) -> NoFiniteEstimateError | None:
    """The error for a null direction of the parameters. Free abilities alone are left to the chains of wins."""
    moves = _moves(formula, direction, sizes)
    is_involved = moves > _NAMED_IN_NULL * moves.max()
    involved = [term for term in formula.terms if is_involved[formula.spans[term.name]].any()]
    others = [term for term in involved if term.name != ITEM]
    if not others:
        return None

    # Where only some of a term's coefficients are involved, they are the culprits. Otherwise the term itself is.
    names = np.array(formula.names(), dtype=object)
    in_part = [term for term in others if _is_involved_in_part(term, is_involved[formula.spans[term.name]])]
    spans = [formula.spans[term.name] for term in in_part]
    cells = [name for span in spans for name in names[span][is_involved[span]]]
    terms = [term.name for term in involved]
    if len(in_part) == len(others) and (len(others) == 1 or all(term.by_item for term in others)):
        cause = f"the data do not determine {listing(cells)}. An effect for an item or a level needs data at that level"
        if any(term.by_item for term in others):
            cause += ", and item:x needs x to vary within each item's data"
    elif len(terms) == 1:
        cause = f"the term {terms[0]!r} cancels, or some of its columns determine the others"
    else:
        cause = f"among the terms {listing(terms)}, one is determined by the others"
        if cells:
            cause += f" (see {listing(cells)})"
    if ITEM in terms and any(term.of_item_alone for term in others):
        cause += ". An item covariate cannot stand beside 'item', which gives each item a free ability already"
        cause += ". It can stand beside random(item)"

    remedy = dropping(formula, terms, cures)
    message = f"The estimate is not identified: {cause}. {remedy[:1].upper()}{remedy[1:]}."
    return NoFiniteEstimateError(message, {"terms": terms, "parameters": names[is_involved[: len(names)]].tolist()})


def _is_involved_in_part(term: Term, is_involved: Bools) -> bool:
    """Whether to name coefficients. In a term with one for each item, many items must be clear of the fault."""
    if term.by_item:
        is_item_involved = is_involved.reshape(len(term.titles), -1).any(axis=0)
        return _are_many(int(np.sum(~is_item_involved)), is_item_involved.size)
    return bool(is_involved.mean() <= 0.5)


def dropping(formula: Formula, suspects: Sequence[str], cures: Cure) -> str:
    """The advice to drop as few of the suspects as will do, in lower case. ``item`` is never dropped."""
    factors = {term.name: set(term.factors) for term in formula.terms}

    def can_drop(names: list[str]) -> bool:
        # An interaction that stayed would be coded afresh, and take over the columns of a term that it contains.
        return not any(factors[name] < factors[kept] for name in names for kept in factors if kept not in names)

    # An interaction goes with any term that it contains.
    suspected = [factors[name] for name in suspects if name != ITEM and name in factors]
    needed = [name for name in factors if any(suspect <= factors[name] for suspect in suspected)]
    if len(needed) > 1:
        enough_alone = [name for name in needed if can_drop([name]) and cures([name])]
        if enough_alone:
            return f"drop {' or '.join(map(repr, enough_alone))}"
        for name in needed.copy():
            fewer = [other for other in needed if other != name]
            if fewer and can_drop(fewer) and cures(fewer):
                needed = fewer

    dropped = " and ".join(map(repr, needed))
    has_item_left = bool(formula.random_terms) or any(ITEM in factors[name] for name in factors if name not in needed)
    takes_abilities = len(needed) == len(factors) or any(ITEM in factors[name] for name in needed)
    if takes_abilities and not has_item_left:
        return f"write 'item' in place of {dropped}"
    return f"drop {dropped}"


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
