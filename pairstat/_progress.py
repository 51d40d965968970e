"""One progress bar at a time, for work that takes more than a moment."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol

# Work that ends within this many seconds shows no bar.
_DELAY = 1


class Bar(Protocol):
    """What is used of a tqdm bar."""

    @property
    def total(self) -> float | None: ...

    def update(self, n: int = 1) -> object: ...


class _Silent:
    total = None

    def update(self, n: int = 1) -> None:
        pass


_current: ContextVar[Bar | None] = ContextVar("progress", default=None)


def _is_watched() -> bool:
    """Whether someone is likely to see standard error as it is written."""
    if "ipykernel" in sys.modules:
        return True
    try:
        return sys.stderr.isatty()
    except (AttributeError, ValueError):
        # Servers put a logger or None in its place, and daemons close it.
        return False


@contextmanager
def progress_bar(label: str, total: int | None, enabled: bool) -> Iterator[Bar]:
    """A bar to ``update()``. It appears after a second, on a terminal or in a notebook, unless one is open."""
    if _current.get() is not None or not (enabled and _is_watched()):
        yield _Silent()
        return
    from tqdm import tqdm

    with tqdm(desc=label, total=total, delay=_DELAY, leave=False, miniters=0) as bar:
        token = _current.set(bar)
        try:
            yield bar
        finally:
            _current.reset(token)


def tick() -> None:
    """Solvers call this every iteration. It counts on a bar that has no total, and keeps another's clock running."""
    bar = _current.get()
    if bar is not None:
        bar.update(1 if bar.total is None else 0)
