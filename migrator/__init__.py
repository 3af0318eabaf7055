"""Move Mojo code from hand-written low-precision floats to the native dtypes."""

from typing import TYPE_CHECKING

__version__ = "0.1.0"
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

if TYPE_CHECKING:
    from migrator.api import (
        Cause,
        Change,
        Conversion,
        Finding,
        MigrationError,
        Plan,
        Target,
        Verdict,
        apply_plan,
        plan_migration,
    )


def language() -> object:
    """The Mojo grammar, for `tree_sitter.Language(migrator.language())`."""
    from migrator.syntax import _binding

    return _binding.language()


def __getattr__(name: str) -> object:
    # Loaded on first use, so that `--help` and `--version` need none of it.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from migrator import api

    return getattr(api, name)
