"""The small typed form that the prover runs. graph/program.py writes it.

A dtype is `bool`, a numpy integer or float name, or a low-precision format, whose values are held
as codes; or it is `table`, for a list that is the same for all inputs. Variables are numbered
slots. Places take no part in equality, so the same code compares equal wherever it stands.
Nothing changes a term once it is made. They are not frozen only because that is slow.
"""

import struct
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cache, cached_property
from operator import attrgetter
from typing import Any, ClassVar, NamedTuple

from migrator.catalog.formats import FORMATS

FLOATS = ("float32", "float64")
HALVES = ("float16", "bfloat16")


class Place(NamedTuple):
    path: str
    line: int


NOWHERE = Place("", 0)


class Fate(IntEnum):
    """What becomes of an input, or of every input in an interval."""

    RESULT = 0
    UNSURE = 1
    """A narrower interval may still be decided."""
    OPEN = 2
    """The checker cannot tell."""
    RAISES = 3
    UNDEFINED = 4
    OFF_GRID = 5
    """A float comes back that the format does not hold."""
    SKIPPED = 6
    """It fails a precondition, so the code is not run on it."""


class Undecidable(Exception):
    """The checker cannot tell what some code computes."""

    def __init__(self, construct: str, place: Place) -> None:
        super().__init__(f"{construct} at {place.path}:{place.line}")
        self.construct = construct
        self.place = place


@dataclass(slots=True, unsafe_hash=True)
class Const:
    dtype: str
    bits: int
    size: ClassVar[int] = 1


@dataclass(slots=True, unsafe_hash=True)
class Var:
    dtype: str
    slot: int
    size: ClassVar[int] = 1


@dataclass(slots=True, unsafe_hash=True)
class Op:
    dtype: str
    name: str
    args: tuple["Expr", ...]
    place: Place = field(compare=False, repr=False)
    size: int = field(init=False, compare=False, repr=False)
    """How many terms it has when written out. An operand that is shared counts each time."""

    def __post_init__(self) -> None:
        self.size = 1 + sum([arg.size for arg in self.args])


@dataclass(slots=True, unsafe_hash=True)
class Call:
    """Statements that give a value by a return: a choice, or an inlined function."""

    dtype: str
    body: "Block"
    size: int = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        self.size = 1 + _size(self.body)


Expr = Const | Var | Op | Call


@dataclass(slots=True, unsafe_hash=True)
class Assign:
    slot: int
    value: Expr
    declares: bool = False
    """Whether the slot is new. Else the inputs that do not get here keep what it held."""


@dataclass(slots=True, unsafe_hash=True)
class Check:
    """Statements that are run only because they may fail."""

    body: "Block"


@dataclass(slots=True, unsafe_hash=True)
class If:
    condition: Expr
    then: "Block"
    otherwise: "Block"
    place: Place = field(compare=False, repr=False)


@dataclass(slots=True, unsafe_hash=True)
class Loop:
    """It runs until a break."""

    body: "Block"
    place: Place = field(compare=False, repr=False)


@dataclass(slots=True, unsafe_hash=True)
class Exit:
    """A return, with its value, or a break."""

    kind: str
    value: Expr | None = None
    place: Place = field(default=NOWHERE, compare=False, repr=False)
    is_early: bool = field(default=False, compare=False, repr=False)
    """A report names an early return itself. Of the last, it names where the value was chosen."""


@dataclass(slots=True, unsafe_hash=True)
class Fault:
    """An end with no result, such as code that could not be lowered. Inputs may never reach it."""

    construct: str
    place: Place = field(compare=False, repr=False)
    fate: Fate = Fate.OPEN


Stmt = Assign | Check | If | Loop | Exit | Fault
Block = tuple[Stmt, ...]


class Extra(NamedTuple):
    """A further input. It is held at one value, or is noise and takes every value in a range."""

    low: Expr
    high: Expr | None = None


@dataclass(frozen=True, eq=False)
class Program:
    """A function of one value, which is slot 0. Its extras are slots -1, -2 and so on."""

    input: str
    result: Expr
    place: Place = field(repr=False)
    extras: tuple[Extra, ...] = ()

    def __eq__(self, other: object) -> bool:
        """Every cache asks this, so two programs are compared term by term only once."""
        if not isinstance(other, Program) or self._hash != other._hash:
            return False
        if self._terms is not other._terms and self._terms == other._terms:
            vars(other)["_terms"] = self._terms
        return self._terms is other._terms

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash(self._terms)

    @cached_property
    def _terms(self) -> tuple[object, ...]:
        return self.input, self.result, self.extras

    @cached_property
    def operations(self) -> list[Op]:
        return [node for node in nodes(self.result) if isinstance(node, Op)]

    @cached_property
    def casts(self) -> set[tuple[str, str]]:
        """The direction and format of each of the compiler's casts that it uses."""
        return {
            (op.name, op.dtype if op.name == "encode" else op.args[0].dtype)
            for op in self.operations
            if op.name in ("encode", "decode")
        }

    def given(self, number: int, extra: Extra) -> "Program":
        return replace(self, extras=(*self.extras[:number], extra, *self.extras[number + 1 :]))

    @property
    def noise(self) -> int | None:
        """The number of the extra that is noise."""
        return next((at for at, each in enumerate(self.extras) if each.high), None)

    @property
    def encodes(self) -> bool:
        return self.input in FLOATS

    @property
    def code_dtype(self) -> str:
        return self.result.dtype if self.encodes else self.input


@cache
def width(dtype: str) -> int:
    if dtype in FORMATS:
        return FORMATS[dtype].bits
    return 1 if dtype == "bool" else int(dtype.lstrip("uintfloa"))


def constant(dtype: str, number: float) -> Const:
    """A number that the dtype holds exactly, or an integer that wraps."""
    if dtype not in FLOATS:
        return Const(dtype, int(number) & (1 << width(dtype)) - 1)
    return Const(dtype, int.from_bytes(struct.pack(">f" if dtype == "float32" else ">d", number)))


def is_integer(dtype: str) -> bool:
    return "int" in dtype


_CHILDREN: dict[type, Callable[[Any], tuple[Expr | Stmt, ...]]] = {
    Op: attrgetter("args"),
    **dict.fromkeys((Call, Check, Loop), attrgetter("body")),
    **dict.fromkeys((Assign, Exit), lambda step: (step.value,) if step.value else ()),
    If: lambda step: (step.condition, *step.then, *step.otherwise),
}


def children(node: Expr | Stmt) -> tuple[Expr | Stmt, ...]:
    inner = _CHILDREN.get(type(node))
    return inner(node) if inner else ()


def _size(parts: tuple[Expr | Stmt, ...]) -> int:
    return sum([getattr(part, "size", 0) or _size(children(part)) for part in parts])


def nodes(root: Expr | Stmt) -> list[Expr | Stmt]:
    found, pending = [], [root]
    while pending:
        found.append(node := pending.pop())
        pending += children(node)
    return found
