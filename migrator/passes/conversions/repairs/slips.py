"""List the small edits that could undo a slip, the likeliest first."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from tree_sitter import Node

from migrator.catalog.formats import Format
from migrator.editing.codegen import Ends, float_literal
from migrator.mojo.syntax.edits import Edit
from migrator.mojo.syntax.nodes import (
    arguments,
    child,
    enclosing,
    field_text,
    is_condition,
    line,
    parent,
    parts,
    statements,
    text,
    unwrap,
    walk,
)
from migrator.mojo.syntax.precedence import LEVELS, binding, demand

_TIES = {"<": "<=", "<=": "<", ">": ">=", ">=": ">", "lt": "le", "le": "lt", "gt": "ge", "ge": "gt"}
_OPERATORS = {
    "|": ("+",),
    "+": ("-", "|"),
    "-": ("+",),
    "&": ("|",),
    "^": ("|",),
    "<<": (">>",),
    ">>": ("<<",),
    "and": ("or",),
    "or": ("and",),
    "==": ("!=", ">=", "<=", ">"),
    "!=": ("==",),
    "<": (">",),
    ">": ("<",),
    ">=": ("==",),
}
_NAMES = {
    "min": ("max",),
    "max": ("min",),
    "floor": ("round",),
    "trunc": ("round",),
    "ceil": ("round",),
    "Int8": ("UInt8",),
    "Int16": ("UInt16", "Int32"),
    "Int32": ("UInt32", "Int64"),
    "UInt8": ("UInt16", "UInt32"),
    "UInt16": ("UInt32",),
    "UInt32": ("UInt64",),
}
_NAMES |= {name.lower(): tuple(map(str.lower, new)) for name, new in _NAMES.items()}
_OPERATIONS = ("binary_operator", "boolean_operator", "comparison", "augmented_assignment")
_CONSTANT = re.compile(r"(?:[-+*/(), \[\]]|\d[\w.]*|Float\d+(?:\.\w+)?|DType\.\w+|inf|nan)++")


class Slip(NamedTuple):
    """Some code, and what may have been meant. If that is nothing, it is a side of an `or`."""

    node: Node
    meant: str
    special: str = ""
    """`nan` or `infinity`, if that is what it gives. The library's name for it needs an import."""
    added: Edit | None = None
    """A new case, which comes with it."""

    @property
    def edits(self) -> list[Edit]:
        return [self._in_place, self.added] if self.added else [self._in_place]

    @property
    def _in_place(self) -> Edit:
        if self.meant:
            return Edit(self.node.start_byte, self.node.end_byte, (self.meant,))
        left, right = (child(parent(self.node), side) for side in ("left", "right"))
        if self.node == left:
            return Edit(left.start_byte, right.start_byte, ())
        return Edit(left.end_byte, right.end_byte, ())

    def __str__(self) -> str:
        fate = f"becomes `{self.meant}`" if self.meant else "goes"
        if self.added:
            fate += ", and a case is added after it"
        return f"`{text(self.node)}` {fate} (line {line(self.node)})"

    @property
    def is_tie(self) -> bool:
        return _TIES.get(text(self.node)) == self.meant


def likely_slips(nodes: list[Node], hints: Mapping[float, list[float]]) -> Iterator[Slip]:
    """Yield the edits that the faults point to. `hints` maps a number to what should be there."""
    for node in nodes:
        if (number := number_in(node)) is not None:
            others = hints.get(number if node.type == "integer" else _single(number), [])
            yield from (Slip(node, new) for other in others if (new := spelled(other, node)))
    for node in nodes:
        if sign := _comparison(node):
            yield Slip(sign, _TIES[text(sign)])
        yield from _sign_of_zero(node)
    for node in nodes:
        if node.type == "comparison" and (sign := _comparison(node)):
            yield from _moved_bounds(node, _TIES[text(sign)], hints)


