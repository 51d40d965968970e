"""Working coordinates, in which covariates such as raw years and their squares are no longer nearly collinear.

The fit is the same in any coordinates, but XᵀWX squares the condition of X, and rounding would then pass for a lack of
identification. The solvers scale each column for themselves; this takes out what the columns have in common.
"""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from pairstat._typing import Floats
from pairstat.formula.design import Block, Design
from pairstat.formula.formula import Formula
from pairstat.formula.parsing import ITEM

# So many rows are enough to see how columns are related.
_SAMPLED_ROWS = 4_096
# Columns are left as they are while the least eigenvalue of their correlations is above this.
_WELL_CONDITIONED = 1e-2
# What is left of a column is rounding if it is this small beside the terms that were summed to make it.
_ROUNDING = 1e-13
# A slot for each level costs time in every step, so it is worth it only below this least eigenvalue of the
# correlations, for no more than so many columns, and so many values in all.
_WORTH_A_SLOT_A_LEVEL = 1e-3
_MOST_LEVELS = 200
_MOST_VALUES = 50_000_000


@dataclass(frozen=True)
class Coordinates:
    """Parameters β = ``basis @ x`` and working coordinates x = ``inverse @ β``. Both are None if x is β.

    The coefficients of ``item`` are the same in both, so a ridge on them is too.
    """

    basis: sparse.csr_array | None = None
    inverse: sparse.csr_array | None = None

    def params(self, x: Floats) -> Floats:
        return _apply(self.basis, x)

    def working(self, params: Floats) -> Floats:
        return _apply(self.inverse, params)

    def score_of_params(self, score: Floats) -> Floats:
        """From derivatives in x, along the first axis, to derivatives in β."""
        return score if self.inverse is None else _apply(self.inverse.T, score)

    def information_of_params(self, information: Floats) -> Floats:
        """From second derivatives in x to those in β."""
        return self.score_of_params(self.score_of_params(information).T)

    def padded_basis(self, size: int) -> sparse.csr_array | None:
        """The basis of ``size`` parameters, of which the coefficients come first."""
        if self.basis is None:
            return None
        return sparse.block_diag([self.basis, sparse.eye_array(size - self.basis.shape[0])], format="csr")


def _apply(matrix: sparse.sparray | None, vector: Floats) -> Floats:
    """Transform the leading entries. Those that follow are the model's other parameters."""
    if matrix is None:
        return vector
    size = matrix.shape[0]
    return np.concatenate([matrix @ vector[:size], vector[size:]])


def typical_size(values: Floats) -> float:
    """The size of the values other than zero, which one far-out value does not affect; 1 if there are none."""
    sizes = np.abs(values[values != 0])
    if not len(sizes):
        return 1.0
    middle = (len(sizes) - 1) // 2
    return float(np.partition(sizes, middle)[middle])


def conditioned(formula: Formula, design: Design) -> tuple[Design, Coordinates]:
    """The design in working coordinates. It gives the same η, or for rankings the same but for a constant."""
    if formula.is_plain:
        return design, Coordinates()
    every_block = formula.blocks
    for by_item in (False, True):
        design, every_block = _with_a_slot_a_level(formula, design, every_block, by_item)
    values = design.values if formula.n_sides == 2 else _from_central_item(design.values, every_block)

    by_index = defaultdict(list)
    # Each column loses its part along the earlier ones, which changes their coefficients alone. So `item` goes last.
    for block in sorted(every_block, key=lambda block: block.term == ITEM):
        by_index[block.index].append(block)

    basis = None
    inverse = None
    for blocks in by_index.values():
        transform = _orthogonalizing(values, blocks)
        if transform is None:
            continue
        values = _transformed(values, blocks, transform)
        if basis is None or inverse is None:
            basis = inverse = sparse.eye_array(design.size, format="csr")
        basis = basis + _spread(transform, blocks, design.size)
        inverse = inverse + _spread(np.linalg.inv(transform), blocks, design.size)
    if values is design.values:
        return design, Coordinates()
    return Design(design.columns, values, design.size), Coordinates(basis, inverse)


def _from_central_item(values: Floats, blocks: list[Block]) -> Floats:
    """Item covariates less those of one typical item, which changes no ranking's probability.

    That item's row is then zero, so columns that sum to nearly a constant come to sum to nearly zero.
    """
    slots = [block.slots[0] for block in blocks if len(block.columns) == 1]
    if not slots:
        return values
    deviations = np.abs(values[:, slots] - np.median(values[:, slots], axis=0))
    sizes = [typical_size(column) for column in deviations.T]
    central = np.argmin((deviations / sizes).max(axis=1))
    values = values.copy()
    values[:, slots] -= values[central, slots]
    return values


