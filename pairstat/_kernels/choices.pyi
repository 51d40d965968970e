from pairstat._typing import Floats, Ints

def split_worths(abilities: Floats, worths: Floats) -> None: ...
def evaluate(
    entries: Ints,
    tied: Ints,
    offsets: Ints,
    largest_tie: int,
    worths: Floats,
    weights: Floats,
    chosen: Floats,
    passed: Floats,
    tie_log_odds: Floats,
    tie_scores: Floats,
    log_probabilities: Floats,
    entry_scores: Floats,
    score: Floats,
) -> None: ...
def weigh_edges(
    tied: Ints,
    offsets: Ints,
    largest_tie: int,
    weights: Floats,
    chosen: Floats,
    passed: Floats,
    tie_log_odds: Floats,
    tie_scores: Floats,
    onward: Floats,
    to_rest: Floats,
    within: Floats,
) -> None: ...
def add_products(
    entries: Ints,
    tied: Ints,
    offsets: Ints,
    chosen: Floats,
    passed: Floats,
    onward: Floats,
    to_rest: Floats,
    within: Floats,
    vector: Floats,
    out: Floats,
) -> None: ...
def add_edges(
    entries: Ints,
    tied: Ints,
    offsets: Ints,
    chosen: Floats,
    passed: Floats,
    onward: Floats,
    to_rest: Floats,
    within: Floats,
    edges: Floats,
) -> None: ...
def list_near_edges(
    entries: Ints,
    tied: Ints,
    offsets: Ints,
    chosen: Floats,
    passed: Floats,
    onward: Floats,
    to_rest: Floats,
    within: Floats,
    reach: int,
    earlier: Ints,
    later: Ints,
    edge_weights: Floats,
) -> None: ...
