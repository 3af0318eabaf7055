"""Tell the real integers that lie among some codes, such as a header's version or count.

Nothing in the project need read those back, so no use gives them away. Yet as a float, a small
integer is a subnormal, which a move may zero.
"""

import math
import re

from tree_sitter import Node

from migrator.catalog.formats import Format
from migrator.mojo.names.modules import Module
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import text
from migrator.mojo.types.infer import Index
from migrator.passes.storage.constants import made_of
from migrator.passes.storage.group import Group, Obstacle
from migrator.passes.storage.types import integer_type
from migrator.prover import ir
from migrator.prover.domains import standard

_BITS = re.compile(r"\b0[xXbB]|<<")
_TINY = 1e-4


def refuse_integers(index: Index, group: Group) -> None:
    wide = [
        symbol
        for symbol, depth in group.declarations.items()
        if not depth and symbol.kind != "function" and _is_wide(index, symbol)
    ]
    for symbol in (symbol for symbol in wide if symbol in group.never_given):
        why = f"`{symbol.name}` may be a real integer, since no call is seen to give it a code"
        group.block(Obstacle.INTEGERS, symbol.module, symbol.identifier, why)
    for function in (function for function in group.never_taken if _is_wide(index, function)):
        why = f"`{function.name}` may give a real integer, since no call is seen to read a code"
        group.block(Obstacle.INTEGERS, function.module, function.identifier, why)
    for spot in group.spots.values():
        if not 0 <= spot.code < 1 << group.form.bits:
            group.block(Obstacle.INTEGERS, spot.module, spot.node, f"{spot.code} is no code")
        elif spot.code:
            is_decimal = not _is_written_as_bits(index, spot.module, spot.node)
            if _is_unlikely(group.form, spot.code):
                is_doubtful = is_decimal or bool(wide) or group.is_seen_as_bytes
            else:
                is_doubtful = is_decimal and bool(wide)
            if is_doubtful:
                why = f"it stores {text(spot.node)[:40]}, which may be a real integer and no code"
                group.block(Obstacle.INTEGERS, spot.module, spot.node, why)


def _is_wide(index: Index, symbol: Symbol) -> bool:
    """Such as an `Int`, which is what a count is held in."""
    is_function = symbol.kind == "function"
    dtype = integer_type(index.result_of(symbol) if is_function else index.type_of_entity(symbol))
    return ir.is_integer(dtype) and ir.width(dtype) > 16


def _is_unlikely(form: Format, code: int) -> bool:
    """Small integers encode tiny values, and the largest ones NaNs."""
    size = abs(float(standard.values(form)[code]))
    is_subnormal = code % form.magnitudes < 1 << form.mantissa
    return math.isnan(size) or (size > 0 and (is_subnormal or size < _TINY))


def _is_written_as_bits(index: Index, module: Module, node: Node) -> bool:
    return any(_BITS.search(text(part)) for _, part in made_of(index, module, node))
