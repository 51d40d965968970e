from pairstat._typing import Floats, Ints

class Table:
    def __init__(self, weights: Floats, members: Ints, split: int) -> None: ...
    def forward(self, block: int) -> None: ...
    def read(self, masks: Ints, log_z: Floats) -> bool: ...
    def backward(self, block: int, masks: Ints, counts: Floats) -> Floats: ...

def own_tables(
    weights: Floats,
    members: Ints,
    offsets: Ints,
    counts: Floats,
    largest: int,
    log_z: Floats,
    before: Floats,
    with_pairs: bool,
) -> Ints: ...