def _with_a_slot_a_level(
    formula: Formula, design: Design, blocks: list[Block], by_item: bool
) -> tuple[Design, list[Block]]:
    """Give one index to all the blocks with ``item``, or to all those without, if they are nearly collinear.

    Only blocks of one index can be combined. In ``home:C(league) + home:year``, the year is nearly a multiple of the
    leagues' sum, and can lose that part once each league is a block.
    """
    terms = {term.name for term in formula.terms if term.by_item == by_item}
    chosen = [block for block in blocks if block.term in terms]
    width = len(formula.items) if by_item else 1
    n_levels = sum(len(block.columns) for block in chosen) // width
    is_affordable = n_levels <= _MOST_LEVELS and n_levels * len(design) <= _MOST_VALUES
    if len({block.index for block in chosen}) < 2 or not is_affordable:
        return design, blocks
    sample = design[:: len(design) // _SAMPLED_ROWS + 1]
    if np.isin(sample.values[:, [slot for block in chosen for slot in block.slots]], (-1, 0, 1)).all():
        # Indicators are either collinear, or far from it.
        return design, blocks
    sample, levels = _split_by_level(sample, chosen, width)
    values = sample.values if formula.n_sides == 2 else _from_central_item(sample.values, levels)
    columns = _stacked(values, levels)
    if _is_well_conditioned(columns[:, columns.any(axis=0)], _WORTH_A_SLOT_A_LEVEL):
        return design, blocks

    split, levels = _split_by_level(design, chosen, width)
    # The other slots follow, in their old order.
    replaced = [slot for block in chosen for slot in block.slots]
    kept = np.delete(np.arange(design.values.shape[1]), replaced)
    moved_to = {slot: split.values.shape[1] + at for at, slot in enumerate(kept.tolist())}
    others = [
        replace(block, slots=tuple(moved_to[slot] for slot in block.slots))
        for block in blocks
        if block.term not in terms
    ]
    all_columns = np.hstack([split.columns, design.columns[:, kept]])
    return Design(all_columns, np.hstack([split.values, design.values[:, kept]]), design.size), levels + others


def _split_by_level(design: Design, blocks: list[Block], width: int) -> tuple[Design, list[Block]]:
    """Those blocks alone, cut into runs of ``width`` coefficients: one a level, or for each level one an item."""
    columns = []
    values = []
    levels: list[Block] = []
    for block in blocks:
        own_columns = design.columns[:, block.slots]
        for run in block.columns.reshape(-1, width):
            at_level = design.values[:, block.slots] * ((run[0] <= own_columns) & (own_columns <= run[-1]))
            if width == 1:
                # The two sides share the coefficient.
                at_level = at_level.sum(axis=1, keepdims=True)
            n_slots = at_level.shape[1]
            first_slot = n_slots * len(levels)
            values.append(at_level)
            columns.append(run[0] + (own_columns[:, :n_slots] - run[0]) % width)
            levels.append(Block(block.term, run, tuple(range(first_slot, first_slot + n_slots)), index=width))
    return Design(np.hstack(columns), np.hstack(values), design.size), levels


def _stacked(values: Floats, blocks: list[Block]) -> Floats:
    """One column a block, with the two sides' slots one below the other."""
    return values[:, [block.slots for block in blocks]].transpose(0, 2, 1).reshape(-1, len(blocks))


def _is_well_conditioned(columns: Floats, least: float = _WELL_CONDITIONED) -> bool:
    gram = columns.T @ columns
    lengths = np.sqrt(gram.diagonal())
    return bool(lengths.all() and np.linalg.eigvalsh(gram / np.outer(lengths, lengths))[0] > least)


def _orthogonalizing(values: Floats, blocks: list[Block]) -> Floats | None:
    """The unit upper triangular T for which the blocks' columns times T are orthogonal; None if there is no need."""
    if len(blocks) < 2:
        return None
    columns = _stacked(values[:: len(values) // _SAMPLED_ROWS + 1], blocks)
    if _is_well_conditioned(columns):
        return None
    # No row may outweigh the others, lest one far-out value should set the transform for all.
    sizes = np.array([typical_size(column) for column in columns.T])
    columns = columns / np.maximum(np.abs(columns / sizes).max(axis=1, keepdims=True), 1)
    if _is_well_conditioned(columns):
        return None

    # Gram-Schmidt. A second pass removes what rounding left of the first.
    transform = np.eye(len(blocks))
    magnitudes = np.abs(columns)
    squares = np.full(len(blocks), np.inf)
    for k in range(len(blocks)):
        for _ in range(2):
            along = columns[:, k] @ columns[:, :k] / squares[:k]
            columns[:, k] -= columns[:, :k] @ along
            transform[:, k] -= transform[:, :k] @ along
        if np.linalg.norm(columns[:, k]) > _ROUNDING * np.linalg.norm(magnitudes @ np.abs(transform[:, k])):
            squares[k] = columns[:, k] @ columns[:, k]
    return transform


def _transformed(values: Floats, blocks: list[Block], transform: Floats) -> Floats:
    columns = _stacked(values, blocks)
    combined = columns @ transform
    # A column that the others determine becomes exactly zero, and so is found not to be identified.
    summed = np.linalg.norm(np.abs(columns) @ np.abs(transform), axis=0)
    combined[:, np.linalg.norm(combined, axis=0) <= _ROUNDING * summed] = 0
    values = values.copy()
    values[:, [block.slots for block in blocks]] = combined.reshape(len(values), -1, len(blocks)).transpose(0, 2, 1)
    return values


def _spread(transform: Floats, blocks: list[Block], size: int) -> sparse.csr_array:
    """The part of a triangular transform above its diagonal, for each value of the blocks' index."""
    columns = np.array([block.columns for block in blocks])
    above, right = np.triu_indices(len(blocks), 1)
    entries = transform[above, right].repeat(columns.shape[1])
    return sparse.csr_array((entries, (columns[above].ravel(), columns[right].ravel())), shape=(size, size))
