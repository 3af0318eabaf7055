"""Spell a run's settings as the flags of a command."""

from typing import Any

from migrator.project.tree import Project


def flags_of(project: Project, settings: dict[str, Any]) -> tuple[str, ...]:
    """Return all that a command needs: the flags of this run, under the new ones."""
    scope = ["--tracked-only"] if project.tracked_only else []
    return (*scope, *spelled({**project.overrides, **settings}))


def spelled(settings: dict[str, Any]) -> list[str]:
    flags = []
    for key, value in settings.items():
        if value is True:
            flags.append(f"--{key}")
        elif key in ("exclude", "mojo-args"):
            flags += [f"--{key}={item}" for item in value]
        else:
            flags += [f"--{key}", value if isinstance(value, str) else ",".join(value)]
    return flags
