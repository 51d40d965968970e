from pairstat._typing import Floats, Ints

def shared_table(
    weights: Floats, members: Ints, masks: Ints, counts: Floats, log_z: Floats, before: Floats, with_pairs: bool
) -> bool: ...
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
