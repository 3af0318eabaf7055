"""Read and check `[tool.migrate-dtypes]` or migrate-dtypes.toml."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from migrator.errors import MigrationError
from migrator.project.data import table

OWN_FILE = "migrate-dtypes.toml"
CHOICES = {
    "e8m0-rounding": ("down", "nearest", "up"),
    "e8m0-edges": ("keep", "ocp", "zero-inf"),
    "fp4-nibble-order": ("low", "high"),
}


@dataclass(frozen=True)
class Config:
    native: tuple[str, ...] = ()
    only: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    keep_tests: bool = False
    fix_hazards: bool = False
    mojo_version: str = ""
    e8m0_rounding: str = "nearest"
    e8m0_edges: str = "keep"
    fp4_nibble_order: str = "low"
    dtypes: Mapping[str, str] = field(default_factory=dict)


def holds_config(folder: Path) -> bool:
    pyproject = folder / "pyproject.toml"
    return (folder / OWN_FILE).is_file() or (
        pyproject.is_file()
        and b"migrate-dtypes" in pyproject.read_bytes()
        and _stored(folder)[0] != ""
    )


def load_config(root: Path, overrides: Mapping[str, object]) -> Config:
    """The stored settings, under the overrides, whose keys are spelled as in the file."""
    origin, stored = _stored(root)
    settings = {key: _checked(key, value, f"{origin}: ") for key, value in stored.items()}
    settings |= {key: _checked(key, value, "") for key, value in overrides.items()}
    return Config(**{key.replace("-", "_"): value for key, value in settings.items()})


def _stored(root: Path) -> tuple[str, dict[str, Any]]:
    for name in (OWN_FILE, "pyproject.toml"):
        if not (root / name).is_file():
            continue
        raw = (root / name).read_bytes()
        if name != OWN_FILE and b"migrate-dtypes" not in raw:
            continue
        try:
            document = tomllib.loads(decode_text(raw))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise MigrationError(f"{name} is not valid TOML: {error}") from error
        tools = document.get("tool")
        section = tools.get("migrate-dtypes") if isinstance(tools, dict) else None
        if section is None and name == OWN_FILE:
            section = document
        if isinstance(section, dict):
            return name, section
        if section is not None:
            raise MigrationError(f"{name}: tool.migrate-dtypes must be a table")
    return "", {}


def decode_text(raw: bytes) -> str:
    """Text as editors save it: UTF-8, or UTF-16 with a byte-order mark, with any line ends."""
    utf16 = raw.startswith((b"\xff\xfe", b"\xfe\xff"))
    text = raw.decode("utf-16" if utf16 else "utf-8-sig", "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _checked(key: str, value: object, origin: str) -> Any:
    known = [entry.name.replace("_", "-") for entry in fields(Config)]
    if key not in known:
        raise MigrationError(
            f"{origin}unknown setting {key!r}; the settings are {', '.join(known)}"
        )
    default = getattr(Config(), key.replace("-", "_"))
    if isinstance(default, tuple):
        if isinstance(value, str):
            value = [value] if key == "exclude" else value.split(",")
        if isinstance(value, list | tuple) and all(isinstance(v, str) and v.strip() for v in value):
            return tuple(v.strip() for v in value)
        wanted = "a list of strings that are not empty"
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
