"""Share the search of a large project among processes, to learn which units hold nothing.

The run itself then searches only the rest, as a warm run would. So its result and its order do not
depend on the number of cores, and it never holds the syntax trees of the other files.
"""

import os
import sys
import threading
from collections.abc import Callable

from migrator.mojo.names.modules import Module
from migrator.targets.prefilter.remembered import Knowledge

SHARE = 2 << 20
"""The bytes of source that are worth a process: some seconds of work."""
_MOST = 8

Search = Callable[[list[Module]], Knowledge]
_inherited: list[tuple[list[list[Module]], Search]] = []
"""The workers get their job by the fork, since none of it can be pickled."""


def searched_apart(files: list[Module], search: Search) -> list[tuple[Knowledge, set[str]]]:
    """Return what each process learnt, with its files; or nothing where one process is as quick."""
    size = sum(len(file.source) for file in files)
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1
    if min(cores, size // SHARE) < 2:
        return []

    import multiprocessing
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

    shares = _dealt(files, size, min(cores, size // SHARE, _MOST))
    _inherited[:] = [(shares, search)]
    try:
        with ProcessPoolExecutor(len(shares), multiprocessing.get_context("fork")) as pool:
            return list(pool.map(_work, range(len(shares))))
    except (OSError, BrokenExecutor):  # The machine is short of processes or of memory.
        return []
    finally:
        _inherited.clear()


def _dealt(files: list[Module], size: int, count: int) -> list[list[Module]]:
    """Neighbours stay together, since they mostly call the same code."""
    shares: list[list[Module]] = [[] for _ in range(count)]
    before = 0
    for file in files:
        shares[min(before * count // size, count - 1)].append(file)
        before += len(file.source)
    return shares


def _work(number: int) -> tuple[Knowledge, set[str]]:
    threading.Thread(target=_end_with_the_run, daemon=True).start()
    shares, search = _inherited[0]
    return search(shares[number]), {file.path for file in shares[number]}


def _end_with_the_run() -> None:
    """A worker would wait for ever if the run were killed."""
    import multiprocessing

    if run := multiprocessing.parent_process():
        run.join()
        os._exit(1)
