from pairstat._typing import Floats, Ints

def plackett_luce(
    abilities: Floats,
    entries: Ints,
    tied: Ints,
    offsets: Ints,
    weights: Floats,
    largest_tie: int,
    log_probability: Floats,
    score: Floats,
    diagonal: Floats,
    curvature: Floats | None,
) -> None: ...
