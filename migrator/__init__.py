"""Move Mojo code from hand-written low-precision floats to the native dtypes."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.3.0"
__all__ = [
    "Cause",
    "Change",
    "Conversion",
    "Finding",
    "MigrationError",
    "Plan",
    "Target",
    "Verdict",
    "apply_plan",
    "language",
    "plan_migration",
]

_HOMES = {
    "apply_plan": "api",
    "plan_migration": "api",
    "MigrationError": "errors",
    "Plan": "plan.model",
}
"""The module of each public name that is not a record."""

if TYPE_CHECKING:
    from migrator.api import apply_plan, plan_migration
    from migrator.errors import MigrationError
    from migrator.plan.model import Plan
    from migrator.records import Cause, Change, Conversion, Finding, Target, Verdict


def language() -> object:
    """The Mojo grammar, for `tree_sitter.Language(migrator.language())`."""
    from migrator.mojo.syntax import _binding

    return _binding.language()


def __getattr__(name: str) -> object:
    # Loaded on first use, so that `--help` and `--version` need none of it.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'records')}"), name)
