"""Tell a conversion from code that only uses one.

    var value = bitcast[DType.float32](UInt32(code) << 16)    The conversion.
    return max(value, 0)                                      A use: it needs only `value`.

All that is computed from one float on the way is a use, unless it brings the result nearer to the
standard. For an encoder, the same goes for what prepares one float.
"""

from collections.abc import Iterator
from dataclasses import replace

from migrator.graph import program
from migrator.graph.nodes import UNKNOWN, Node, in_order
from migrator.prover import ir
from migrator.targets.model import Codec
from migrator.targets.regions import Span

_ENDS = UNKNOWN - {"carried"}
_EDGES = {"nan", "infinity", "subnormals"}
"""A function that changes only these after decoding is a decoder with edges of its own."""


def only_uses_one(codec: Codec) -> bool:
    """Return whether the real conversion is a smaller part of some code."""
    span = codec.span
    if span is None or codec.view not in ("", *(f"to {half}" for half in ir.HALVES)):
        return False
    is_use = _prepares_input if codec.encodes else _spoils_result
    return any(is_use(codec, span, node) for node in _floats_on_every_way(span))


def _floats_on_every_way(span: Span) -> Iterator[Node]:
    for node in in_order([span.result], span.inputs, ends=_ENDS)[:-1]:
        is_float = node.dtype in (*ir.FLOATS, *ir.HALVES) and not node.is_constant
        if is_float and node not in span.inputs and node.free <= span.result.free:
            reached = in_order([span.result], {node, *span.inputs}, ends=_ENDS)
            if set(span.sources).isdisjoint(reached):
                yield node


def _spoils_result(codec: Codec, span: Span, value: Node) -> bool:
    from migrator.prover import recognise

    try:
        result = program.expression(value, span.inputs, codec.program.place, given=span.guards)
    except ir.Undecidable:
        return False
    found = recognise.match(replace(codec.program, result=result), codec.machine)
    if found is None or (found.is_faulty and not codec.is_faulty):
        return False
    reachable = recognise.reachable(found.form, codec.reachable)
    inner = replace(codec, program=found.program, form=found.form, reachable=reachable).verdict
    outer = codec.analysis.against_native
    if inner.differing >= outer.differing:
        return False
    added = {cause.cause for cause in outer.causes} - {cause.cause for cause in inner.causes}
    return bool(codec.region.nodes) or value.op == "call" or not added or not added <= _EDGES


def _prepares_input(codec: Codec, span: Span, value: Node) -> bool:
    from migrator.prover import recognise

    if value.dtype not in ir.FLOATS:
        return False
    inputs = {**span.inputs, value: ir.Var(value.dtype, 0)}
    try:
        result = program.expression(span.result, inputs, codec.program.place)
    except ir.Undecidable:
        return False
    inner = replace(codec.program, input=value.dtype, result=result)
    found = recognise.match(inner, codec.machine)
    if found is None or found.is_faulty:
        return False
    if codec.is_faulty or found.form != codec.form:
        return True
    keeps_sign = recognise.keeps_sign
    is_signed = keeps_sign(found.program, found.form, codec.machine)
    return is_signed and not keeps_sign(codec.program, codec.form, codec.machine)
