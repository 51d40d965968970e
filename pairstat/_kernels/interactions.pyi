from pairstat._typing import Floats, Ints

def products(first: Ints, second: Ints, left: Floats, right: Floats, out: Floats) -> None: ...
def gather(first: Ints, second: Ints, values: Floats, mirror: float, rows: Floats) -> Floats: ...
def descend(
    order: Ints,
    first: Ints,
    second: Ints,
    columns: Ints,
    values: Floats,
    counts: Floats,
    n_linear: int,
    dim: int,
    anchor: Floats,
    gradient_shares: Floats,
    precision_shares: Floats,
    step_sizes: Floats,
    x: Floats,
) -> None: ...