def also_scaled(slips: Iterable[Slip], scale: str) -> Iterator[Slip]:
    """Add the scale where a decoder returned zero, which had no need of it."""
    for slip in slips:
        yield slip
        if scale and number_in(slip.node) == 0:
            statement = enclosing(slip.node, "return_statement")
            if statement and _CONSTANT.fullmatch(text(parts(statement)[0])):
                yield Slip(parts(statement)[0], f"{slip.meant} * {scale}")


def _moved_bounds(test: Node, turned: str, hints: Mapping[float, list[float]]) -> Iterator[Slip]:
    """A bound that moves may have to take its tie along: `x <= 0` becomes `x < least`."""
    bound = child(test, "right")
    number = number_in(bound)
    for other in hints.get(_single(number), []) if number is not None else ():
        if new := spelled(other, bound):
            yield Slip(test, f"{field_text(test, 'left')} {turned} {new}")


def other_slips(nodes: list[Node], form: Format, *, encodes: bool) -> Iterator[Slip]:
    for node in nodes:
        yield from _roundings(node, form) if encodes else _unsigned(node, form)
        yield from _widened_first(node)
        yield from _negated(node)
    wholes = [(node, number_in(node) or 0) for node in nodes if node.type == "integer"]
    steps = [(node, whole + step) for node, whole in wholes for step in (1, -1)]
    # Where two edits would do, the one that gives the format's own bias is what was meant.
    for node, other in sorted(steps, key=lambda step: step[1] not in (form.bias, 127 - form.bias)):
        yield from _numbers(node, [other])
    for node in nodes:
        yield from _operators(node)
    for node in nodes:
        if (number := number_in(node)) is not None:
            yield from _numbers(node, _near(node, number, form))
    yield from _narrower_tests(nodes, form)


def masked(nodes: list[Node], mask: int) -> list[Node]:
    """Return the declarations of variables that apply a mask."""
    masking = re.compile(rf"& *(?:{mask}|0x0*{mask:x}|0b0*{mask:b})\b", re.IGNORECASE)
    declared = (node for node in nodes if node.type == "variable_declaration")
    return [node for node in declared if masking.search(text(node).replace("_", ""))]


def declared_before(declarations: list[Node], code: Node) -> list[str]:
    return [field_text(node, "left") for node in declarations if node.end_byte < code.start_byte]


def _narrower_tests(nodes: list[Node], form: Format) -> Iterator[Slip]:
    """A test of the exponent may lack one of the mantissa: `e == 15 and m == 7`."""
    fractions = masked(nodes, (1 << form.mantissa) - 1)
    for node in nodes:
        if field_text(node, "operator") == "==" and is_condition(node):
            tested = {text(part) for part in walk(enclosing(node, "boolean_operator") or node)}
            names = declared_before(fractions, node)
            # A second test of the same field could only make the branch dead.
            for name in (name for name in names if name not in tested):
                for more in (f"== {(1 << form.mantissa) - 1}", "== 0", "!= 0"):
                    yield Slip(node, f"{text(node)} and {name} {more}")


def special_results(nodes: list[Node], dtype: str, ends: Ends) -> Iterator[Slip]:
    """Yield a NaN and an infinity for each constant that a decoder returns."""
    for node in nodes:
        value = next(iter(parts(node)), None) if node.type == "return_statement" else None
        if value and _CONSTANT.fullmatch(text(value)):
            for special, name in (("nan", ends.nan), ("infinity", ends.inf)):
                yield Slip(value, f"{name}[DType.{dtype}]()", special)


def shortened_tests(body: Node) -> Iterator[Slip]:
    """Yield the removal of each side of an `a or b` that a function's own statements test."""
    for statement in statements(body):
        test = statement.child_by_field_name("condition")
        if test and field_text(test, "operator") == "or" and "\n" not in text(test):
            yield from (Slip(child(test, side), "") for side in ("right", "left"))


