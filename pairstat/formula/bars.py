"""R's notation for random effects, ``(1 | judge)``, which Python would evaluate as a bitwise or."""

import re

_TEXT = re.compile(r"'[^']*'|\"[^\"]*\"")
# A bracket that opens a call or a subscript, any other bracket, or a bar with the name that follows it.
_TOKEN = re.compile(r"(?P<call>(?<=[\w)\]])\s*[(\[])|(?P<open>[(\[])|(?P<close>[)\]])|\|+\s*(?P<group>\w*)")


def refuse_bars(formula: str) -> None:
    """Raise if the right-hand side has a bar outside every call. Inside one, as in ``I(a | b)``, it is Python's."""
    right = _TEXT.sub("''", formula).split("~", 1)[-1]
    are_calls: list[bool] = []
    for token in _TOKEN.finditer(right):
        if token.lastgroup in ("call", "open"):
            are_calls.append(token.lastgroup == "call")
        elif token.lastgroup == "close":
            are_calls = are_calls[:-1]
        elif not any(are_calls):
            group = "judge" if token["group"] in ("", "item") else token["group"]
            raise ValueError(
                f"The formula {formula!r} has R's notation for a random effect. Write random(item) for a deviation of "
                f"each item, which is R's (1 | item) and BradleyTerry2's (1 | ..); random(item):{group} for one of "
                f"each item at each {group}, with C({group}) if its labels are numbers; random({group}):first, with "
                f"sided={{'first': (1, 0)}}, for each {group}'s leaning towards the first side; or random({group}):x "
                "for a random slope. For Python's or, write I(a | b)."
            )
