from pairstat._typing import Floats, Ints

def shrink_with_shifts(
    first: Ints,
    second: Ints,
    start: Floats,
    gradient: Floats,
    curvature: Floats,
    thresholds: Floats,
    size: int,
    shift_curvature: float,
    ridge: float,
) -> Floats: ...
def shrink_to_zero_sums(targets: Floats, curvature: Floats, thresholds: Floats, offsets: Ints) -> Floats: ...
