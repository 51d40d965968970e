"""Small blocks of random effects that hold their strongest correlations, and block-diagonal matrices over them."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from pairstat._arrays import offsets_of, ranges
from pairstat._typing import Bools, Floats, Ints
from pairstat.data.graph import components
from pairstat.fitting.mixed.effects import Effects
from pairstat.formula.design import Design

# A block costs the cube of its size. This many effects cost about a millisecond.
_LARGEST_BLOCK = 200


def _small_groups(design: Design, is_linking: Bools) -> Ints:
    """Groups of the marked effects that share rows, directly or not; -1 for the unmarked and for large groups."""
    is_entry = (design.values != 0) & is_linking[design.columns]
    # Each row links all its marked effects to the first of them.
    first = np.take_along_axis(design.columns, is_entry.argmax(axis=1)[:, None], axis=1)
    group = components(design.size, np.broadcast_to(first, is_entry.shape)[is_entry], design.columns[is_entry], "weak")
    return np.where(is_linking & (np.bincount(group)[group] <= _LARGEST_BLOCK), group, -1)


def _partition(design: Design, effects: Effects) -> Ints:
    """Each effect's block.

    Effects that are nested in one judge or one pair form a block, which is then exact. Effects that are crossed are
    grouped by item, since ``random(item)`` and ``random(item):surface`` compete to explain the same games.
    """
    is_nested = np.zeros(design.size, dtype=bool)
    for at in range(len(effects.components)):
        is_nested |= _small_groups(design, effects.component_of == at) >= 0
    block = _small_groups(design, is_nested) if is_nested.any() else np.full(design.size, -1)

    item = np.concatenate([component.item for component in effects.components])
    by_item = (block < 0) & (item >= 0)
    by_item[by_item] = np.bincount(item[by_item])[item[by_item]] <= _LARGEST_BLOCK
    block = np.where(by_item, design.size + item, block)
    alone = block < 0
    block[alone] = block.max() + 1 + np.arange(alone.sum())
    return block


def flattened(stacks: list[Floats]) -> Floats:
    """Blocks of several sizes as one flat array."""
    return np.concatenate([stack.ravel() for stack in stacks])


@dataclass(frozen=True)
class Blocks:
    """A partition of the effects. A block-diagonal matrix is one flat array, with the smallest blocks first.

    Attributes
    ----------
    term : array
        Each effect's component.
    block, place : array
        Each effect's block, and its place within that.
    row_start : array
        Where each effect's row of its block starts in the flat array.
    pattern : sparse array
        The block-diagonal pattern, whose data are positions in the flat array.
    """

    term: Ints
    block: Ints
    place: Ints
    row_start: Ints
    sizes: Ints
    pattern: sparse.csr_array

    @classmethod
    def of(cls, design: Design, effects: Effects) -> "Blocks":
        """``design`` has the random effects alone."""
        _, block, sizes = np.unique(_partition(design, effects), return_inverse=True, return_counts=True)
        by_size = np.argsort(sizes, kind="stable")
        block = np.argsort(by_size)[block]
        sizes = sizes[by_size]
        members = np.argsort(block, kind="stable")
        first_member = offsets_of(sizes)[block]
        place = np.argsort(members) - first_member
        row_start = offsets_of(sizes**2)[block] + place * sizes[block]
        lengths = sizes[block]
        entries = ranges(row_start, lengths), members[ranges(first_member, lengths)], offsets_of(lengths)
        return cls(
            effects.component_of,
            block,
            place,
            row_start,
            sizes,
            sparse.csr_array(entries, shape=(design.size, design.size)),
        )

    @property
    def diagonal(self) -> Ints:
        """Where each effect's diagonal entry is in the flat array."""
        return self.row_start + self.place

    def stacks(self, flat: Floats) -> list[Floats]:
        """The blocks of each size, as one array of square matrices."""
        sizes, counts = np.unique(self.sizes, return_counts=True)
        parts = np.split(flat, np.cumsum(counts * sizes**2)[:-1])
        return [part.reshape(-1, size, size) for part, size in zip(parts, sizes, strict=True)]

    def matrix(self, stacks: list[Floats]) -> sparse.csr_array:
        """The inverse of `stacks`, as a sparse matrix."""
        pattern = self.pattern
        return sparse.csr_array(
            (flattened(stacks).take(pattern.data), pattern.indices, pattern.indptr), shape=pattern.shape
        )


@dataclass(frozen=True)
class SplitGram:
    """Where the entries of ZᵀWZ lie, which is the same for every W: inside the diagonal blocks, or outside them.

    Attributes
    ----------
    pattern : sparse array
    products : sparse array
        For each row z of Z, the entries of zzᵀ in ``pattern``.
    inside, places : array
        The entries of ``pattern`` that are inside the blocks, and their positions in the blocks' flat array.
    """

    design: Design
    blocks: Blocks
    pattern: sparse.csr_array
    products: sparse.csr_array
    inside: Ints
    places: Ints

    @classmethod
    def of(cls, design: Design, blocks: Blocks) -> "SplitGram":
        # Entries of one sign cannot cancel, and so be left out.
        loadings = abs(design.to_sparse())
        pattern = sparse.csr_array(loadings.T @ loadings)
        pattern.sort_indices()
        rows = np.repeat(np.arange(design.size), np.diff(pattern.indptr))
        inside = np.flatnonzero(blocks.block.take(rows) == blocks.block.take(pattern.indices))
        places = blocks.row_start[rows[inside]] + blocks.place[pattern.indices[inside]]
        return cls(design, blocks, pattern, design.outer_products(pattern), inside, places)

    @property
    def is_block_diagonal(self) -> bool:
        return len(self.inside) == len(self.pattern.data)

    def parts(self, weights: Floats) -> tuple[Floats, sparse.csr_array]:
        """The diagonal blocks of Zᵀ diag(weights) Z, flat; and the rest of it."""
        rest = sparse.csr_array(
            (weights @ self.products, self.pattern.indices, self.pattern.indptr), self.pattern.shape
        )
        flat = np.zeros(self.blocks.pattern.nnz)
        flat[self.places] = rest.data[self.inside]
        rest.data[self.inside] = 0
        return flat, rest
