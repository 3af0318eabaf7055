"""What an expression can be while a graph is built, and the conversions between those."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

from migrator.catalog.formats import FORMATS
from migrator.graph import nodes
from migrator.graph.nodes import Node, Unmodelled, constant, make
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import field_text
from migrator.prover.ir import FLOATS, HALVES, NOWHERE, Place, is_integer, width


class Unsupported(Exception):
    """A construct outside the prover's model. The builder makes an unmodelled node of it."""


class Kind(NamedTuple):
    """A run-time type. A one-field struct is its field, tagged."""

    dtype: str
    builtin: bool = False
    """Int, UInt or Bool, which are other types than Int64, UInt64 and a mask of one lane."""
    struct: Symbol | None = None
    vector: bool = False
    """More than one lane may be present, so only elementwise operations are allowed."""

    @property
    def is_number(self) -> bool:
        return self.dtype not in nodes.NO_NUMBERS

    @property
    def is_owner(self) -> bool:
        """Whether it is a list or a struct, whose contents change while it stays one object."""
        return self.dtype == nodes.LIST or (self.struct is not None and not self.is_number)


BOOL, MASK, INT = Kind("bool", builtin=True), Kind("bool"), Kind("int64", builtin=True)
OBJECT = Kind(nodes.OBJECT)
"""Anything whose type is not known, or is no number."""


@dataclass(slots=True, unsafe_hash=True)
class Value:
    expr: Node
    kind: Kind
    at: Place = field(default=NOWHERE, compare=False)
    """The `return` or assignment that gave it."""


@dataclass(slots=True, unsafe_hash=True)
class Literal:
    """A number of unlimited precision. A Python float stands only for -0.0, infinities and NaN."""

    number: int | Fraction | float
    finite_width: bool = field(default=False, compare=False)
    """It stems from `**` or a unary `+`, which can give an Int or a Float64 and not a literal."""


class Choice(NamedTuple):
    """A conditional between literals, which takes its type from where it is used."""

    condition: Node
    then: "Thing"
    otherwise: "Thing"


class Table(NamedTuple):
    """A list, an array, a tuple or the lanes of a short vector."""

    items: tuple["Thing", ...]
    untyped: bool = False
    """A list display, whose items take one type: the expected one, or else their own."""
    element: Kind | None = None


class Stored(NamedTuple):
    """A table that is changed in a loop or a branch, and so is built when the program runs."""

    table: Node
    element: Kind


class Text(NamedTuple):
    """A string literal, which can name a mode."""

    text: str


class TableType(NamedTuple):
    element: Kind
    length: int | None = None


class TupleType(NamedTuple):
    kinds: tuple[Kind, ...]


class DType(NamedTuple):
    name: str


class Pointer(NamedTuple):
    """The address of a variable, read as some type."""

    variable: Hashable
    """None for a number that is in no variable. Such a pointer can only be read at once."""
    pointee: Value
    """What the variable held when the pointer was last read."""
    kind: Kind
    owns: bool = False
    """The variable is a cell that was allocated."""
    memory: Node | None = None
    """Without a variable, it holds its value only while this is the last write."""


class Named(NamedTuple):
    """Something callable or subscriptable: a function, a library name, or a receiver's method."""

    target: Symbol | str
    receiver: "Thing | None" = None
    parameters: tuple[tuple[str, "Thing"], ...] = ()


class Cell(NamedTuple):
    """A variable that other code can reach, and that therefore lies in memory."""

    address: Node
    kind: Kind


@dataclass(frozen=True)
class Open:
    """In a binding, a parameter that is left open although it may have a default."""


Thing = (
    Value
    | Literal
    | Choice
    | Table
    | Stored
    | Text
    | TableType
    | TupleType
    | Kind
    | DType
    | Pointer
    | Named
    | Cell
    | Open
)


ITEMS = Unmodelled("items", "a list or a tuple")
LANE = Unmodelled("lane", "an assignment to a lane")
ADDRESS = Unmodelled("address", "a pointer")


def address_of(value: Node, spelled: str = "") -> Node:
    """Two places can hold one value, so the address of a place also has how that is spelled."""
    what = Unmodelled(ADDRESS.name, ADDRESS.reason, (spelled,)) if spelled else ADDRESS
    return make("apply", nodes.OBJECT, value, value=what, place=value.place)


