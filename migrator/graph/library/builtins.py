"""Lower the standard library's types, functions and methods that conversion code uses."""

import math
from collections.abc import Sequence
from fractions import Fraction

from migrator.catalog import stdlib
from migrator.catalog.stdlib import POINTER_CASTS, SCALARS
from migrator.graph import nodes
from migrator.graph.library import fputils, operators
from migrator.graph.library.modelled import combinations, require, type_name
from migrator.graph.library.operators import unify
from migrator.graph.values import (
    BOOL,
    INT,
    MASK,
    Choice,
    DType,
    Kind,
    Literal,
    Named,
    Open,
    Pointer,
    Stored,
    Table,
    TableType,
    Thing,
    TupleType,
    Unsupported,
    Value,
    coerce,
    convert,
    materialize,
    operate,
    reinterpret,
)
from migrator.mojo.names.symbols import Symbol
from migrator.prover.ir import Place, is_integer, width

Given = list[tuple[str, Thing]]

BUILTIN_KINDS = {"Int": INT, "UInt": Kind("uint64", builtin=True), "Bool": BOOL}
_DTYPES = frozenset({*SCALARS.values(), "bool"})
_INFINITIES = {
    "inf": math.inf,
    "infinity": math.inf,
    "neg_inf": -math.inf,
    "negative_infinity": -math.inf,
}
_QUIET_NANS = {"float16": 0x7E00, "float32": 0x7FC00000, "float64": 0x7FF8 << 48}
_LANE_COMPARISONS = {name: symbol for symbol, name in operators.COMPARISONS.items()}


def name(spelling: str) -> Thing:
    return (
        Kind(SCALARS[spelling])
        if spelling in SCALARS
        else BUILTIN_KINDS.get(spelling, Named(spelling))
    )


def attribute(holder: Thing, member: str, place: Place) -> Thing:
    if holder == Named("DType") and member in _DTYPES:
        return DType(member)
    if holder == Named("FloatLiteral") and member in ("nan", *_INFINITIES):
        return Literal(_INFINITIES.get(member, math.nan))
    if isinstance(holder, Kind) and member == "dtype" and not (holder.builtin or holder.struct):
        return DType(holder.dtype)
    if isinstance(holder, Kind) and member in ("MAX", "MIN", "MAX_FINITE", "MIN_FINITE"):
        require(f"T.{member}", holder)
        return _limit(holder, member, place)
    return Named(member, holder)


def _limit(kind: Kind, member: str, place: Place) -> Value:
    bits, upper = width(kind.dtype), member.startswith("MAX")
    if is_integer(kind.dtype):
        lowest = 0 if kind.dtype[0] == "u" else -(1 << bits - 1)
        return coerce(Literal(lowest + (1 << bits) - 1 if upper else lowest), kind, place)
    largest = Fraction(2**128 - 2**104 if bits == 32 else 2**1024 - 2**971)
    size = largest if "FINITE" in member else math.inf
    return coerce(Literal(size if upper else -size), kind, place)


def subscript(base: Thing, given: Given, place: Place) -> Thing:
    things = [thing for _, thing in given]
    if isinstance(base, Named) and base.receiver is None and things:
        if base.target in ("Scalar", "SIMD") and isinstance(things[0], DType):
            return Kind(things[0].name, vector=_is_wide(things[1:]))
        if base.target in stdlib.ARRAYS and isinstance(things[0], Kind) and things[0].is_number:
            return TableType(things[0], _length(things[-1]))
        if base.target == "Tuple" and all(isinstance(each, Kind) for each in things):
            return TupleType(tuple(each for each in things if isinstance(each, Kind)))
        if base.target in ("UnsafePointer", "Pointer"):
            return base._replace(parameters=tuple(g for g in given if isinstance(g[1], Kind)))
    if isinstance(base, Stored) and len(things) == 1:
        require("table[_]", things[0])
        whole = Value(base.table, Kind(nodes.TABLE))
        return operate("item", base.element, place, whole, convert(things[0], INT, place))
    if isinstance(base, Named):
        return base._replace(parameters=(*base.parameters, *given))
    if isinstance(base, Pointer):
        require("Pointer(to=_).bitcast[T]()[]", base.pointee, base.kind)
        base, things = _lanes(base.pointee, base.kind, place), things or [Literal(0)]
    if isinstance(base, Value) and things == [Literal(0)]:
        require("_[0]", base)
        return base
    if isinstance(base, Table) and len(things) == 1 and base.items:
        require("table[_]", things[0])
        at = whole_number(things[0])
        if at is not None and 0 <= at < len(base.items) and not base.untyped:
            item = base.items[at]
            return materialize(item, place) if isinstance(item, Literal | Choice) else item
        items = elements(base, place)
        if len({each.kind for each in items}) == 1 and all(map(is_constant, items)):
            return operate("lookup", items[0].kind, place, convert(things[0], INT, place), *items)
        return subscript(stored(base, place), given, place)
    raise Unsupported("this subscript")


