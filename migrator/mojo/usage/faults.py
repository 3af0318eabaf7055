"""Confine a fault of the tool's own to the function that it was analysing."""

from collections.abc import Iterator
from contextlib import contextmanager

from tree_sitter import Node

from migrator.errors import MigrationError, described
from migrator.mojo.names.modules import Module
from migrator.mojo.syntax.nodes import within
from migrator.mojo.types.infer import Index


@contextmanager
def confined_to(index: Index, module: Module, code: Node) -> Iterator[None]:
    """Record a fault under the declaration `code`, and go on after the `with` block."""
    try:
        yield
    except (MigrationError, MemoryError, OSError, ImportError):
        raise
    except Exception as error:
        index.faults.setdefault((module, code), described(error))


def has_failed(index: Index, module: Module, code: Node) -> bool:
    """Return whether some code overlaps a declaration whose analysis failed."""
    failed = (node for home, node in index.faults if home is module)
    return any(within(code, node) or within(node, code) for node in failed)
