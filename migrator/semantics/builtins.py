"""Lower the standard library's types, functions and methods that conversion code uses."""

import math
from fractions import Fraction

from migrator.index.types import POINTER_CASTS, SCALARS, SEQUENCES
from migrator.semantics import operators
from migrator.semantics.formats import FORMATS
from migrator.semantics.ir import FLOATS, Call, Const, Place, Var, is_integer, nodes, width
from migrator.semantics.operators import numeric, unify
from migrator.semantics.values import (
    BOOL,
    INT,
    DType,
    Kind,
    Lanes,
    Literal,
    Named,
    Pointer,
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

Given = list[tuple[str, Thing]]

_KINDS = {"Int": INT, "UInt": Kind("uint64", builtin=True), "Bool": BOOL}
_DTYPES = frozenset({*SCALARS.values(), "bool"})
_INFINITIES = {
    "inf": math.inf,
    "infinity": math.inf,
    "neg_inf": -math.inf,
    "negative_infinity": -math.inf,
}
_LANE_COMPARISONS = {name: symbol for symbol, name in operators.COMPARISONS.items()}


def name(spelling: str) -> Thing:
    return Kind(SCALARS[spelling]) if spelling in SCALARS else _KINDS.get(spelling, Named(spelling))


def attribute(holder: Thing, member: str, place: Place) -> Thing:
    if holder == Named("DType") and member in _DTYPES:
        return DType(member)
    if holder == Named("FloatLiteral") and member in ("nan", *_INFINITIES):
        return Literal(_INFINITIES.get(member, math.nan))
    if isinstance(holder, Kind) and member in ("MAX", "MIN", "MAX_FINITE", "MIN_FINITE"):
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
        if base.target in SEQUENCES and isinstance(things[0], Kind):
            length = things[-1].number if isinstance(things[-1], Literal) else None
            return TableType(
                things[0], length if isinstance(length, int) and length <= 4096 else None
            )
        if base.target == "Tuple" and all(isinstance(each, Kind) for each in things):
            return TupleType(tuple(each for each in things if isinstance(each, Kind)))
    if isinstance(base, Named):
        return base._replace(parameters=tuple(given))
    if isinstance(base, Pointer):
        base, things = _lanes(base.pointee, base.kind, place), things or [Literal(0)]
    if (
        isinstance(base, Value)
        and not base.kind.vector
        and not base.kind.struct
        and things == [Literal(0)]
    ):
        return base
    if isinstance(base, Table) and len(things) == 1 and base.items and base.filled_by is None:
        at = things[0].number if isinstance(things[0], Literal) else None
        if isinstance(at, int) and 0 <= at < len(base.items):
            return materialize(base.items[at], place)
        items = [materialize(each, place) for each in base.items]
        index = materialize(things[0], place)
        if (
            len({each.kind for each in items}) == 1
            and is_integer(index.kind.dtype)
            and all(map(is_constant, items))
        ):
            return operate("lookup", items[0].kind, place, convert(index, INT, place), *items)
    raise Unsupported("this subscript")


def _is_wide(size: list[Thing]) -> bool:
    return size not in ([], [Literal(1)], [Value(Const("int64", 1), INT)])


def table(items: list[Thing], element: Kind | None, place: Place) -> Table:
    if element is None and any(
        isinstance(each, Literal) and not isinstance(each.number, int) for each in items
    ):
        items = [
            Literal(Fraction(i.number))
            if isinstance(i, Literal) and isinstance(i.number, int)
            else i
            for i in items
        ]
    return Table(tuple(coerce(each, element, place) if element else each for each in items))


def is_constant(item: Thing) -> bool:
    if isinstance(item, Value):
        return not any(isinstance(node, Var | Call) for node in nodes(item.expr))
    return isinstance(item, Literal)


def _lanes(value: Value, lane: Kind, place: Place) -> Table:
    """A value's bits as lanes of a type that is no wider. Every Mojo target is little-endian."""
    whole, size = width(value.kind.dtype), width(lane.dtype)
    if size == whole:
        return Table(
            (
                Value(
                    reinterpret(value, lane.dtype, place).expr,
                    lane._replace(vector=value.kind.vector),
                ),
            )
        )
    if size < 8 or size > whole or value.kind.vector:
        raise Unsupported(f"a bitcast from {value.kind.dtype} to {lane.dtype}")
    bits = reinterpret(value, f"uint{whole}", place)
    shifted = (operators.binary(">>", bits, Literal(by), place) for by in range(0, whole, size))
    parts = (convert(each, Kind(f"uint{size}"), place) for each in shifted)
    return Table(tuple(reinterpret(each, lane.dtype, place) for each in parts))


def _bitcast(source: Thing, dtype: str, place: Place) -> Thing:
    if isinstance(source, Table):
        lanes = [materialize(each, place) for each in source.items]
        size = width(lanes[0].kind.dtype) if lanes else 0
        if size < 8 or size * len(lanes) != width(dtype):
            raise Unsupported(f"a bitcast of this vector to {dtype}")
        source, whole = Literal(0), Kind(f"uint{width(dtype)}")
        for number, lane in enumerate(lanes):
            bits = convert(reinterpret(lane, f"uint{size}", place), whole, place)
            source = operators.binary(
                "|", source, operators.binary("<<", bits, Literal(number * size), place), place
            )
    if not isinstance(source, Value):
        raise Unsupported("a bitcast of something that has no type")
    split = _lanes(source, Kind(dtype), place)
    return split.items[0] if len(split.items) == 1 else split


def construct(made: Kind | TableType, given: Given, place: Place) -> Thing:
    keywords, things = [keyword for keyword, _ in given], [thing for _, thing in given]
    if isinstance(made, TableType) and not any(keywords):
        listed = things[0].items if len(things) == 1 and isinstance(things[0], Table) else things
        return table(list(listed), made.element, place)
    if isinstance(made, TableType) and keywords == ["fill"] and made.length:
        return table(things * made.length, made.element, place)
    if isinstance(made, Kind):
        if keywords == ["from_bits"]:
            bits = convert(things[0], Kind(f"uint{width(made.dtype)}", vector=made.vector), place)
            return reinterpret(bits, made.dtype, place)
        if keywords in ([], [""]):
            return convert(things[0] if things else Literal(0), made, place)
        if not any(keywords):
            return table(things, Kind(made.dtype), place)
    raise Unsupported("this constructor")


def call(callee: Named, given: Given, place: Place) -> Thing:
    function, things = str(callee.target), [thing for _, thing in given]
    parameters = [thing for _, thing in callee.parameters]
    keywords = [keyword for keyword, _ in given]
    found: Thing | None = None
    if (
        function in ("UnsafePointer", "Pointer")
        and keywords == ["to"]
        and isinstance(things[0], Value)
    ):
        found = Pointer(things[0], things[0].kind)
    elif any(keywords):
        pass
    elif callee.receiver is not None:
        found = _method(callee.receiver, function, parameters, things, place)
    elif parameters:
        found = _parametric(function, parameters, things, place)
    elif things:
        found = _function(function, things, place)
    if found is None:
        raise Unsupported(f"a call to `{function}`")
    return found


def _parametric(
    function: str, parameters: list[Thing], things: list[Thing], place: Place
) -> Thing | None:
    first = parameters[0]
    if function == "materialize" and not things:
        return first
    if function == "rebind" and isinstance(first, Kind) and len(things) == 1:
        return coerce(things[0], first, place)
    if not isinstance(first, DType):
        return None
    if function == "bitcast" and len(things) == 1:
        return _bitcast(things[0], first.name, place)
    if function in ("nan", "inf", "neg_inf") and not things:
        return coerce(Literal(_INFINITIES.get(function, math.nan)), Kind(first.name), place)
    return None


def _function(function: str, things: list[Thing], place: Place) -> Thing | None:
    if function == "len" and isinstance(things[0], Table):
        return coerce(Literal(len(things[0].items)), INT, place)
    if function in ("min", "max", "copysign") and len(things) == 2:
        a, b = map(numeric, unify(things[0], things[1], place))
        return (
            _copysign(a, b, place)
            if function == "copysign"
            else operate(function, a.kind, place, a, b)
        )
    if function == "clamp" and len(things) == 3:
        return _method(things[0], function, [], things[1:], place)
    if function == "pow" and len(things) == 2:
        return operators.power(things[0], things[1], place)
    value = numeric(materialize(things[0], place))
    is_float = value.kind.dtype in FLOATS
    if function == "ldexp" and len(things) == 2:
        scale = operators.two_to_the(function, convert(things[1], value.kind, place), place)
        return operators.binary("*", value, scale, place)
    if len(things) != 1:
        return None
    if function == "exp2":
        return operators.two_to_the(function, value, place)
    if function == "abs" or (is_float and function in ("floor", "ceil", "trunc", "round")):
        return operate(function, value.kind, place, value)
    if function in ("isnan", "isinf", "isfinite") and is_float:
        return operate(function, BOOL, place, value)
    if function in ("count_leading_zeros", "bit_width") and is_integer(value.kind.dtype):
        zeros = operate("clz", value.kind, place, value)
        size = Literal(width(value.kind.dtype))
        return (
            zeros
            if function == "count_leading_zeros"
            else operators.binary("-", size, zeros, place)
        )
    return None


def _copysign(size: Value, sign: Value, place: Place) -> Value:
    bits = width(size.kind.dtype)
    a, b = (reinterpret(each, f"uint{bits}", place) for each in (size, sign))
    low = operators.binary("&", a, Literal((1 << bits - 1) - 1), place)
    high = operators.binary("&", b, Literal(1 << bits - 1), place)
    return reinterpret(
        materialize(operators.binary("|", low, high, place), place), size.kind.dtype, place
    )


def _method(
    holder: Thing, method: str, parameters: list[Thing], things: list[Thing], place: Place
) -> Thing | None:
    first = parameters[0] if parameters else None
    if isinstance(holder, Pointer):
        if (
            method in POINTER_CASTS
            and isinstance(first, Kind)
            and not first.vector
            and not first.struct
        ):
            return holder._replace(kind=first)
        return (
            subscript(holder, [], place) if method == "load" and not things and not first else None
        )
    if method == "copy" and not things:
        return holder
    if not isinstance(holder, Value) or holder.kind.struct:
        return None
    vector = holder.kind.vector
    if method == "cast" and isinstance(first, DType):
        return convert(holder, Kind(first.name, vector=vector), place)
    if method == "to_bits" and (holder.kind.dtype in FLOATS or holder.kind.dtype in FORMATS):
        bits = reinterpret(holder, f"uint{width(holder.kind.dtype)}", place)
        return (
            convert(bits, Kind(first.name, vector=vector), place)
            if isinstance(first, DType)
            else bits
        )
    if method == "ne" and len(things) == 1:  # Unlike `!=`, it is False for a NaN.
        below, above = (operators.compare(each, holder, things[0], place) for each in "<>")
        return operate("or", BOOL, place, below, above)
    if method in _LANE_COMPARISONS and len(things) == 1:
        return operators.compare(_LANE_COMPARISONS[method], holder, things[0], place)
    if method == "select" and holder.kind.dtype == "bool" and len(things) == 2:
        return operators.choose(holder, things[0], things[1], place, "select")
    if method == "clamp" and len(things) == 2:
        low, high = (coerce(each, numeric(holder).kind, place) for each in things)
        return operate(
            "max", holder.kind, place, operate("min", holder.kind, place, holder, high), low
        )
    return None


def lanes_of(value: Value) -> Thing:
    """What a width parameter is bound to by an argument."""
    return Lanes() if value.kind.vector else Literal(1)