def whole_number(thing: Thing) -> int | None:
    """Return the value of a literal or a constant that is an integer."""
    if isinstance(thing, Value) and thing.expr.op == "const" and is_integer(thing.kind.dtype):
        return int(thing.expr.value)
    number = thing.number if isinstance(thing, Literal) else None
    return number if isinstance(number, int) else None


def _length(thing: Thing) -> int | None:
    length = whole_number(thing)
    return length if length and 0 < length <= 4096 else None


def _is_wide(size: list[Thing]) -> bool:
    return [whole_number(thing) for thing in size] not in ([], [1])


def stored(listed: Table | Stored, place: Place) -> Stored:
    """Return a table as one node, which a branch or a loop can change."""
    if isinstance(listed, Stored):
        return listed
    items = elements(listed, place)
    kinds = {listed.element} if listed.element else {item.kind for item in items}
    if len(kinds) != 1:
        raise Unsupported("a table of this kind")
    whole = nodes.make("table", nodes.TABLE, *(item.expr for item in items), place=place)
    return Stored(whole, kinds.pop())


def table(items: Sequence[Thing], element: Kind, place: Place) -> Table:
    return Table(
        tuple(implicit("element", each, element, place) for each in items), element=element
    )


def elements(listed: Table, place: Place) -> list[Value]:
    """A table's items at run time."""
    if listed.untyped and len(set(map(type_name, listed.items))) > 1:
        raise Unsupported("a list whose items differ in type")
    return [materialize(each, place) for each in listed.items]


def implicit(context: str, thing: Thing, kind: Kind, place: Place) -> Value:
    """Convert a value for a declaration, an argument or another place that expects a type."""
    if type_name(thing) != type_name(kind):
        require(f"{context} T = _", kind, thing)
    return coerce(thing, kind, place)


def is_constant(item: Thing) -> bool:
    if isinstance(item, Value):
        return item.expr.is_constant
    return isinstance(item, Literal)


def _lanes(value: Value, lane: Kind, place: Place) -> Table:
    """A value's bits as lanes of a type that is no wider. Every Mojo target is little-endian."""
    whole, size = width(value.kind.dtype), width(lane.dtype)
    if size == whole:
        return Table((reinterpret(value, lane.dtype, place),))
    bits = _bits(value, place)
    shifted = (operators.binary(">>", bits, Literal(by), place) for by in range(0, whole, size))
    parts = (convert(each, Kind(f"uint{size}"), place) for each in shifted)
    return Table(tuple(reinterpret(each, lane.dtype, place) for each in parts))


def _bitcast(source: Thing, dtype: str, place: Place) -> Thing:
    if isinstance(source, Table):
        lanes = [materialize(each, place) for each in source.items]
        size = width(lanes[0].kind.dtype)
        if size * len(lanes) != width(dtype):
            raise Unsupported(f"a bitcast of this vector to {dtype}")
        source, whole = Literal(0), Kind(f"uint{width(dtype)}")
        for number, lane in enumerate(lanes):
            bits = convert(reinterpret(lane, f"uint{size}", place), whole, place)
            source = operators.binary(
                "|", source, operators.binary("<<", bits, Literal(number * size), place), place
            )
    split = _lanes(materialize(source, place), Kind(dtype), place)
    return split.items[0] if len(split.items) == 1 else split


def construct(made: Kind | TableType, given: Given, place: Place) -> Thing:
    keywords, things = [keyword for keyword, _ in given], [thing for _, thing in given]
    if isinstance(made, TableType):
        if keywords == [""] and isinstance(things[0], Table):
            return table(things[0].items, made.element, place)
        # One number alone has meant a length, a filling and an item, in different versions.
        if not any(keywords) and len(things) != 1:
            return table(things, made.element, place)
        if keywords == ["fill"] and made.length:
            return table(things * made.length, made.element, place)
        if keywords == ["capacity"]:
            return Table((), element=made.element)
        if keywords == ["length", "fill"] and (length := _length(things[0])):
            return table(things[1:] * length, made.element, place)
    elif keywords == ["from_bits"]:
        require("T(from_bits=_)", made, things[0])
        return reinterpret(materialize(things[0], place), made.dtype, place)
    elif keywords in ([], [""]):
        require(f"T({'_' * len(things)})", made, *things)
        return convert(things[0] if things else Literal(0), made, place)
    elif not any(keywords):
        return table(things, Kind(made.dtype), place)
    raise Unsupported("this constructor")


def call(callee: Named, given: Given, place: Place) -> Thing:
    function, holder = str(callee.target), callee.receiver
    things, keywords = [thing for _, thing in given], [keyword for keyword, _ in given]
    parameters = [thing for _, thing in callee.parameters]
    if function == "type_of" and isinstance(things[0] if things else None, Value):
        return materialize(things[0], place).kind
    if isinstance(holder, Named) and holder.target == "FPUtils" and not any(keywords):
        return fputils.call(function, holder, things, place)
    found = None if any(keywords) else _structural(function, holder, parameters, things, place)
    if found is not None:
        return found
    if function == "bitcast":
        del parameters[1:]  # The number of lanes follows from the types.
    form = "_." * (holder is not None) + function
    if parameters:
        form += f"[{', '.join('D' if isinstance(each, DType) else 'T' for each in parameters)}]"
    form += f"({', '.join('_' * len(things))})"
    if any(keywords) or not combinations(form):
        raise Unsupported(f"a call to `{function}`")
    receiver = [] if holder is None else [holder]
    require(form, *receiver, *parameters, *things)
    if parameters:
        return _parametric(function, parameters[0], [*receiver, *things], place)
    return _function(function, [*receiver, *things], place)


