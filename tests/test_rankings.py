"""Rankings as people really have them."""

import numpy as np
import pandas as pd
import pytest
import simulate
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import pairstat as ps

NAN = np.nan


@given(st.sampled_from(simulate.KINDS), st.integers(0, 10**6))
def test_every_way_in_gives_the_same_rankings(kind, seed):
    rankings, orderings, unranked = simulate.rankings(kind, 5, 30, seed)
    expected = np.full((30, 5), NAN)
    for row, ordering in zip(expected, orderings, strict=True):
        for entry in ordering:
            row[list(entry) if isinstance(entry, set) else entry] = np.isfinite(row).sum() + 1
    assert_array_equal(rankings.to_ranks(), expected)
    scores = pd.DataFrame(100 - 3 * expected)
    long = scores.reset_index().melt("index").sample(frac=1, random_state=seed)
    if unranked == "absent":
        long = long.dropna()
    for other in (
        ps.Rankings.from_ranks(scores, ascending=False, unranked=unranked),
        ps.Rankings.from_long(long, item="variable", rank="value", ranking="index", ascending=False, unranked=unranked),
    ):
        assert_array_equal(other.to_ranks(), expected)


@given(st.sampled_from(simulate.KINDS), st.sampled_from([ps.PlackettLuce, ps.ContinuumBS]), st.integers(0, 10**6))
def test_weights_are_repeated_rows(kind, model, seed):
    _, orderings, unranked = simulate.rankings(kind, 4, 40, seed)
    weights = np.random.default_rng(seed).integers(0, 4, 40)
    repeated = [ordering for ordering, count in zip(orderings, weights, strict=True) for _ in range(count)][::-1]
    one, other = (
        model(ps.Rankings.from_orderings(rows, weights=counts, items=range(4), unranked=unranked)).fit(ridge=0.5)
        for rows, counts in ((orderings, weights), (repeated, None))
    )
    assert_allclose(one.params, other.params, atol=1e-5)
    assert_allclose(*ps.compare({"one": one, "other": other}).to_numpy(), atol=1e-4)


def test_labels_are_cleaned():
    rankings = ps.Rankings.from_orderings(pd.DataFrame([["é", " b", None], ["b ", "e\u0301", ""]]))
    assert_array_equal(rankings.to_ranks()[["é", "b"]], [[1, 2], [2, 1]])


def test_conversions():
    rankings = ps.Rankings.from_orderings([["a", {"b", "c"}], ["c"], list("bca")], weights=[1, 2, 4], unranked="below")
    assert (rankings.nobs, rankings.drop_incomplete().nobs) == (7, 4)
    rates = ps.NaiveWinRate(rankings.to_comparisons()).fit().params
    assert_allclose(rates, [(1 + 1) / (5 + 2), (1 + 1) / (7 + 2), (4 + 1) / (6 + 2)])
    kept = ps.Rankings.from_orderings([list("abc"), list("acb")]).largest_component()
    assert_array_equal(kept.to_ranks()[["b", "c"]], [[1, 2], [2, 1]])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: ps.Rankings.from_orderings([list("ab"), list("aba")]), "'a' appears twice in ranking 1"),
        (lambda: ps.Rankings.from_orderings([]), "no rankings"),
        (lambda: ps.Rankings.from_orderings([["a"]]), "at least two items"),
        (lambda: ps.Rankings.from_orderings([list("ab")], weights=[-1]), "negative"),
        (lambda: ps.Rankings.from_ranks(pd.DataFrame({"1st": ["a"], "2nd": ["b"]})), "from_orderings"),
        (lambda: ps.Rankings.from_ranks([[3, 2, NAN], [2, NAN, NAN], [3, NAN, NAN], [1, 2, 3]]), "from_orderings"),
        (lambda: ps.Rankings.from_ranks(pd.DataFrame({"a": ["1,5"], "b": ["1,5"]})), "'a'.*decimal comma"),
        (lambda: ps.PlackettLuce(ps.Rankings.from_orderings([list("abc"), list("ba")])), "'below'.*'absent'"),
        (lambda: ps.ContinuumBS(ps.Rankings.from_orderings([list("abc"), list("ba")])), "'below'.*'absent'"),
    ],
)
def test_errors_name_their_cause(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_a_string_is_not_an_ordering():
    with pytest.raises(TypeError, match="list of labels"):
        ps.Rankings.from_orderings(["abc"])


def test_weights_follow_their_rows_after_a_sort():
    frame = pd.DataFrame({"order": [[1, 2], [2, 1], [1, 2]], "n": [5, 100, 1]}).sort_values("n")
    for rankings in (
        ps.Rankings.from_orderings(frame["order"], weights=frame["n"]),
        ps.Rankings.from_orderings(frame["order"], weights=frame["n"][::-1]),
        ps.Rankings.from_orderings(frame["order"].tolist(), weights=frame["n"]),
        ps.Rankings.from_ranks(frame["order"].tolist(), weights=frame["n"]),
    ):
        assert rankings.weights.tolist() == [1, 5, 100]
    with pytest.raises(TypeError, match="weights="):
        ps.Rankings.from_orderings({(1, 2): 70, (2, 1): 30})


def test_each_weighted_ranking_is_that_many_clusters():
    orderings, weights = [list("abc"), list("cba"), list("bac")], [5, 2, 3]
    weighted = ps.Rankings.from_orderings(orderings, weights=weights)
    repeated = ps.Rankings.from_orderings(np.repeat(orderings, weights, axis=0))
    assert_allclose(
        *(
            ps.BradleyTerry(data.to_comparisons()).fit(cov_type="cluster", groups="ranking").bse
            for data in (weighted, repeated)
        )
    )


def test_held_out_rankings_of_fewer_items_must_say_why():
    result = ps.PlackettLuce(simulate.rankings("top-k", 4, 50, 0)[0]).fit()
    with pytest.raises(ValueError, match="unranked="):
        result.evaluate(ps.Rankings.from_orderings([[0, 1], [1, 0]]))
