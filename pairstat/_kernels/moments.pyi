from pairstat._typing import Floats, Ints

LANE_COUNT: int

def cross_moments(
    weights: Floats,
    on_logs: bool,
    onward: Floats,
    statistics: Floats,
    rows: Ints,
    slots: Ints,
    z: Floats,
    means: Floats,
) -> Floats: ...
def aligned(length: int) -> Floats: ...
