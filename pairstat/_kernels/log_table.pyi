from pairstat._typing import Floats, Ints

def fill(low: Floats, high: Floats, table: Floats, best_only: bool, start: int, stop: int) -> None: ...
def drain(
    low: Floats,
    high: Floats,
    table: Floats,
    flow: Floats,
    low_mass: Floats,
    high_mass: Floats,
    places: Floats,
    start: int,
    stop: int,
) -> None: ...
def walk(low: Floats, high: Floats, table: Floats, uniforms: Floats, best_only: bool, orders: Ints) -> None: ...
