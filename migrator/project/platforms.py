"""Read from a project's manifests which processors it is built for."""

import posixpath
from collections.abc import Collection, Iterable
from pathlib import Path

from migrator.catalog.machines import cpus_of
from migrator.errors import MigrationError
from migrator.project.documents import parse_toml, read_text, section

_MANIFESTS = ("pixi.toml", "mojoproject.toml", "pyproject.toml")


def manifest_cpus(
    root: Path, paths: Iterable[str], above: list[str], sources: Collection[str]
) -> tuple[list[str], list[str]]:
    """Return the CPUs, and the manifests that name them. Only those above some Mojo code count."""
    platforms: set[str] = set()
    naming = []
    own = [path for path in paths if posixpath.basename(path) in _MANIFESTS]
    own = [path for path in own if _is_above(posixpath.dirname(path), sources)]
    for path in [*own, *(f"{folder}/{name}" for folder in above for name in _MANIFESTS)]:
        try:
            listed = _platforms(path, read_text(root, path))
        except MigrationError as error:
            raise MigrationError(f"{error}; mend it, or give --machines") from None
        if cpus_of(listed):
            platforms |= listed
            naming.append(path)
    return cpus_of(platforms), naming


def _is_above(folder: str, sources: Collection[str]) -> bool:
    return not folder or any(source.startswith(f"{folder}/") for source in sources)


def _platforms(path: str, text: str) -> set[str]:
    document = parse_toml(path, text) if "platforms" in text else {}
    pixi = section(document, "tool", "pixi") if path.endswith("pyproject.toml") else document
    tables = [section(pixi, "workspace"), section(pixi, "project")]
    for kind in ("feature", "environments"):
        tables += [section(pixi, kind, name) for name in section(pixi, kind)]
    found = set()
    for listed in (table.get("platforms") for table in tables):
        for entry in listed if isinstance(listed, list) else ():
            found.add(str(entry.get("platform") if isinstance(entry, dict) else entry))
    return found
