"""Spell a run's settings as the flags of a command."""

from typing import Any

from migrator.project.tree import Project


def flags_of(project: Project, settings: dict[str, Any]) -> tuple[str, ...]:
    """Return all that a command needs: the flags of this run, under the new ones."""
    flags = ["--tracked-only"] if project.tracked_only else []
    given: dict[str, Any] = {**project.overrides, **settings}
    for key, value in given.items():
        if value is True:
            flags.append(f"--{key}")
        elif key in ("exclude", "mojo-args"):
            flags += [f"--{key}={item}" for item in value]
        else:
            flags += [f"--{key}", value if isinstance(value, str) else ",".join(value)]
    return tuple(flags)
