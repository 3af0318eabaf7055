"""Read the TOML and YAML files that describe a project, and name the cause when one is broken."""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomli

from migrator.errors import MigrationError

MAX_BYTES = 64 * 2**20
_MAX_DEPTH = 100
_PASTED = re.compile(r"[\xa0\u200b\u2018\u2019\u201c\u201d]")


def read_text(root: Path, name: str) -> str:
    """Text as editors save it: UTF-8, or UTF-16 with a byte-order mark, with any line ends.

    What is not a regular file is empty.
    """
    path = root / name
    try:
        if not path.is_file():
            return ""
        if path.stat().st_size > MAX_BYTES:
            raise MigrationError(f"{name} is larger than the limit of {MAX_BYTES >> 20} MiB")
        raw = path.read_bytes()
    except OSError as error:
        raise MigrationError(f"cannot read {name}: {error.strerror}") from error
    text = raw.decode("utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", "replace")
    if "\0" in text:
        raise MigrationError(f"{name} holds NUL bytes, as UTF-16 and UTF-32 do; save it as UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def parse_toml(name: str, text: str) -> dict[str, Any]:
    try:
        return tomli.loads(text)
    except (ValueError, RecursionError) as error:
        raise _invalid(name, "TOML", str(error), text) from error


def _invalid(name: str, language: str, problem: str, text: str) -> MigrationError:
    """The parser's complaint, and any character near it that only looks like the right one."""
    place = re.search(r"at line (\d+)", problem)
    for number in (int(place[1]), int(place[1]) - 1) if place else ():
        line = "".join(text.split("\n")[number - 1 : number]).partition("#")[0]
        if pasted := _PASTED.search(line):
            problem += f"; line {number} holds a {unicodedata.name(pasted[0]).lower()}"
            break
    return MigrationError(f"{name} is not valid {language}: {problem}")


def section(document: object, *keys: str) -> dict[str, Any]:
    """The table under some keys; an empty one where there is anything else."""
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document if isinstance(document, dict) else {}


def yaml_values(name: str, text: str) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each scalar as it is written, so that 1.10 is no number, with the keys that lead to it."""
    import yaml

    # For each open collection: the mapping's current key, None between entries, "" for a list.
    keys: list[str | None] = []
    try:
        for event in yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
            if isinstance(event, yaml.CollectionStartEvent):
                keys.append(None if isinstance(event, yaml.MappingStartEvent) else "")
                if len(keys) > _MAX_DEPTH:
                    raise MigrationError(f"{name} is nested more than {_MAX_DEPTH} deep")
                continue
            if isinstance(event, yaml.CollectionEndEvent):
                keys.pop()
            elif isinstance(event, yaml.ScalarEvent):
                if keys and keys[-1] is None:
                    keys[-1] = event.value or "~"
                    continue
                yield tuple(filter(None, keys)), event.value
            if keys and keys[-1]:
                keys[-1] = None
    except yaml.MarkedYAMLError as error:
        place = f" (at line {error.problem_mark.line + 1})" if error.problem_mark else ""
        raise _invalid(name, "YAML", f"{error.problem}{place}", text) from error
    except yaml.YAMLError as error:
        raise _invalid(name, "YAML", str(error).splitlines()[0], text) from error