def untyped(thing: Literal | Choice) -> Node:
    """Return literals as a node that can still take any type."""
    if isinstance(thing, Literal):
        return make("literal", nodes.OBJECT, value=(type(thing.number).__name__, thing.number))
    sides = [side for side in (thing.then, thing.otherwise) if isinstance(side, Literal | Choice)]
    return nodes.select(thing.condition, untyped(sides[0]), untyped(sides[1]))


def spelled(thing: Thing) -> str:
    """Return a name for something that exists only at compile time."""
    match thing:
        case Named(target=Symbol() as function):
            return function.qualified
        case Named():
            return str(thing.target)
        case Text():
            return f'"{thing.text}"'
        case DType():
            return f"DType.{thing.name}"
        case Kind():
            name = thing.struct.name if thing.struct else thing.dtype
            return name + "!" * thing.builtin + "[]" * thing.vector
        case TableType():
            return f"[{spelled(thing.element)}]"
    return type(thing).__name__


def is_fixed(thing: Thing) -> bool:
    """Return whether something is the same in every run, so that a binding can hold it."""
    match thing:
        case Value():
            return nodes.is_fixed(thing.expr)
        case Stored():
            return nodes.is_fixed(thing.table)
        case Table():
            return all(map(is_fixed, thing.items))
        case Named():
            return thing.receiver is None and all(is_fixed(p) for _, p in thing.parameters)
    return isinstance(thing, Literal | Text | DType | Kind | TableType | TupleType)


def is_mutable(symbol: Symbol) -> bool:
    """Return whether an argument can be assigned to."""
    convention = field_text(symbol.node, "convention") if symbol.kind == "argument" else ""
    return convention not in ("", "read", "imm", "borrowed")


def result_kinds(gives: Thing | None) -> tuple[Kind, ...]:
    """Return the kind of each result of a function that gives some type."""
    if isinstance(gives, TupleType):
        return gives.kinds
    if isinstance(gives, TableType):
        return (Kind(nodes.TABLE),)
    return (gives,) if isinstance(gives, Kind) else ()


def truth(holds: bool) -> Value:
    return Value(nodes.TRUE if holds else nodes.FALSE, BOOL)


def operate(name: str, kind: Kind, place: Place, *args: Value) -> Value:
    kind = kind._replace(vector=kind.vector or any(each.kind.vector for each in args))
    operands = [arg.expr for arg in args]
    if name == "select":
        return Value(nodes.select(operands[0], operands[1], operands[2], place), kind)
    if name == "not":
        return Value(nodes.negation(operands[0]), kind)
    return Value(make(name, kind.dtype, *operands, place=place), kind)


def materialize(thing: Thing, place: Place) -> Value:
    """A run-time value: literals become Int or Float64."""
    if isinstance(thing, Value) and thing.kind.is_number:
        return thing
    if isinstance(thing, Literal):
        return coerce(thing, INT if isinstance(thing.number, int) else Kind("float64"), place)
    if isinstance(thing, Choice):
        return coerce(thing, materialize(thing.then, place).kind, place)
    raise Unsupported("a value that is not a number")


def coerce(thing: Thing, kind: Kind, place: Place) -> Value:
    """Convert as the compiler does implicitly."""
    if isinstance(thing, Literal) and kind.struct is None:
        return Value(_constant(thing.number, kind.dtype), kind)
    if isinstance(thing, Choice):
        then, otherwise = (_chosen(each, kind, place) for each in (thing.then, thing.otherwise))
        return Value(nodes.select(thing.condition, then, otherwise, place), kind)
    if (
        isinstance(thing, Value)
        and thing.kind.struct is kind.struct
        and kind.vector >= thing.kind.vector
    ):
        if thing.kind.dtype == kind.dtype:
            return Value(thing.expr, kind)
        if thing.kind == INT and kind.dtype != "bool" and kind.dtype not in FORMATS:
            return convert(thing, kind, place)
    raise Unsupported(f"an implicit conversion to {kind.dtype}")


def _chosen(side: Thing, kind: Kind, place: Place) -> Node:
    """One side of a choice. The compiler may make it an Int or a Float64 before it converts it."""
    if isinstance(side, Literal) and isinstance(side.number, int):
        if not -(2**63) <= side.number < 2**63:
            raise Unsupported("a choice of a literal that an Int cannot hold")
    elif isinstance(side, Literal) and isinstance(side.number, Fraction):
        rounded = Literal(Fraction(_nearest(side.number, "float64")))
        if coerce(rounded, kind, place) != coerce(side, kind, place):
            raise Unsupported("a choice of a literal that may be rounded twice")
    return coerce(side, kind, place).expr


