"""Read the constants that are stored among codes."""

from collections.abc import Iterator

from tree_sitter import Node

from migrator.graph import values as v
from migrator.mojo.names.modules import Module
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import walk
from migrator.mojo.types.infer import Index
from migrator.mojo.types.model import BOOL
from migrator.prover import ir
from migrator.targets.bindings import constant_of


def integer_of(index: Index, module: Module, node: Node) -> int | None:
    thing = constant_of(index, module, node)
    number = thing.number if isinstance(thing, v.Literal) else None
    if isinstance(thing, v.Value) and thing.expr.op == "const" and not thing.kind.vector:
        number = thing.expr.value if ir.is_integer(thing.expr.dtype) else None
    return number if isinstance(number, int) else None


def made_of(index: Index, module: Module, node: Node) -> Iterator[tuple[Module, Node]]:
    """Yield all of an expression, and of the definitions of the constants that it names."""
    pending = [(module, node)]
    for home, expression in pending:
        for part in walk(expression):
            yield home, part
            named = index.entity_of(home, part)
            if isinstance(named, Symbol) and named.kind == "constant":
                value = named.node.child_by_field_name("right")
                if value and (named.module, value) not in pending:
                    pending.append((named.module, value))


def hangs_on_a_switch(index: Index, module: Module, node: Node) -> bool:
    """A value in its place would be right for only one position of the switch."""
    return any(
        part.type == "conditional_expression" or index.type_of(home, part) == BOOL
        for home, part in made_of(index, module, node)
    )
