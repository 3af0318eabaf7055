"""Skip code that has no power of two, table, loop or float bitcast, because every codec needs one.

Such an operation is called an ingredient. Looking for one spares most projects the prover.
"""

from collections.abc import Collection

from migrator.catalog.formats import FORMATS, Format
from migrator.graph.nodes import Node
from migrator.prover import ir
from migrator.targets.regions import Lowered

_POWERS = ("after", "lookup", "item", "pow2", "power", "clz", "log", "log2", "exponent")
_COMPARISONS = ("lt", "le", "eq")
RUNGS = 6
"""A ladder of so many comparisons is an ingredient too. FP4 has seven thresholds."""


def is_ingredient(node: Node) -> bool:
    if node.op == "bitcast":
        ends = {node.dtype, node.args[0].dtype}
        return len(ends) == 2 and not ends.isdisjoint((*ir.FLOATS, *ir.HALVES))
    return node.op in _POWERS or (node.op.endswith("shift") and not node.args[1].is_constant)


def is_comparison(node: Node) -> bool:
    return node.op in _COMPARISONS


def has_ingredient(operations: Collection[Node]) -> bool:
    return any(map(is_ingredient, operations)) or sum(map(is_comparison, operations)) >= RUNGS


def may_convert(operations: Collection[Node]) -> bool:
    """For a function whose signature is that of a conversion, a fainter sign will do."""
    names = {node.op for node in operations}
    products = [n for n in operations if n.op == "mul" and not any(a.is_constant for a in n.args)]
    return (
        has_ingredient(operations)
        or not names.isdisjoint(("bitcast", "encode", "decode"))
        or sum(map(is_comparison, operations)) >= 3
        or (len(products) >= 2 and not names.isdisjoint(("and", "mod")))
    )


def is_by_hand(operations: Collection[Node], form: Format) -> bool:
    """Return whether code does more than to prepare or follow the compiler's cast for a format."""
    names = {node.op for node in operations} - {"call"}
    casts = {node.dtype for node in operations if node.op == "encode"}
    casts |= {node.args[0].dtype for node in operations if node.op == "decode"}
    if casts and names <= {"encode", "decode", "cast", "bitcast"}:
        return False
    bitcasts = [node for node in operations if node.op == "bitcast"]
    takes_bits = any(end.dtype in ir.FLOATS for node in bitcasts for end in (node, *node.args))
    takes_bits |= form.bits <= 8 and any(node.args[0].dtype in ir.HALVES for node in bitcasts)
    if takes_bits or not names.isdisjoint((*_POWERS, "rounded", "rounded_product")):
        return True
    return not (form.dtype in casts or (casts and form.bits <= 8))


def has_view(source: str, result: str) -> bool:
    """Return whether a function between these types can be seen as a conversion in any way."""
    if source in ir.FLOATS:
        return result != "bool"
    if source in ir.HALVES:
        return ir.is_integer(result) or (result in FORMATS and result not in ir.HALVES)
    if source in ("uint8", "int8") and result in ("int8", "int16", "int32"):
        return True
    return ir.is_integer(source) and result in (*ir.FLOATS, *ir.HALVES, "uint16", "uint32")


def moves_fields(code: Lowered) -> bool:
    """Return whether code shifts fields between a code and a word, which may be a float's bits."""
    takes, gives = code.takes.dtype, code.gives.dtype
    names = {node.op for node in code.operations}
    if takes == "uint32" and gives in ("uint8", "uint16"):
        return "rshift" in names and any(map(is_comparison, code.operations))
    widths = (ir.width(takes), ir.width(gives))
    return has_view(takes, gives) and widths in ((8, 16), (8, 32), (16, 32)) and "lshift" in names
