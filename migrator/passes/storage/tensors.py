"""Tell a tensor from a pointer or a list, in a group that has both. Its type is not inferred.

`+` adds a tensor's elements, and an element is a vector whose width is not yet known to be one.
"""

from tree_sitter import Node

from migrator.catalog import stdlib
from migrator.mojo.names.modules import Module
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import child, field_text, unwrap
from migrator.mojo.types.infer import Index
from migrator.mojo.types.results import method_parts
from migrator.passes.storage.types import NUMBERS, library_name


def may_be_tensor(index: Index, module: Module, node: Node) -> bool:
    module, node = _source(index, module, node)
    if node.type == "binary_operator":
        return may_be_tensor(index, module, child(node, "left"))
    method = method_parts(node) if node.type == "call" else None
    name = method[1] if method else field_text(node, "attribute")
    made = library_name(index, module, child(node, "function")) if node.type == "call" else ""
    gives_a_pointer = name in ("unsafe_ptr", *stdlib.POINTER_FIELDS, *stdlib.POINTER_CASTS)
    is_known = index.type_of(module, node).name in (*stdlib.OF_A_TYPE, *NUMBERS)
    return not (gives_a_pointer or is_known or made in stdlib.ALLOCATORS)


def may_be_element(index: Index, module: Module, code: Node) -> bool:
    module, code = _source(index, module, code)
    if code.type == "conditional_expression":
        sides = (child(code, side) for side in ("then", "otherwise"))
        return any(may_be_element(index, module, side) for side in sides)
    if code.type != "subscript":
        return False
    holder = child(code, "value")
    is_lane = may_be_element(index, module, holder)
    return not is_lane and may_be_tensor(index, module, holder)


def _source(index: Index, module: Module, node: Node) -> tuple[Module, Node]:
    """Go back from a local to the value that gives it its type."""
    node = unwrap(node)
    named = index.entity_of(module, node) if node.type == "identifier" else None
    if not isinstance(named, Symbol) or named.node.type != "variable_declaration":
        return module, node
    value = named.node.child_by_field_name("right")
    is_inferred = value is not None and named.node.child_by_field_name("type") is None
    if value and is_inferred and value.end_byte <= node.start_byte:
        return _source(index, module, value)
    return module, node
