"""Read and check `[tool.migrate-dtypes]` or migrate-dtypes.toml."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from migrator.catalog.machines import machine_names, plain_name
from migrator.catalog.rules import rule_ids, selects
from migrator.catalog.tables import table
from migrator.errors import MigrationError
from migrator.project.documents import parse_toml, read_text, section
from migrator.records import ACCEPTABLE, Finding

_NAME = "migrate-dtypes"
OWN_FILE = f"{_NAME}.toml"
_MISNAMED = (f".{OWN_FILE}", "migrate_dtypes.toml", ".migrate_dtypes.toml", f"{OWN_FILE}.txt")
CHOICES = {
    "e8m0-rounding": ("down", "nearest", "up"),
    "e8m0-edges": ("keep", "ocp", "zero-inf"),
    "fp4-nibble-order": ("low", "high"),
}


@dataclass(frozen=True)
class Config:
    native: tuple[str, ...] = ()
    only: tuple[str, ...] = ()
    accept: tuple[str, ...] = ()
    retype: tuple[str, ...] = ()
    machines: tuple[str, ...] = ()
    strict: bool = False
    exclude: tuple[str, ...] = ()
    keep_tests: bool = False
    fit_tests: bool = False
    fix_hazards: bool = False
    mojo_version: str = ""
    mojo_args: tuple[str, ...] = ()
    e8m0_rounding: str = ""
    e8m0_edges: str = "keep"
    fp4_nibble_order: str = "low"
    dtypes: Mapping[str, str] = field(default_factory=dict)
    select: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    per_file_ignores: Mapping[str, tuple[str, ...]] = field(default_factory=dict)


def holds_config(folder: Path) -> bool:
    return _stored(folder)[0] != ""


def unread_settings(root: Path, above: list[str], paths: Iterable[str]) -> Iterator[Finding]:
    """A note for the settings of each folder that is above the root, or between it and a file."""
    folders = set(above)
    for path in paths:
        while (path := posixpath.dirname(path)) and path not in folders:
            folders.add(path)
    for folder in sorted(folders):
        try:
            name, settings = _stored(root / folder)
        except MigrationError:
            continue  # A run on that folder says what is wrong.
        if settings:
            remedy = (
                "the project's own manifest or settings are nearer; copy them there"
                if folder in above
                else f"this run's project is a folder above; run on {folder}, or move them up"
            )
            message = f"these settings are not applied, because {remedy}"
            yield Finding(f"{folder}/{name}", 1, 1, "ignored-settings", "note", message)


def load_config(root: Path, overrides: Mapping[str, object]) -> Config:
    """The stored settings, under the overrides, whose keys are spelled as in the file."""
    origin, stored = _stored(root)
    settings = {key: _checked(key, value, f"{origin}: ") for key, value in stored.items()}
    given = {key: _checked(key, value, "") for key, value in overrides.items()}
    # As in ruff, a flag that selects starts afresh, and one that ignores adds to the file's.
    stored_ignore = settings.pop("ignore", ())
    given["ignore"] = (*(() if "select" in given else stored_ignore), *given.get("ignore", ()))
    settings |= given
    return Config(**{key.replace("-", "_"): value for key, value in settings.items()})


def _stored(folder: Path) -> tuple[str, dict[str, Any]]:
    """A folder's settings and their file. Settings that would be passed over are an error."""
    found: list[tuple[str, dict[str, Any]]] = []
    for name in (OWN_FILE, *_MISNAMED, "pyproject.toml", "pixi.toml", "mojoproject.toml"):
        if not os.path.isfile(f"{folder}/{name}"):
            continue
        if name in _MISNAMED:
            raise MigrationError(f"{name} is not read; name it {OWN_FILE}")
        settings = _own_settings(folder) if name == OWN_FILE else _guest_settings(folder, name)
        if settings is not None:
            found.append((name, settings))
    for name, settings in found:
        if name not in (OWN_FILE, "pyproject.toml"):
            raise MigrationError(
                f"{name}: [tool.{_NAME}] is not read here; move it to {OWN_FILE} or pyproject.toml"
            )
        if lost := [key for key, value in settings.items() if found[0][1].get(key) != value]:
            raise MigrationError(
                f"{name}: {OWN_FILE} takes the place of [tool.{_NAME}], so {', '.join(lost)} "
                "would be ignored; keep the settings in one file"
            )
    return found[0] if found else ("", {})


def _own_settings(folder: Path) -> dict[str, Any]:
    document = parse_toml(OWN_FILE, read_text(folder, OWN_FILE))
    inner = _tool_table(OWN_FILE, document)
    if inner is None:
        return document
    if outer := [key for key in document if key != "tool"]:
        raise MigrationError(
            f"{OWN_FILE} has settings both at its top ({', '.join(outer)}) and under "
            f"[tool.{_NAME}]; keep them in one place"
        )
    return inner


