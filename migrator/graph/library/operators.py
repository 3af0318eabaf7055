"""Lower Mojo's literals and operators on numbers."""

import operator as python
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from typing import Any

from migrator.graph.values import (
    BOOL,
    INT,
    Choice,
    Kind,
    Literal,
    Table,
    Thing,
    Unsupported,
    Value,
    coerce,
    convert,
    materialize,
    narrowed,
    operate,
    reinterpret,
    truth,
)
from migrator.mojo.types.infer import BINARY
from migrator.prover.ir import FLOATS, HALVES, Place, is_integer

_LARGEST_EXPONENT = 4096
COMPARISONS = {symbol: BINARY[symbol] for symbol in ("<", "<=", ">", ">=", "==", "!=")}

# The exponents at which each way to raise two is exact on every compiler and CPU.
EXACT_POWERS = {"exp2": (-126, 126), "ldexp": (-126, 127), "**": (-127, 130)}
_EXACT_FLOAT64_POWERS = (-152, 130)


def number(spelling: str, is_float: bool) -> Literal:
    digits = spelling.replace("_", "").lower()
    if len(digits) > 1000 or (
        is_float and abs(int(digits.partition("e")[2] or 0)) > _LARGEST_EXPONENT
    ):
        raise Unsupported("an enormous literal")
    return Literal(Fraction(digits) if is_float else int(digits, 10 if digits.isdigit() else 0))


def unary(symbol: str, operand: Thing, place: Place) -> Thing:
    if isinstance(operand, Literal):
        if symbol == "+":  # It makes an Int or a Float64 of a literal.
            return _folded("*", operand, Literal(1, finite_width=True))
        if symbol == "~" and isinstance(operand.number, int):
            return replace(operand, number=~operand.number)
        if symbol == "-" and operand.number == 0 and not isinstance(operand.number, int):
            return Literal(Fraction(0) if isinstance(operand.number, float) else -0.0)
        if symbol == "-":
            return replace(operand, number=-operand.number)
    if symbol == "+":
        return operand
    value = materialize(operand, place)
    dtype = value.kind.dtype
    if dtype in HALVES:
        sign = Literal(0x8000)
        flipped = binary("^", reinterpret(value, "uint16", place), sign, place)
        return reinterpret(materialize(flipped, place), dtype, place)
    if symbol == "-" and dtype in FLOATS:
        return operate("neg", value.kind, place, value)
    if symbol == "~" and dtype == "bool":
        return operate("not", value.kind, place, value)
    return binary("-", Literal(0 if symbol == "-" else -1), value, place)


def unify(left: Thing, right: Thing, place: Place) -> tuple[Value, Value]:
    """Bring two operands to one type."""
    kinds = [each.kind for each in (left, right) if isinstance(each, Value)]
    if not kinds:
        return unify(materialize(left, place), materialize(right, place), place)
    kind = next((each for each in kinds if each != INT), INT)
    kind = kind._replace(vector=any(each.vector for each in kinds))
    return coerce(left, kind, place), coerce(right, kind, place)


def binary(symbol: str, left: Thing, right: Thing, place: Place) -> Thing:
    if isinstance(left, Literal) and isinstance(right, Literal):
        return _folded(symbol, left, right)
    if symbol == "**":
        return power(left, right, place)
    a, b = unify(left, right, place)
    if a.kind.dtype in HALVES:
        x, y = (convert(each, each.kind._replace(dtype="float32"), place) for each in (a, b))
        wide = operate(BINARY[symbol], x.kind, place, x, y)
        if a.kind.dtype == "bfloat16":
            return narrowed(wide, a.kind.dtype, place)
        # A Float32 has enough bits that rounding it once more gives the nearest Float16.
        return operate("rounded_product" if symbol == "*" else "rounded", a.kind, place, wide)
    return operate(BINARY[symbol], a.kind, place, a, b)


def compare(symbol: str, left: Thing, right: Thing, place: Place) -> Value:
    if symbol in ("in", "not in") and isinstance(right, Table):
        found = truth(False)
        for item in right.items:
            found = operate("or", BOOL, place, found, compare("==", left, item, place))
        return found if symbol == "in" else operate("not", BOOL, place, found)
    if isinstance(left, Literal) and isinstance(right, Literal):
        if left.finite_width or right.finite_width:
            _folded("-", left, right)
        return truth(getattr(python, COMPARISONS[symbol])(left.number, right.number))
    a, b = unify(left, right, place)
    if a.kind.dtype in HALVES:
        a, b = (convert(each, Kind("float32"), place) for each in (a, b))
    if symbol in (">", ">="):
        a, b = b, a
    if symbol not in ("==", "!="):
        return operate("le" if "=" in symbol else "lt", BOOL, place, a, b)
    if a == b and a.kind.dtype in FLOATS:
        # Intervals forget that both sides are one value, so name the idiom.
        equal = operate("not", BOOL, place, operate("isnan", BOOL, place, a))
    else:
        equal = operate("eq", BOOL, place, a, b)
    return equal if symbol == "==" else operate("not", BOOL, place, equal)


