"""List the values that a conversion in a function could start from."""

from collections.abc import Iterator
from typing import NamedTuple

from migrator.catalog import stdlib
from migrator.graph import nodes
from migrator.graph.nodes import Node
from migrator.prover import ir
from migrator.prover.ir import NOWHERE, Const, Expr, Op, Var
from migrator.targets.slices.cuts import Cuts

PUNNED = "a pointer to floats, cast to integers"
_UNTYPED = "a Float32, since its type is not known"
_UPPER_HALF = nodes.bits("uint32", 0xFFFF0000)


class Source(NamedTuple):
    takes: str
    """The dtype of the program's input."""
    given: dict[Node, Expr]
    """What stands for each node, in terms of that input. Two bytes join into one input."""
    guess: str = ""
    """What is assumed, if the node is taken to be the bits of a float."""


def sources_in(cuts: Cuts) -> Iterator[Source]:
    ahead = [node for node in cuts.ahead_of_ingredients() if node.dtype not in nodes.NO_NUMBERS]
    for node in ahead:
        yield Source(node.dtype, {node: Var(node.dtype, 0)})
        is_word = node.dtype == "uint32" and not cuts.inputs[node] and not any(_as_float_bits(node))
        if is_word and _has_upper_half(cuts, node):
            word = _cast(Var("uint16", 0), "uint32")
            yield Source("uint16", {node: _shifted("lshift", word, 16)})

    for node, inputs in cuts.inputs.items():
        if not inputs and node.dtype in ("uint32", "int32", "uint64", "int64"):
            yield from _as_float_bits(node)

    integers = sum(cuts.bit[n] for n in ahead if not cuts.inputs[n] and ir.is_integer(n.dtype))
    joined = dict.fromkeys(cuts.leaves[node] & integers for node in ahead)
    for pair in (cuts.members(leaves) for leaves in joined if leaves.bit_count() == 2):
        yield from (_two_bytes(*pair), _two_bytes(*reversed(pair)))


def _has_upper_half(cuts: Cuts, word: Node) -> bool:
    """Return whether a word is read as two packed halves, of which the upper is in place."""
    return any(user.op == "and" and _UPPER_HALF in user.args for user in cuts.users[word])


def _two_bytes(high: Node, low: Node) -> Source:
    def byte(node: Node, shift: int) -> Expr:
        return _cast(_cast(_shifted("rshift", Var("uint16", 0), shift), "uint8"), node.dtype)

    return Source("uint16", {high: byte(high, 8), low: byte(low, 0)})


def _as_float_bits(leaf: Node) -> Iterator[Source]:
    """The 32 bits of a value of unknown type are those of a Float32, or the code is no codec."""
    dtype, guess = floats_behind(leaf.args[1]) if leaf.op == "load" else "", PUNNED
    takes_bits = leaf.op == "apply" and leaf.value.name in ("to_bits", "bitcast")
    if takes_bits and all(arg.dtype in nodes.NO_NUMBERS or arg.op == "const" for arg in leaf.args):
        dtype, guess = "float32", _UNTYPED
    if dtype and ir.width(dtype) == ir.width(leaf.dtype):
        yield Source(dtype, {leaf: Op(leaf.dtype, "bitcast", (Var(dtype, 0),), leaf.place)}, guess)


def floats_behind(pointer: Node) -> str:
    """Return the dtype of the floats that a pointer pointed to before it was cast, if it did."""
    while pointer.op == "apply" and pointer.args:
        if pointer.value.name in stdlib.POINTER_CASTS:
            dtype: str = pointer.value.types[0].partition("=")[0]
            return dtype if dtype in ir.FLOATS else ""
        pointer = pointer.args[0]
    return ""


def _cast(value: Expr, dtype: str) -> Expr:
    return Op(dtype, "cast", (value,), NOWHERE)


def _shifted(way: str, value: Expr, by: int) -> Expr:
    return Op(value.dtype, way, (value, Const(value.dtype, by)), NOWHERE)
