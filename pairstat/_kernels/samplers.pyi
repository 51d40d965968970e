from pairstat._typing import Floats, Ints

def draw_mallows(concentration: float, orders: Ints, offsets: Ints, streams: Ints) -> None: ...
def sweep(
    theta: Floats,
    odds: Floats,
    members: Ints,
    orders: Ints,
    offsets: Ints,
    streams: Ints,
    weights: Floats,
    before: Floats | None,
) -> None: ...
