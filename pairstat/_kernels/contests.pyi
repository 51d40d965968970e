from pairstat._typing import Floats, Ints

def two_outcomes(
    link: int,
    expected: bool,
    eta: Floats,
    counts: Floats,
    out: Floats,
    start: int,
    stop: int,
    each: Floats | None = None,
) -> float: ...
def davidson(
    tie: float, eta: Floats, counts: Floats, out: Floats, start: int, stop: int, each: Floats | None = None
) -> float: ...
def rao_kupper(
    link: int, tie: float, eta: Floats, counts: Floats, out: Floats, start: int, stop: int, each: Floats | None = None
) -> float: ...
def tally(row_of_cell: Ints, share: Floats, weights: Floats, counts: Floats) -> None: ...
