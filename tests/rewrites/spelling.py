"""The ways to write the small steps of a conversion, for scalars and for SIMD vectors."""

import re

METHODS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}


def grouped(expression):
    """Put an expression in parentheses, unless it is a name, a call or a subscript."""
    outside = expression
    while (shorter := re.sub(r"\([^()\[\]]*\)|\[[^()\[\]]*\]", "", outside)) != outside:
        outside = shorter
    if re.fullmatch(r"[\w.]*", outside):
        return expression
    return f"({expression})"


def dtype_of(scalar):
    """Return `DType.uint8` for `UInt8`, and `dtype` for `Scalar[dtype]`."""
    if scalar.startswith("Scalar["):
        return scalar.removeprefix("Scalar[").removesuffix("]")
    return f"DType.{scalar.lower()}"


class Spelling:
    """With `lanes`, every type is a vector of that width, and every condition is a mask."""

    def __init__(self, choices, shadowed, lanes=None):
        self.choices = choices.within("spelling")
        self.shadowed = shadowed
        self.lanes = lanes
        self.integer = self.type("Int32") if lanes else "Int"

    def type(self, scalar):
        if self.lanes:
            return f"SIMD[{dtype_of(scalar)}, {self.lanes}]"
        return scalar

    def convert(self, expression, scalar):
        if self.lanes and not re.fullmatch(r"0x\w+|[\d.]+", expression):
            return f"{grouped(expression)}.cast[{dtype_of(scalar)}]()"
        return f"{self.type(scalar)}({expression})"

    def as_integer(self, expression):
        return self.convert(expression, "Int32" if self.lanes else "Int")

    def compare(self, left, operator, right):
        if self.lanes:
            return f"{grouped(left)}.{METHODS[operator]}({right})"
        return f"{grouped(left)} {operator} {right}"

    def both(self, first, second):
        return f"{first} & {second}" if self.lanes else f"{first} and {second}"

    def choose(self, condition, chosen, other):
        if self.lanes:
            return f"{grouped(condition)}.select({chosen}, {other})"
        return f"{chosen} if {condition} else {grouped(other)}"

    def bits_of(self, value):
        if self._uses("bitcast"):
            return f"bitcast[DType.uint32, {self.lanes or 1}]({value})"
        return f"{grouped(value)}.to_bits[DType.uint32]()"

    def float_of(self, integer):
        return self.reinterpret(self.convert(integer, "UInt32"), "DType.float32")

    def reinterpret(self, bits, dtype):
        if not self._uses("bitcast"):
            return f"SIMD[{dtype}, {self.lanes or 1}](from_bits={bits})"
        if self.lanes:
            return f"bitcast[{dtype}, {self.lanes}]({bits})"
        return f"bitcast[{dtype}]({bits})"

    def is_nan(self, value):
        if self._uses("isnan"):
            return f"isnan({value})"
        if self.lanes:
            return f"~{self.compare(value, '==', value)}"
        return self.compare(value, "!=", value)

    def is_infinite(self, value):
        if self._uses("isinf"):
            return f"isinf({value})"
        return self.compare(f"abs({value})", ">", "Float32.MAX_FINITE")

    def nan(self):
        if not self.lanes and self._uses("nan"):
            return "nan[DType.float32]()"
        return self.float_of("0x7FC00000")

    def infinity(self):
        if not self.lanes and self._uses("inf"):
            return "inf[DType.float32]()"
        return self.float_of("0x7F800000")

    def power_of_two(self, exponent, real):
        """Return a scalar of the type `real` that is two to the power of an Int."""
        if real.startswith("Scalar["):  # `exp2` and `ldexp` want proof that a dtype is a float.
            return f"({real}(2) ** {grouped(exponent)})"
        powers = {
            "operator": f"{real}(2) ** {grouped(exponent)}",
            "exp2": f"exp2({real}({exponent}))",
            "ldexp": f"ldexp({real}(1), Int32({exponent}))",
        }
        return grouped(powers[self.choices.pick("power", list(powers))])

    def _uses(self, function):
        return function != self.shadowed and not self.choices.chance(f"no {function}", 0.25)