def _structural(
    function: str, holder: Thing | None, parameters: list[Thing], things: list[Thing], place: Place
) -> Thing | None:
    """The calls that only arrange tables and pointers, whatever these hold."""
    match function, holder, parameters, things:
        case "materialize", None, [constant], []:
            return constant if isinstance(constant, Table | Stored | Value) else None
        case "len", None, [], [Table() as listed]:
            return coerce(Literal(len(listed.items)), INT, place)
        case "len", None, [], [Stored() as built]:
            return Value(nodes.make("length", "int64", built.table, place=place), INT)
        case "copy", Stored() | Table() | Value(kind=Kind(struct=Symbol())), [], []:
            return holder
        case _, Pointer() as pointer, [Kind() as kind], [] if function in POINTER_CASTS:
            return pointer._replace(kind=kind)
        case "load" | "unsafe_load", Pointer() as pointer, [], [] | [Literal()]:
            return subscript(pointer, [("", thing) for thing in things], place)
    return None


def _parametric(function: str, first: Thing, things: list[Thing], place: Place) -> Thing:
    if not isinstance(first, DType):
        return things[0]  # `rebind`, to the type that it has.
    if function == "bitcast":
        return _bitcast(things[0], first.name, place)
    if function == "nan" and first.name in _QUIET_NANS:
        return Value(nodes.bits(first.name, _QUIET_NANS[first.name]), Kind(first.name))
    if not things:
        return coerce(Literal(_INFINITIES.get(function, math.nan)), Kind(first.name), place)
    value = materialize(things[0], place)
    if function == "to_bits":
        value = _bits(value, place)
    return convert(value, Kind(first.name, vector=value.kind.vector), place)


def _function(function: str, things: list[Thing], place: Place) -> Thing:
    """A function or a method, whose receiver comes first."""
    if function in ("min", "max", "copysign"):
        a, b = unify(things[0], things[1], place)
        return (
            _copysign(a, b, place)
            if function == "copysign"
            else operate(function, a.kind, place, a, b)
        )
    if function == "divmod":
        return Table(
            tuple(operators.binary(each, things[0], things[1], place) for each in ("//", "%"))
        )
    if function == "pow":
        return operators.power(things[0], things[1], place)
    value = materialize(things[0], place)
    if function in _LANE_COMPARISONS:
        return _compare_lanes(_LANE_COMPARISONS[function], value, things[1], place)
    match function:
        case "copy":
            return value
        case "to_bits":
            return _bits(value, place)
        case "select":
            return operators.choose(value, things[1], things[2], place, "blend")
        case "clamp":
            low, high = (coerce(each, value.kind, place) for each in things[1:])
            capped = operate("min", value.kind, place, value, high)
            return operate("max", value.kind, place, capped, low)
        case "ldexp":
            scale = operators.two_to_the(
                function, convert(things[1], value.kind, place), place, value
            )
            return operators.binary("*", value, scale, place)
        case "frexp":
            parts = ("significand", "exponent")
            return Table(tuple(operate(each, value.kind, place, value) for each in parts))
        case "exp2":
            return operators.two_to_the(function, value, place)
        case "isnan" | "isinf" | "isfinite":
            return operate(function, MASK, place, value)
        case "count_leading_zeros":
            return operate("clz", value.kind, place, value)
        case "bit_width":
            zeros = operate("clz", value.kind, place, value)
            return operators.binary("-", Literal(width(value.kind.dtype)), zeros, place)
    return operate(function, value.kind, place, value)


def _bits(value: Value, place: Place) -> Value:
    return reinterpret(value, f"uint{width(value.kind.dtype)}", place)


def _compare_lanes(symbol: str, left: Value, right: Thing, place: Place) -> Value:
    if symbol == "!=":  # Unlike the operator, `ne` is False for a NaN.
        below, above = (operators.compare(each, left, right, place) for each in "<>")
        return operate("or", MASK, place, below, above)
    result = operators.compare(symbol, left, right, place)
    return Value(result.expr, result.kind._replace(builtin=False))


def _copysign(size: Value, sign: Value, place: Place) -> Value:
    bits, a, b = width(size.kind.dtype), _bits(size, place), _bits(sign, place)
    low = operators.binary("&", a, Literal((1 << bits - 1) - 1), place)
    high = operators.binary("&", b, Literal(1 << bits - 1), place)
    return reinterpret(
        materialize(operators.binary("|", low, high, place), place), size.kind.dtype, place
    )


def lanes_of(value: Value) -> Thing:
    """What a width parameter is bound to by an argument."""
    return Open() if value.kind.vector else Literal(1)
