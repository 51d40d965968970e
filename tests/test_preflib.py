"""PrefLib files."""

import io

import pandas as pd
import pytest
import simulate
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import pairstat as ps

NAMES = ["Ó Briain, Seán", "ratio 1:2", "<b>", "东京", "# 5"]


def written(orderings, counts, older, gap=""):
    def entry(part):
        if isinstance(part, set) and len(part) > 1:
            return "{" + f",{gap}".join(str(item + 1) for item in part) + "}"
        return str((min(part) if isinstance(part, set) else part) + 1)

    orders = [f",{gap}".join(map(entry, ordering)) for ordering in orderings]
    if older:
        lines = ["5", *(f"{number},{name}" for number, name in enumerate(NAMES, 1))]
        lines.append(f"{sum(counts)},{sum(counts)},{len(counts)}")
    else:
        lines = [
            "# NUMBER ALTERNATIVES: 5",
            f"# NUMBER VOTERS: {sum(counts)}",
            f"# NUMBER UNIQUE ORDERS: {len(counts)}",
        ]
        lines += [f"# ALTERNATIVE NAME {number}: {name}" for number, name in enumerate(NAMES, 1)]
    return lines + [f"{count}{',' if older else ':'}{gap}{order}" for count, order in zip(counts, orders, strict=True)]


@given(
    st.sampled_from(simulate.KINDS),
    st.lists(st.integers(1, 10**6), min_size=1, max_size=8),
    st.booleans(),
    st.sampled_from(["", " ", "\t "]),
    st.sampled_from(["\n", "\r\n", " \n\n"]),
    st.sampled_from(["", "\ufeff"]),
)
def test_round_trip(kind, counts, older, gap, line_end, mark):
    expected, orderings, unranked = simulate.rankings(kind, 5, len(counts), counts[0])
    text = mark + line_end.join(written(orderings, counts, older, gap)) + line_end
    for file in (io.StringIO(text), io.BytesIO(text.encode())):
        found = ps.read_preflib(file, unranked=unranked)
        assert (found.items.tolist(), found.weights.tolist(), found.unranked) == (NAMES, counts, unranked)
        assert_array_equal(found.to_ranks(), expected.to_ranks())


@given(st.booleans(), st.integers(0, 400), st.sampled_from(["", "{", "}", ",", "9", "-", "\n", "x", ":"]))
def test_damage_is_read_or_refused_in_words(older, place, text):
    whole = "\n".join(written([[0, {1, 2}, 3], [4, 0]], [12, 3], older))
    place %= len(whole)
    try:
        assert ps.read_preflib(io.StringIO(whole[:place] + text + whole[place + 1 :])).nobs > 0
    except ValueError as error:
        assert any(word in str(error).lower() for word in ("line", "file"))


@pytest.mark.parametrize("older", [False, True])
def test_orders_may_end_in_commas(older):
    lines = written([[0, {1, 2}], [{4, 0}, 3]], [12, 3], older)
    padded = [line if line.startswith("#") else line + ", ," for line in lines]
    found, expected = (ps.read_preflib(io.StringIO("\n".join(each))) for each in (padded, lines))
    pd.testing.assert_frame_equal(found.to_ranks(), expected.to_ranks())


def test_categories_are_ties():
    header = "# DATA TYPE: cat\n# NUMBER ALTERNATIVES: 4\n# NUMBER UNIQUE PREFERENCES: 3\n# CATEGORY NAME 1: Yes\n"
    text = header + "5: {1,3}, 2, 4\n2: {}, 4, {1,2,3}\n1: 2, {}, {1,3}\n"
    found = ps.read_preflib(io.StringIO(text), unranked="absent")
    assert found.to_ranks().fillna(0).to_numpy().tolist() == [[1, 3, 1, 4], [2, 2, 2, 1], [2, 1, 2, 0]]
    assert found.weights.tolist() == [5, 2, 1]
    with pytest.raises(ValueError, match="truncated"):
        ps.read_preflib(io.StringIO(text.rpartition("1: 2")[0]))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named_and_not_guessed(tmp_path, encoding):
    file = tmp_path / "votes.soc"
    file.write_text("# ALTERNATIVE NAME 1: Tea\n# ALTERNATIVE NAME 2: Crème\n4: 2,1\n", encoding=encoding)
    with pytest.raises(ValueError, match=f"encoding='{encoding}'"):
        ps.read_preflib(file)
    assert ps.read_preflib(file, encoding=encoding).items.tolist() == ["Tea", "Crème"]


def test_a_path(tmp_path):
    (file := tmp_path / "votes.toi").write_text("\n".join(written([[4, {0, 1}]], [3], False)), encoding="utf-8-sig")
    for path in (file, str(file)):
        assert ps.read_preflib(path).to_ranks().fillna(0).to_numpy().tolist() == [[2, 2, 0, 0, 1]]


@pytest.mark.parametrize("older", [False, True])
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text.rpartition("\n")[0], "declares 2 orders.*truncated"),
        (lambda text: text[:-3], r"Line \d+ is not"),
        (lambda text: text.replace("12", "13"), "declares 15 voters"),
        (lambda text: text + ",7", r"Line \d+ lists item 7"),
        (lambda text: text + ",5", r"twice on line \d+"),
    ],
)
def test_errors_name_the_line(older, damage, message):
    with pytest.raises(ValueError, match=message):
        ps.read_preflib(io.StringIO(damage("\n".join(written([[0, 1], [4, {0, 2}]], [12, 3], older)))))


@pytest.mark.parametrize("name", ["apa_2009.soi", "courses.toi", "skating.toc", "tshirt.soc"])
def test_both_formats_hold_the_same_real_data(shared, name):
    def tally(folder):
        rankings = ps.read_preflib(shared / "data" / folder / name)
        return pd.Series(rankings.weights).groupby(list(rankings.to_ranks().fillna(0).to_numpy().T)).sum()

    pd.testing.assert_series_equal(tally("rankings"), tally("preflib_legacy"))
