"""Threads for kernels that release the GIL.

Python's own threads are used, not OpenMP: they need nothing of the compiler, sleep when idle and survive a fork.
Callers cut their work into pieces that do not depend on the number of threads, so neither do the results.
"""

import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from pairstat._caching import cached_property

Piece = TypeVar("Piece")
Answer = TypeVar("Answer")

# About a third of a millisecond of arithmetic, below which waking a thread does not pay.
_LEAST_WORK = 500_000


def thread_count() -> int:
    """OMP_NUM_THREADS if it is set, and otherwise the cores that this process may use."""
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if asked.isdigit() and int(asked) > 0:
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def _pool(size: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(size, "pairstat")


def run_all(task: Callable[[Piece], Answer], pieces: Sequence[Piece], work: float) -> list[Answer]:
    """``task`` on every piece, in threads if ``work`` (a rough count of operations) repays them."""
    if work < _LEAST_WORK or len(pieces) < 2 or (size := thread_count()) < 2:
        return [task(piece) for piece in pieces]
    waiting, answers = deque(enumerate(pieces)), dict[int, Answer]()

    def take_pieces() -> None:
        try:
            while True:
                try:
                    index, piece = waiting.popleft()
                except IndexError:
                    return
                answers[index] = task(piece)
        finally:
            # After an error or Ctrl-C, no further piece starts.
            waiting.clear()

    # The caller works too, and waits only for helpers that have started. So a busy pool cannot block it.
    helpers = [_pool(size - 1).submit(take_pieces) for _ in range(min(size, len(pieces)) - 1)]
    take_pieces()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return [answers[index] for index in range(len(pieces))]


def spans(length: int, work: float, most: int = 8) -> list[slice]:
    """Cut ``range(length)`` into up to ``most`` even spans, each worth a thread."""
    count = 1
    while 2 * count <= min(most, length, work / _LEAST_WORK):
        count *= 2
    return [slice(length * index // count, length * (index + 1) // count) for index in range(count)]


class _SerialBlas:
    """Holds BLAS to one thread while any fit runs; its idle threads spin on the cores that the kernels need."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._limit: Any = None

    @cached_property
    def _libraries(self) -> Any:
        return ThreadpoolController().select(user_api="blas")

    @contextmanager
    def __call__(self, size: int = 0) -> Iterator[None]:
        """Matrices of a ``size`` that repays BLAS's own threads keep them."""
        if size >= 1_000:
            yield
            return
        with self._lock:
            if not self._users:
                self._limit = self._libraries.limit(limits=1)
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._limit.restore_original_limits()

    def after_fork(self) -> None:
        self._lock = threading.Lock()


serial_blas = _SerialBlas()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
    os.register_at_fork(after_in_child=serial_blas.after_fork)
