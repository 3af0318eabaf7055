"""When Python collects cycles. Most of what planning makes lives until the end of a run."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


def collect_seldom() -> None:
    """Let a small run end before its first collection. A large one then collects young objects."""
    gc.set_threshold(500_000, 5, 100_000)
    gc.callbacks.append(lambda *_: gc.set_threshold(20_000))


def free_trees() -> None:
    """Syntax trees lie in cycles, and Python does not know their size. It would free them late."""
    gc.collect()


@contextmanager
def collecting_what_is_new() -> Iterator[None]:
    """Collect old objects too, but only those of the `with` block, so that it takes little time."""
    young, middle, old = gc.get_threshold()
    gc.freeze()
    gc.set_threshold(young, middle, 2)
    try:
        yield
    finally:
        gc.set_threshold(young, middle, old)
        gc.unfreeze()
