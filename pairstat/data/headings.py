"""What the heading of a column suggests that it holds.

A heading is only a hint: the readers use it to refuse a doubtful table, and never to choose a reading.
"""

import re

from pairstat._typing import Label

ORDINAL_WORDS = (
    *("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth"),
    *("eleventh", "twelfth", "thirteenth", "fourteenth", "fifteenth"),
    *("sixteenth", "seventeenth", "eighteenth", "nineteenth", "twentieth"),
)
_MEDALS = ("gold", "silver", "bronze")
_PLACES = {
    *ORDINAL_WORDS,
    *_MEDALS,
    *("winner", "runner", "loser", "won", "lost", "win", "lose"),
    *("best", "worst", "better", "worse", "most", "least", "top", "bottom", "middle", "mid", "next", "last"),
    *("choice", "chosen", "rejected", "preferred", "favourite", "favorite", "other", "rank", "place"),
    *("one", "two", "three", "four", "five", "high", "medium", "low"),
}
_IDENTIFIERS = {
    *("id", "index", "level", "row", "key", "no", "nr", "number", "code"),
    *("respondent", "response", "participant", "subject", "person", "user", "judge", "rater", "assessor"),
    *("voter", "ballot", "record", "cvr", "case", "race"),
}
_TOTALS = {"all", "total", "totals", "sum", "mean", "average", "grand"}
_BACKGROUND = {
    *("weight", "weights", "wt", "count", "counts", "n", "freq", "frequency", "votes", "voters"),
    *("age", "sex", "gender", "group", "region", "precinct", "ward", "date", "year", "timestamp", "name"),
}
# Words end at anything that is not a letter, and where "respondentId" turns to a capital.
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_UNNAMED = re.compile(r"Unnamed: \d+|__index_level_\d+__|")
_RANK = re.compile(r"rank|pos|plac|order|finish|time", re.IGNORECASE)


def words(heading: Label) -> list[str]:
    """The words of a heading, in lower case."""
    return [word.lower() for word in _WORD.findall(heading)] if isinstance(heading, str) else []


def is_unnamed(heading: Label) -> bool:
    """Whether the file had no heading here, as over a saved index."""
    return isinstance(heading, str) and _UNNAMED.fullmatch(heading) is not None


def is_identifier(heading: Label) -> bool:
    """Whether the column seems to number the rows: "id", "respondent_id", "Ballot No"."""
    found = words(heading)
    return bool(found) and (found[-1] == "id" or _IDENTIFIERS.issuperset(found))


def is_total(heading: Label) -> bool:
    """Whether the column seems to add up the others."""
    found = words(heading)
    return bool(found) and _TOTALS.issuperset(found)


def describes_the_row(heading: Label) -> bool:
    """Whether the column seems to be about the one who ranked, or to count the row."""
    found = words(heading)
    return is_identifier(heading) or (bool(found) and _BACKGROUND.issuperset(found))


def is_place(heading: Label) -> bool:
    """Whether the column seems to be one place of an ordering: "1st", "choice_2", "silver", or a bare number."""
    if not isinstance(heading, str):
        return True
    has_digit = any(character.isdigit() for character in heading)
    return (has_digit or not _PLACES.isdisjoint(words(heading))) and not is_unnamed(heading)


def place_number(heading: Label) -> int | None:
    """The place that a heading names, as "third", "bronze" and "Q7_3" name 3; or None."""
    for word in words(heading):
        for names in (ORDINAL_WORDS, _MEDALS):
            if word in names:
                return names.index(word) + 1
    digits = re.findall(r"[0-9]+", heading) if isinstance(heading, str) else []
    return int(digits[-1]) if digits else None


def speaks_of_places(text: Label) -> bool:
    """Whether the text has a word for a place in an order, such as "best" or "last"."""
    return not _PLACES.isdisjoint(words(text))


def is_rank(heading: str) -> bool:
    """Whether a column of long data is named as one of ranks: "rank", "position", "finish"."""
    return _RANK.search(heading) is not None
