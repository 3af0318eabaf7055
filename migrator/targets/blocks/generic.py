"""Model an operation on a generic type, once its operands are known to be floats."""

from contextlib import suppress
from fractions import Fraction

import numpy as np

from migrator.graph import nodes
from migrator.graph import values as v
from migrator.graph.library import builtins, operators
from migrator.graph.nodes import Node
from migrator.graph.values import Kind, Thing, Unsupported, Value
from migrator.prover import ir


def applied(name: str, operands: list[Node], place: ir.Place) -> Node:
    """Return an operator or a function of the library on some values. Raises Unsupported."""
    things = [_thing(operand) for operand in operands]
    if name in operators.COMPARISONS:
        found: Thing = operators.compare(name, things[0], things[1], place)
    elif name in ("+", "-", "*", "/") and len(things) == 2:
        found = operators.binary(name, things[0], things[1], place)
    elif name == "-":
        found = operators.unary(name, things[0], place)
    else:
        found = builtins.call(v.Named(name), [("", thing) for thing in things], place)
    return v.materialize(found, place).expr


def _thing(value: Node) -> Thing:
    """A literal beside a value of generic type was taken for an Int or a Float64."""
    if value.op != "const" or value.dtype not in ("int64", "float64"):
        return Value(value, Kind(value.dtype))
    number = np.array(value.value, np.uint64).view(value.dtype).item()
    is_fraction = isinstance(number, float) and np.isfinite(number)
    return v.Literal(Fraction(number) if is_fraction else number)


def typed(value: Node | None, dtype: str) -> Node | None:
    """Return a value in the type that its place has. A 16-bit float stays a Float32."""
    if value is None or dtype in (value.dtype, nodes.OBJECT):
        return value
    if dtype in ir.HALVES and value.dtype in ir.FLOATS:
        return value
    with suppress(Unsupported):
        return v.convert(Value(value, Kind(value.dtype)), Kind(dtype), value.place).expr
    return None
