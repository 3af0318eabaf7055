"""Guess which GPUs a project is meant for. That goes into a command, and is no default."""

import posixpath
import re

from migrator.catalog.machines import family_of, machine_names
from migrator.project.tree import Project

_SETUP = re.compile(r"\.(?:toml|ya?ml|sh|mk)$|^(?:Makefile|justfile|Justfile)$")
_BY_VENDOR = {"nvidia": "sm_90", "amd": "gfx942", "apple": "apple-m1"}
_VENDOR_TEST = re.compile(rb"\b(?:has|is)_(nvidia|amd|apple)_gpu")


def likely_gpus(project: Project) -> tuple[list[str], str]:
    """Return some GPUs, and why they are taken to be the project's."""
    setup = [path for path in project.paths if _SETUP.search(posixpath.basename(path))]
    for texts in ({path: project.read(path) for path in setup}, project.sources):
        if named := _named(texts):
            return list(named), f"named in {project.shown(next(iter(named.values())))}"

    vendors = {
        vendor.decode(): path
        for path, source in project.sources.items()
        for vendor in _VENDOR_TEST.findall(source)
    }
    if vendors:
        gpus = [gpu for vendor, gpu in _BY_VENDOR.items() if vendor in vendors]
        return gpus, f"by the vendors that {project.shown(min(vendors.values()))} tests for"
    is_apple = any(b"osx-arm64" in project.read(path) for path in setup if path.endswith(".toml"))
    if is_apple and project.cpus == ["arm64"]:
        return [_BY_VENDOR["apple"]], "since the project's platform is osx-arm64"
    return [_BY_VENDOR["nvidia"]], "although the project names none"


def _named(texts: dict[str, bytes]) -> dict[str, str]:
    """Map one name of each family of GPUs that some files mention to the first that does."""
    found: dict[str, tuple[str, str]] = {}
    for path, text in texts.items():
        for word in re.findall(rb"\b(?:sm_\d+a?|gfx\w+|mi\d{3}[xa]|apple-m\d)\b", text):
            if (name := word.decode()) in machine_names():
                found.setdefault(family_of(name), (name, path))
    return dict(found.values())