def _guest_settings(folder: Path, name: str) -> dict[str, Any] | None:
    """Our table in another tool's file, whose faults matter only if the table may be there."""
    text = ""
    try:
        text = read_text(folder, name)
        document = parse_toml(name, text) if re.search("(?i)migr|dtyp", text) else {}
    except MigrationError:
        if _NAME in text or _NAME.encode() in (folder / name).read_bytes().replace(b"\0", b""):
            raise
        return None
    return _tool_table(name, document)


def _tool_table(name: str, document: dict[str, Any]) -> dict[str, Any] | None:
    for keys in _tables(document, 3):
        if keys[:2] != ("tool", _NAME) and _resembles_ours(keys):
            where = "" if name == "pyproject.toml" else " in pyproject.toml"
            raise MigrationError(
                f"{name}: [{'.'.join(keys)}] is not read; write [tool.{_NAME}]{where}"
            )
    found = section(document, "tool").get(_NAME)
    if found is not None and not isinstance(found, dict):
        raise MigrationError(f"{name}: tool.{_NAME} must be a table")
    return found


def _tables(document: dict[str, Any], depth: int) -> Iterator[tuple[str, ...]]:
    for key, value in document.items() if depth else ():
        if isinstance(value, dict):
            yield (key,)
            yield from ((key, *keys) for keys in _tables(value, depth - 1))


def _resembles_ours(keys: tuple[str, ...]) -> bool:
    """Whether a table's name is a slip for ours. A task or a package may well have our name."""
    spelled = re.sub(r"[\W_]", "", "".join(keys).lower())
    if len(keys) > 1 and sorted(keys[0].lower().removesuffix("s")) == sorted("tool"):
        spelled = spelled[len(keys[0]) :]
    elif len(keys) > 1 and not spelled.startswith("migr"):
        return False
    if "migr" not in spelled and "dtyp" not in spelled:
        return False

    from difflib import get_close_matches

    spelled = spelled.removeprefix("tool")
    return bool(get_close_matches(spelled, ["migratedtypes", "dtypesmigrate"], cutoff=0.85))


def _checked(key: str, value: object, origin: str) -> Any:
    known = [entry.name.replace("_", "-") for entry in fields(Config)]
    if key not in known:
        raise MigrationError(
            f"{origin}unknown setting {key!r}; the settings are {', '.join(known)}"
        )
    default = getattr(Config(), key.replace("-", "_"))
    if isinstance(default, tuple):
        if isinstance(value, str):
            value = [value] if key in ("exclude", "mojo-args") else value.split(",")
        if isinstance(value, list | tuple) and all(isinstance(v, str) and v.strip() for v in value):
            return _known(key, tuple(v.strip() for v in value), origin)
        wanted = "a list of strings that are not empty"
    elif key == "per-file-ignores":
        if isinstance(value, dict):
            return {
                glob: _checked("ignore", rules, f"{origin}{key}: ") for glob, rules in value.items()
            }
        wanted = "a table that maps globs to lists of rules"
    elif isinstance(default, dict):
        dtypes = list(table("formats"))
        if isinstance(value, dict) and all(v in dtypes for v in value.values()):
            return value
        wanted = f"a table that maps names to one of {', '.join(dtypes)}"
    elif key in CHOICES:
        if value in CHOICES[key]:
            return value
        wanted = "one of " + ", ".join(CHOICES[key])
    else:
        if isinstance(value, type(default)):
            return value
        wanted = "true or false" if isinstance(default, bool) else "a string"
    raise MigrationError(f"{origin}{key} must be {wanted}, not {value!r}")


def _known(key: str, names: tuple[str, ...], origin: str) -> tuple[str, ...]:
    for name in names:
        if key == "accept" and name not in ACCEPTABLE:
            raise MigrationError(
                f"{origin}{key}: unknown cause {name!r}; the causes are {', '.join(ACCEPTABLE)}"
                ", and --native takes them all"
            )
        if key == "machines" and plain_name(name) not in machine_names():
            error = _unknown(f"{origin}{key}: unknown machine", name, machine_names())
            raise MigrationError(f"{error}. A GPU goes by its architecture, as sm_90 for an H100")
        if key in ("select", "ignore") and not any(selects(name, rule) for rule in rule_ids()):
            raise _unknown(f"{origin}{key}: unknown rule", name, rule_ids())
    return tuple(dict.fromkeys(names)) if key in ("accept", "machines") else names


def _unknown(what: str, name: str, known: list[str]) -> MigrationError:
    from difflib import get_close_matches

    nearest = get_close_matches(name.lower(), known, n=4, cutoff=0)
    return MigrationError(f"{what} {name!r}; the nearest are {', '.join(nearest)}")
