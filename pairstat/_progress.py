"""One progress bar at a time, for work that takes more than a moment."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_current: ContextVar[Any] = ContextVar("progress", default=None)


class _Silent:
    def update(self, steps: int = 1) -> None:
        pass


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


@contextmanager
def progress_bar(label: str, total: int | None, enabled: bool) -> Iterator[Any]:
    """A bar to ``update()``. It appears after a second, on a terminal or in a notebook, unless one is open."""
    if _current.get() is not None or not (enabled and _is_watched()):
        yield _Silent()
        return
    from tqdm import tqdm

    with tqdm(desc=label, total=total, delay=1, leave=False, miniters=0) as bar:
        token = _current.set(bar)
        try:
            yield bar
        finally:
            _current.reset(token)


def tick() -> None:
    """Solvers call this every iteration. It counts on a bar that has no total, and keeps another's clock running."""
    if (bar := _current.get()) is not None:
        bar.update(int(bar.total is None))
