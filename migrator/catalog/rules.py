"""Load the rule files. They are the only registry of rules."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

import tomli

from migrator.catalog.tables import RULES
from migrator.records import Severity

ALL = "ALL"


@dataclass(frozen=True)
class Example:
    code: str
    """The body of a function, in the project of the rule tests."""
    becomes: str | None = None
    finds: bool = False
    mojo: str = "0.26.1"


@dataclass(frozen=True)
class Rule:
    id: str
    severity: Severity
    message: str
    explanation: str
    query: str = ""
    """Its `@site` is the node that the rule rewrites or reports."""
    types: Mapping[str, list[str]] = field(default_factory=dict)
    """For a capture, or several joined by `|`, the classes of type that one of them must have."""
    words: Sequence[str] = ()
    """Its query is also run on each call of one of these, whatever types are near."""
    template: str = ""
    function: str = ""
    examples: tuple[Example, ...] = ()
    shown: Literal["listed", "always", "counted", "table"] = "listed"
    """How a dry run's report gives it: among the first few, in full, as a count, or as a row."""
    is_fixed: bool = False
    """Whether --write clears it, with no result changed."""
    retired: bool = False
    """Nothing raises it now, but users' suppressions may still name it."""


@cache
def _load(group: str, name: str) -> Rule:
    data = tomli.loads((RULES / group / f"{name}.toml").read_text(encoding="utf-8"))
    data["examples"] = tuple(Example(**each) for each in data.get("examples", ()))
    return Rule(**data)


@cache
def _groups() -> dict[str, str]:
    return {path.stem: path.parent.name for path in sorted(RULES.glob("*/*.toml"))}


def rule_ids(group: str | None = None) -> list[str]:
    return [name for name, home in _groups().items() if group in (None, home)]


def rule(name: str) -> Rule:
    return _load(_groups()[name], name)


def selects(selector: str, name: str) -> bool:
    """Return whether a selector is `ALL`, a rule's id, or the first words of that."""
    return selector in (ALL, name) or name.startswith(selector.removesuffix("-") + "-")
