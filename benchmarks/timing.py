"""Clocks and memory."""

import time
import tracemalloc


def timed(call, budget=1.5):
    """The least time of the calls made in the budget, and the last answer. All but the slowest calls are repeated."""
    times = []
    while (
        not times
        or len(times) < (4 if times[0] < 2 else 2 if times[0] < 15 else 1)
        or (sum(times) < budget and len(times) < 200)
    ):
        start = time.perf_counter()
        answer = call()
        times.append(time.perf_counter() - start)
    return min(times), answer


def peak_mebibytes(call):
    """The most that Python and NumPy hold at once during the call, beyond what they held before."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def shown(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1e3 * seconds:.3g} ms"