def _comparison(node: Node) -> Node | None:
    field = {"comparison": "operator", "attribute": "attribute"}.get(node.type)
    return child(node, field) if field and field_text(node, field) in _TIES else None


def _sign_of_zero(node: Node) -> Iterator[Slip]:
    """`x < 0` takes -0.0 for a positive number, and `0.0` may be meant to be that."""
    if node.type == "comparison" and (found := re.fullmatch(r"(\w+) < 0(?:\.0)?", text(node))):
        yield Slip(node, f"{found[1]}.to_bits[DType.uint32]() >> 31 != 0")
    if (
        text(node) in ("0", "0.0")
        and not node.child_count
        and parent(node).type in ("list", "arguments")
    ):
        yield Slip(node, "-0.0")


def _roundings(node: Node, form: Format) -> Iterator[Slip]:
    """Yield the ways to make a shift, a bias or a cast round to the nearest even value."""
    shift, operator = 23 - form.mantissa, field_text(node, "operator")
    half = 1 << shift - 1
    if node.type in _OPERATIONS and unwrap(child(node, "left")).type == "identifier":
        word, right = field_text(node, "left"), child(node, "right")
        bias = f"0x{half - 1:X} + (({word} >> {shift}) & 1)"
        if operator in ("+", "+=") and number_in(right) in (half, half - 1):
            yield Slip(right, bias)
        if operator == ">>" and number_in(right) == shift:
            yield Slip(child(node, "left"), f"({word} + {bias})")
    if node.type == "call" and len(given := arguments(node)) == 1:
        name, value = field_text(node, "function"), given[0][1]
        is_plus_half = field_text(value, "operator") == "+" and field_text(value, "right") == "0.5"
        rounded = f"round({text(child(value, 'left') if is_plus_half else value)})"
        if re.fullmatch(r"U?Int\d*", name) and value.type != "call" and not number_in(value):
            yield Slip(value, rounded)
        elif name == "floor" and is_plus_half:
            yield Slip(node, rounded)


def _unsigned(node: Node, form: Format) -> Iterator[Slip]:
    """Yield masks that undo the spreading of a code's sign."""
    is_widened = node.type == "call" and re.fullmatch(r"U?Int\d*", field_text(node, "function"))
    if is_widened or (node.type == "binary_operator" and field_text(node, "operator") == ">>"):
        for bits in dict.fromkeys((form.bits, min(form.bits, 8))):
            value = text(node) if is_widened else f"({text(node)})"
            masked = f"{value} & 0x{(1 << bits) - 1:X}"
            is_alone = parent(node).type not in (*_OPERATIONS, "attribute", "unary_operator")
            yield Slip(node, masked if is_alone else f"({masked})")


def _negated(node: Node) -> Iterator[Slip]:
    """An entry of a table may have the wrong sign."""
    is_number = re.fullmatch(r"-?\d+\.\d*(?:e-?\d+)?", text(node))
    if is_number and parent(node).type in ("list", "arguments"):
        yield Slip(node, text(node)[1:] if text(node)[0] == "-" else f"-{text(node)}")


def _widened_first(node: Node) -> Iterator[Slip]:
    """`UInt32(x << 13)` loses the bits that `UInt32(x) << 13` keeps."""
    name = field_text(node, "function")
    if node.type != "call" or not re.fullmatch(r"U?Int\d*", name) or len(arguments(node)) != 1:
        return
    inner = unwrap(arguments(node)[0][1])
    sign = field_text(inner, "operator")
    if inner.type == "binary_operator" and sign in ("<<", "*", "+", "-"):
        new = f"{name}({text(unwrap(child(inner, 'left')))}) {sign} {field_text(inner, 'right')}"
        yield Slip(node, new if demand(node) <= LEVELS[sign] else f"({new})")


