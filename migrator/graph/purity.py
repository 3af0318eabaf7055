"""Tell whether an expression is pure: it changes nothing, and gives the same value twice.

    codes[i] >> 3        pure
    header.width()       pure, if the method only reads
    stream.fetch()       not pure, if it stores through a pointer or takes `mut self`

Whatever is not known to be pure is not.
"""

from tree_sitter import Node as Syntax

from migrator.graph.builder.graphs import graphs_of
from migrator.graph.model import Graph
from migrator.graph.nodes import FAILURES, Node
from migrator.mojo.names.modules import Module
from migrator.mojo.syntax.nodes import too_deep
from migrator.mojo.types.infer import Index


def is_pure(index: Index, module: Module, code: Syntax) -> bool:
    if too_deep(code):
        return False
    seen: set[Graph] = set()
    effects = graphs_of(index).expression(module, code)[1]
    for effect in effects:
        if effect.op == "invoke" and effect.value.graph not in seen:
            seen.add(effect.value.graph)
            effects += [inner for inner, _ in effect.value.graph.effects]
        elif effect.op not in (*FAILURES, "invoke") and not _fills_new_object(effect):
            return False
    return True


def _fills_new_object(effect: Node) -> bool:
    """A constructor stores into the fields of what it makes."""
    return effect.op == "store" and effect.args[1].op == "fresh" and effect.value.name != "[]"
