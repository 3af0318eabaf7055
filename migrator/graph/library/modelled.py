"""Refuse every operation that rules/operations.toml does not list for its operands' types."""

import re
from functools import cache
from itertools import product

from migrator.catalog.stdlib import spell_scalar
from migrator.catalog.tables import table
from migrator.graph.nodes import NO_NUMBERS
from migrator.graph.values import (
    Choice,
    DType,
    Kind,
    Literal,
    Table,
    Thing,
    Unsupported,
    Value,
)

PLACEHOLDER = re.compile(r"(?<![\w.])[_TD](?!\w)")
_SET = re.compile(r"\w+'?")
_BUILTINS = {"int64": "Int", "uint64": "UInt", "bool": "Bool"}


def require(form: str, *operands: Thing) -> None:
    types = tuple(map(type_name, operands))
    if types not in combinations(form):
        raise Unsupported(_not_modelled(form, types))


@cache
def _not_modelled(form: str, types: tuple[str, ...]) -> str:
    names = iter(types)
    shown = PLACEHOLDER.sub(lambda _: _spelled(next(names, "?")), form)
    return f"`{shown}`, which is not modelled on these types"


def is_library(module: str) -> bool:
    """Whether a module's names are the ones that the forms speak of. Builtins have no module."""
    return not module or module.removeprefix("std.") in table("operations")["modules"]


def type_name(thing: Thing) -> str:
    """An operand's type, as the table writes it."""
    if isinstance(thing, Value):
        thing = thing.kind
    if isinstance(thing, Kind):
        if thing.dtype in NO_NUMBERS:
            return "?"
        if thing.struct:
            return "struct"
        return _BUILTINS[thing.dtype] if thing.builtin else thing.dtype + "[]" * thing.vector
    if isinstance(thing, Literal):
        return "IntLiteral" if isinstance(thing.number, int) else "FloatLiteral"
    if isinstance(thing, Choice):
        return type_name(thing.then).replace("Literal", "Choice")
    if isinstance(thing, Table):
        return f"[{', '.join(dict.fromkeys(map(type_name, thing.items)))}]"
    return thing.name if isinstance(thing, DType) else "?"


@cache
def combinations(form: str) -> frozenset[tuple[str, ...]]:
    return frozenset(
        combination
        for entry in table("operations")["operations"]
        if form in entry["forms"]
        for operands in entry["operands"]
        for combination in _expanded(operands)
    )


@cache
def _expanded(operands: str) -> list[tuple[str, ...]]:
    names = list(dict.fromkeys(_SET.findall(operands)))
    pattern = _SET.sub(lambda name: f"{{{names.index(name[0])}}}", operands)
    choices = product(*(_members(name.rstrip("'")) for name in names))
    return [tuple(pattern.format(*members).split()) for members in choices]


def _members(name: str) -> list[str]:
    listed = table("operations")["sets"].get(name)
    return [member for each in listed.split() for member in _members(each)] if listed else [name]


def _spelled(name: str) -> str:
    if name.endswith("[]") and name != "[]":
        return f"SIMD[{name[:-2]}]"
    return spell_scalar(name) if re.fullmatch(r"u?int\d+|b?float\d\w*", name) else name
