"""The count tables and the summary of rankings, against loops over the orderings."""

import itertools

import numpy as np
import pytest
import simulate
from numpy.testing import assert_allclose

import pairstat as ps

SIZE = 4


@pytest.mark.parametrize("kind", simulate.KINDS)
@pytest.mark.parametrize("seed", range(8))
def test_the_tables_count_what_the_orderings_show(kind, seed):
    rng = np.random.default_rng(seed)
    orderings, unranked = simulate.orderings(kind, SIZE, 9, rng)
    weights = rng.integers(1, 4, 9)
    before = np.zeros((SIZE, SIZE))
    at_rank = np.zeros((SIZE, SIZE))
    rank_sums = np.zeros(SIZE)
    offered = np.zeros(SIZE)
    lengths = np.zeros(SIZE + 1)
    for ordering, weight in zip(orderings, weights, strict=True):
        blocks = [block if isinstance(block, set) else {block} for block in ordering]
        listed = set().union(*blocks)
        lengths[len(listed)] += weight
        if unranked == "below":
            blocks.append(set(range(SIZE)) - listed)
        start = 0
        for block in blocks:
            for item in block:
                at_rank[item, start : start + len(block)] += weight / len(block) if item in listed else 0
                rank_sums[item] += weight * (start + (len(block) + 1) / 2)
                offered[item] += weight
            start += len(block)
        for higher, lower in itertools.combinations(blocks, 2):
            before[np.ix_(list(higher), list(lower))] += weight

    rankings = ps.Rankings.from_orderings(orderings, weights=weights, items=range(SIZE), unranked=unranked)
    assert len(rankings) == 9
    assert_allclose(rankings.pair_counts(), before)
    assert_allclose(rankings.rank_counts(), at_rank)
    header, by_item, by_length = rankings.summary().tables
    assert_allclose(by_item["first choices"].sort_index(), at_rank[:, 0])
    assert_allclose(by_item["mean rank"].sort_index(), rank_sums / offered)
    assert by_length["rankings"].to_dict() == {length: count for length, count in enumerate(lengths) if count}
    winners = [str(item) for item in range(SIZE) if (before > before.T)[item].sum() == SIZE - 1]
    assert header.loc["Condorcet winner", "value"] == (winners[0] if winners else "none")


def test_the_condorcet_winner_need_not_have_the_best_mean_rank():
    header, by_item, _ = ps.Rankings.from_orderings([list("abc"), list("bca")], weights=[3, 2]).summary().tables
    assert by_item.index[0] == "b"
    assert header.loc["Condorcet winner", "value"] == "a"


def test_short_rankings_can_be_described_before_their_meaning_is_known():
    rankings = ps.Rankings.from_orderings([list("abc"), list("ba")])
    assert "unranked=" in " ".join(rankings.summary().notes)
    with pytest.raises(ValueError, match="unranked="):
        rankings.pair_counts()