def convert(thing: Thing, kind: Kind, place: Place) -> Value:
    """Convert as a constructor or `cast` does."""
    if isinstance(thing, Literal):
        truncates = is_integer(kind.dtype) and isinstance(thing.number, Fraction)
        if truncates and not -(2**63) < thing.number < 2**63:
            raise Unsupported(f"a literal outside the range of {kind.dtype}")
        return coerce(Literal(int(thing.number)) if truncates else thing, kind, place)
    value = materialize(thing, place)
    source, target = value.kind.dtype, kind.dtype
    if value.kind.struct or (value.kind.vector and not kind.vector):
        raise Unsupported(f"a conversion of a struct or a vector to {target}")
    if source == target:
        return Value(value.expr, kind)
    if target == "bool":
        if not is_integer(source):
            raise Unsupported("the truth of a float")
        zero = Value(constant(source, 0), value.kind)
        return operate("not", kind, place, operate("eq", kind, place, value, zero))
    if source in FORMATS and target in FLOATS:
        return convert(operate("decode", Kind("float32"), place, value), kind, place)
    if target in FORMATS and source == "float32":
        return operate("encode", kind, place, value)
    if (source, target) == ("float64", "float16"):
        return operate("encode", kind, place, operate("odd", Kind("float32"), place, value))
    if target in HALVES and (is_integer(source) or source in FORMATS):
        return narrowed(convert(value, Kind("float32", vector=kind.vector), place), target, place)
    if source in FORMATS or target in FORMATS:
        raise Unsupported(f"a cast from {source} to {target}")
    if value.kind == INT and target == "float32":  # Mojo 0.26.1 folds this through 32 bits.
        value = bounded(value, -(2**31), 2**31 - 1, place)
    return operate("cast", kind, place, value)


def narrowed(value: Value, dtype: str, place: Place) -> Value:
    """A Float32 as a 16-bit float, where it needs no rounding. CPUs round differently."""
    return operate("exact", Kind(dtype), place, value)


def bounded(value: Value, low: int, high: int, place: Place) -> Value:
    """The same integer, where it lies in a range. Elsewhere the result is left open."""
    limits = (Value(constant(value.kind.dtype, each), value.kind) for each in (low, high))
    return operate("within", value.kind, place, value, *limits)


def reinterpret(value: Value, dtype: str, place: Place) -> Value:
    if value.kind.struct or width(value.kind.dtype) != width(dtype):
        raise Unsupported(f"a bitcast from {value.kind.dtype} to {dtype}")
    return operate("bitcast", Kind(dtype), place, value)


def _constant(number: int | Fraction | float, dtype: str) -> Node:
    if is_integer(dtype) and isinstance(number, int):
        return constant(dtype, number)
    if dtype in HALVES:
        single = _constant(number, "float32")
        is_tiny = number != 0 and -(tiny := 2.0 ** (1 - FORMATS[dtype].bias)) < number < tiny
        if not is_tiny and (
            isinstance(number, float) or number == _nearest(Fraction(number), "float32")
        ):
            return make("exact", dtype, single)
    if dtype not in FLOATS:
        raise Unsupported(f"this literal as {dtype}")
    if isinstance(number, float) and math.isnan(number):
        return make("nan", dtype)
    rounded = number if isinstance(number, float) else _nearest(Fraction(number), dtype)
    return constant(dtype, rounded)


def _nearest(number: Fraction, dtype: str) -> float:
    """Round once, as the compiler does. Outside the type's range it gives garbage, so refuse."""
    precision, lowest, highest = (24, -149, 128) if dtype == "float32" else (53, -1074, 1024)
    if number == 0:
        return 0.0
    size = abs(number)
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent -= size < Fraction(2) ** exponent
    unit = Fraction(2) ** max(exponent - precision + 1, lowest)
    rounded = round(number / unit) * unit
    if exponent < lowest or abs(rounded) >= 2**highest:
        raise Unsupported(f"a literal outside the range of {dtype}")
    return float(rounded)