def _operators(node: Node) -> Iterator[Slip]:
    if node.type == "identifier":
        yield from (Slip(node, name) for name in _NAMES.get(text(node), ()))
    if node.type not in _OPERATIONS:
        return
    sign, left, right = (child(node, field) for field in ("operator", "left", "right"))
    if text(sign) == "&" and enclosing(node, "comparison"):
        return  # With `|`, a test of some bits would only become idle.
    ending = "=" if node.type == "augmented_assignment" else ""
    for other in _OPERATORS.get(text(sign).removesuffix(ending), ()):
        level = LEVELS.get(other, 0)
        if (
            ending
            or node.type == "comparison"
            or demand(node) <= level <= min(map(binding, (left, right)))
        ):
            yield Slip(sign, other + ending)
        else:
            sides = [text(s) if binding(s) > level else f"({text(s)})" for s in (left, right)]
            new = f" {other} ".join(sides)
            yield Slip(node, new if demand(node) <= level else f"({new})")
    if text(sign) in ("+", "-") and not parts(right):
        yield Slip(node, text(left))


def _near(node: Node, number: float, form: Format) -> list[float]:
    """Return what a number may have been mistaken for: twice or half of it, or a format's own."""
    unit, least = 2.0**form.mantissa, 2.0 ** (1 - form.bias)
    if node.type == "float":
        own = [unit, 1 / unit, least, least / unit, unit / least, 2.0 ** (127 - form.bias)]
        is_power = np.frexp(number)[0] == 0.5
        if abs(number - unit) == 1:
            return [unit]
        return [number * 2, number / 2, *(own if is_power else [])]
    whole, above = int(number), field_text(parent(node), "operator")
    if above.startswith(("<<", ">>")):
        own = [form.mantissa, 23 - form.mantissa, form.bits - 1, 32 - form.bits, 31]
        return [whole + 2, whole - 2, *own]
    if above.startswith("&"):
        lowest = whole & -whole
        return [
            whole << 1 | lowest,
            whole >> 1 & whole,
            whole << 1,
            whole >> 1,
            whole | lowest >> 1,
            *_other_lengths(node, whole),
        ]
    biases = [form.bias, 127 - form.bias, form.bias - 1, form.bias + form.mantissa, 127]
    moved = [
        whole + way * (1 << at) for at in (23, form.mantissa) for way in (1, -1) if whole >> at
    ]
    is_bias = above.startswith(("+", "-")) and 1 < whole < 256
    return [whole * 2, whole // 2, *_other_lengths(node, whole), *moved, *(biases * is_bias)]


def _other_lengths(node: Node, whole: int) -> list[int]:
    """A hexadecimal number may have a digit too many, or lack its last."""
    return [whole >> 4, whole << 4 | whole & 15] if text(node)[:2].lower() == "0x" else []


def _numbers(node: Node, numbers: list[float]) -> Iterator[Slip]:
    literals = dict.fromkeys(filter(None, (spelled(number, node) for number in numbers)))
    return (Slip(node, new) for new in literals)


def number_in(node: Node) -> float | None:
    if node.type == "integer":
        return int(text(node).lstrip("0") or "0") if text(node).isdecimal() else int(text(node), 0)
    return float(text(node)) if node.type == "float" else None


def _single(number: float) -> float:
    with np.errstate(over="ignore"):
        return float(np.float32(number))


def spelled(number: float, like: Node) -> str | None:
    """Return a number in the style of a literal, or None if it is that literal or cannot be one."""
    old = text(like)
    if not 0 <= number < float("inf") or number == number_in(like):
        return None
    if like.type == "float" or number != int(number):
        return float_literal(number) if _single(number) == number else repr(float(number))
    if old[:2].lower() == "0x":
        digits = f"{int(number):0{len(old.replace('_', '')) - 2}X}"
        return "0x" + (digits.lower() if old[2:].islower() else digits)
    return f"0b{int(number):0{len(old) - 2}b}" if old[:2] == "0b" else str(int(number))