def logical(word: str, left: Thing, right: Thing, place: Place) -> Value:
    """`and` or `or`. The right side runs only where it is needed."""
    a, b = materialize(left, place), materialize(right, place)
    sides = (b, truth(False)) if word == "and" else (truth(True), b)
    return operate("select", a.kind if a.kind == b.kind else BOOL, place, a, *sides)


def choose(
    condition: Value, then: Thing, otherwise: Thing, place: Place, name: str = "select"
) -> Thing:
    if name == "select" and all(isinstance(each, Literal | Choice) for each in (then, otherwise)):
        return Choice(condition.expr, then, otherwise)
    a, b = unify(then, otherwise, place)
    return operate(name, a.kind, place, condition, a, b)


def power(base: Thing, exponent: Thing, place: Place) -> Value:
    count = materialize(exponent, place)
    if isinstance(base, Literal) and (isinstance(base.number, int) or count.kind.dtype in FLOATS):
        base = coerce(base, count.kind, place)
    value = materialize(base, place)
    if is_integer(value.kind.dtype) and value == coerce(Literal(2), value.kind, place):
        return materialize(binary("<<", coerce(Literal(1), value.kind, place), count, place), place)
    if value.kind.dtype not in FLOATS or value != coerce(Literal(2), value.kind, place):
        raise Unsupported("a power of anything but a constant 2")
    is_slow = count.kind.dtype in FLOATS  # It goes through a logarithm.
    return two_to_the("**", convert(count, value.kind, place), place, is_slow=is_slow)


def two_to_the(
    function: str,
    exponent: Value,
    place: Place,
    times: Value | None = None,
    *,
    is_slow: bool = False,
) -> Value:
    kind = exponent.kind
    limits = EXACT_POWERS[function] if kind.dtype == "float32" else _EXACT_FLOAT64_POWERS
    low, high = (coerce(Literal(limit), Kind(kind.dtype), place) for limit in limits)
    if times and kind.dtype == "float32":  # From 1 up, every way to scale by 2^128 overflows.
        is_large = compare(">=", operate("abs", kind, place, times), Literal(1), place)
        high = operate("blend", kind, place, is_large, coerce(Literal(128), kind, place), high)
    if function == "exp2" and kind.dtype == "float32":  # It clamps its argument.
        for symbol, limit in (("<", low), (">", high)):
            exponent = operate(
                "blend", kind, place, compare(symbol, exponent, limit, place), limit, exponent
            )
    return operate("power" if is_slow else "pow2", kind, place, exponent, low, high)


def _folded(symbol: str, left: Literal, right: Literal) -> Literal:
    result = _fold(symbol, left.number, right.number)
    if symbol != "**" and not left.finite_width and not right.finite_width:
        return result
    numbers: list[Any] = [left.number, right.number, result.number]
    if isinstance(result.number, int):
        exact = all(abs(each) < 2**63 for each in numbers)
        exact = exact and (symbol not in ("<<", ">>") or right.number < 64)
    else:
        exact = all(abs(each) < 2**1023 and float(each) == each for each in numbers)
    if not exact:
        raise Unsupported("arithmetic on a literal power or a `+` literal, which may wrap or round")
    return replace(result, finite_width=True)


def _fold(symbol: str, a: int | Fraction | float, b: int | Fraction | float) -> Literal:
    whole = isinstance(a, int) and isinstance(b, int)
    if (
        isinstance(a, float)
        or isinstance(b, float)
        or (not whole and symbol not in ("+", "-", "*", "/", "**"))
    ):
        raise Unsupported(f"`{symbol}` on these literals")
    if symbol == "/" and b == 0:
        if isinstance(b, int):
            raise Unsupported("a division by the literal 0, on which compilers disagree")
        return Literal(float("nan"))
    size = max(
        abs(each).bit_length()
        for number in (a, b)
        for each in (number.numerator, number.denominator)
    )
    if size > 4 * _LARGEST_EXPONENT or (
        symbol in ("**", "<<") and abs(b.numerator) > _LARGEST_EXPONENT
    ):
        raise Unsupported("an enormous literal")
    if symbol == "**" and (
        abs(a) != 2 or b.denominator != 1 or (whole and b.numerator < 0) or abs(b.numerator) > 126
    ):
        raise Unsupported("a literal power of anything but 2")
    function: Callable[[Any, Any], Any] = getattr(python, f"__{BINARY[symbol]}__")
    try:
        result = function(Fraction(a) if symbol == "/" or not whole else a, b)
    except (ValueError, ZeroDivisionError) as error:
        raise Unsupported(f"`{a} {symbol} {b}`") from error
    negative_zero = (
        result == 0
        and isinstance(result, Fraction)
        and symbol in "*/"
        and min(a.numerator, b.numerator) < 0
    )
    return Literal(-0.0 if negative_zero else result)
