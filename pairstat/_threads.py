"""Threads for kernels that release the GIL, and the limit on BLAS's own threads during a fit.

Python's own threads are used, not OpenMP: they need nothing of the compiler, sleep when idle and survive a fork.
Callers cut their work into pieces that do not depend on the number of threads, so neither do the results.
"""

import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TypeVar

from threadpoolctl import LibController, ThreadpoolController

Piece = TypeVar("Piece")
Answer = TypeVar("Answer")

# About a third of a millisecond of arithmetic, below which waking a thread does not pay.
_LEAST_WORK = 500_000
# To factorise or invert a matrix of this order repays BLAS's own threads.
_THREADED_BLAS_SIZE = 1_000

# Held over each step that a forked child could not finish. A fork waits for it.
_lock = threading.RLock()


def thread_count() -> int:
    """OMP_NUM_THREADS if it is set, and otherwise the cores that this process may use."""
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if asked.isdigit() and int(asked) > 0:
        return int(asked)
    return _usable_cores()


@functools.cache
def _usable_cores() -> int:
    """The cores that the affinity mask and a container's quota allow."""
    # Importing joblib takes longer than a small fit, so it waits for the first work that repays threads.
    try:
        with _lock:
            import joblib
    except RuntimeError:
        # It cannot be imported once the main script has ended, and then no pool would take work either.
        return 1
    return int(joblib.cpu_count())


@functools.cache
def _pool(size: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(size, "pairstat")


def run_all(task: Callable[[Piece], Answer], pieces: Sequence[Piece], work: float) -> list[Answer]:
    """``task`` on every piece, in threads if ``work`` (a rough count of operations) repays them."""
    if work < _LEAST_WORK or len(pieces) < 2:
        return [task(piece) for piece in pieces]
    waiting = deque(enumerate(pieces))
    answers: dict[int, Answer] = {}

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

    n_threads = thread_count()
    helpers: list[Future[None]] = []
    # Once the main script has ended, pools refuse work. The caller then works alone.
    with suppress(RuntimeError):
        for _ in range(min(n_threads, len(pieces)) - 1):
            helpers.append(_pool(n_threads - 1).submit(take_pieces))
    # The caller works too, and waits only for helpers that have started. So a busy pool cannot block it.
    take_pieces()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return [answers[index] for index in range(len(pieces))]


def spans(length: int, work: float, most: int = 8) -> list[slice]:
    """Cut ``range(length)`` into up to ``most`` even spans, each worth a thread."""
    if work < 2 * _LEAST_WORK:
        return [slice(0, length)]
    # A power of two shares out evenly among the usual numbers of cores.
    count = 1
    while 2 * count <= min(most, length, work / _LEAST_WORK):
        count *= 2
    return [slice(length * index // count, length * (index + 1) // count) for index in range(count)]


@dataclass(frozen=True, eq=False)
class _Hold:
    """A BLAS library that a fit has lowered to one thread, and the limit that it had."""

    library: LibController
    limit: int
    thread: int

    @property
    def applies_here(self) -> bool:
        """Whether the current thread sees this hold. MKL and OpenMP keep a limit for each thread."""
        is_by_thread = self.library.internal_api == "mkl" or getattr(self.library, "threading_layer", "") == "openmp"
        return not is_by_thread or self.thread == threading.get_ident()


# The holds of all running fits, oldest first.
_holds: list[_Hold] = []


@contextmanager
def serial_blas(size: int = 0) -> Iterator[None]:
    """Holds BLAS to one thread, because its idle threads spin on the cores that the kernels need.

    Matrices of a ``size`` that repays BLAS's own threads keep them.

    A fit undoes only what it did itself, in the thread where it did it. One that finds the limit at one already,
    whether by the user or by another fit, has nothing to undo. So fits may overlap in any order.

    One case is out of reach. A ``with threadpool_limits`` block that another thread enters during the fit takes the
    limit of one for the original, and puts it back if it ends after the fit.
    """
    own: list[_Hold] = []
    try:
        if size < _THREADED_BLAS_SIZE:
            with _lock:
                for library in _blas().lib_controllers:
                    limit = library.num_threads
                    if limit is not None and limit > 1 and _set_limit(library, 1):
                        own.append(_Hold(library, limit, threading.get_ident()))
                        _holds.append(own[-1])
        yield
    finally:
        with _lock:
            for hold in own:
                # In a forked child it has been released already.
                if hold in _holds:
                    _release(hold)


def _release(hold: _Hold) -> None:
    """Puts a library's limit back, unless the user has set another since."""
    place = _holds.index(hold)
    del _holds[place]
    # A later hold on the same library found a newer limit of the user's, and will put that one back.
    is_superseded = any(later.library is hold.library and later.applies_here for later in _holds[place:])
    if hold.applies_here and not is_superseded and hold.library.num_threads == 1:
        _set_limit(hold.library, hold.limit)


def _set_limit(library: LibController, limit: int) -> bool:
    """Sets a library's limit, and says whether that took effect.

    Where OpenBLAS has one limit for the process, threadpoolctl gives it to the first thread that sets it and ignores
    all others, until that thread leaves its outermost ``with`` block of limits. So a limit that the user has set in
    another thread stands. And this block, which limits nothing itself, hands control back at once, so that the user
    can set a limit while a fit runs.
    """
    with _no_libraries().limit():
        library.set_num_threads(limit)
        return bool(library.num_threads == limit)


@functools.cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@functools.cache
def _no_libraries() -> ThreadpoolController:
    return _blas().select(user_api=[])


def _start_child() -> None:
    """A forked child has none of its parent's other threads, and may never return to the fit that forked it."""
    _lock.release()
    _pool.cache_clear()
    _usable_cores.cache_clear()
    while _holds:
        _release(_holds[-1])


# Windows has no fork.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_start_child)
