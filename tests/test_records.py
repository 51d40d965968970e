"""The containers as frozen records."""

import dataclasses
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import pairstat as ps

GAMES = pd.DataFrame({"a": list("ppqr"), "b": list("qrrp"), "y": [1, 0.5, 0, 1], "n": [2, 1, 1, 3]})


def contests(frame=GAMES):
    return ps.Comparisons.from_frame(frame, pair=("a", "b"), outcome="y", weights="n")


def ballots():
    return ps.Rankings.from_orderings([list("abc"), list("cab")], weights=[2, 1])


@pytest.mark.parametrize("container", [ps.Comparisons, ps.Rankings])
def test_a_table_is_sent_to_the_readers(container):
    with pytest.raises(TypeError, match="from_"):
        container(GAMES)


@pytest.mark.parametrize("build", [contests, ballots])
def test_the_weights_cannot_be_changed(build):
    data = build()
    own = np.ones(len(data.weights))
    for copy in (data, data.reweighted(own), pickle.loads(pickle.dumps(data))):
        with pytest.raises(ValueError, match="read-only"):
            copy.weights[0] = 9
        with pytest.raises(dataclasses.FrozenInstanceError):
            copy.weights = own
    assert own.flags.writeable


def test_a_pickle_carries_no_cache():
    data = ballots()
    before = pickle.dumps(data)
    assert data.distinct[0].nobs == data.nobs
    assert len(pickle.dumps(data)) == len(before)


def test_swapping_the_sides_keeps_the_contests():
    data = contests()
    assert data.totals() == (5, 1, 1)
    assert data.swapped().totals()._asdict() == {"wins": 1, "ties": 1, "losses": 5}
    assert data.swapped().same_as(data)
    assert data.swapped().pair == ("b", "a")


@pytest.mark.parametrize(
    "dtype", [object, "string[pyarrow]", "category", pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))]
)
def test_keeping_leaves_nothing_else_of_the_frame(dtype):
    whole = pd.concat([GAMES, GAMES[:1]]).assign(judge=[*"xyxy", "secret judge"], secret="secret value")
    whole = whole.astype({"judge": dtype})
    whole.index = pd.MultiIndex.from_arrays([[*"jklm", "secret row"], range(5)])
    whole.attrs["note"] = "secret note"
    data = contests(whole[:4])
    kept = data.keeping(["judge", "no such column"])
    assert kept.source.columns.tolist() == ["a", "b", "judge"]
    assert kept.source.index.equals(data.source.index)
    assert_array_equal(kept.group_codes("judge"), [0, 1, 0, 1])
    assert b"secret" not in pickle.dumps(kept)


def test_swapped_contests_read_further_frames_from_their_own_side():
    plain, swapped = (ps.BradleyTerry(data).fit(ridge=1) for data in (contests(), contests().swapped()))
    assert swapped.evaluate(GAMES)["log_loss"] == pytest.approx(plain.evaluate(GAMES)["log_loss"])
