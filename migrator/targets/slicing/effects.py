"""What a statement or a call that cannot be lowered may read, store and change."""

from collections.abc import Iterator

from tree_sitter import Node

from migrator.catalog import stdlib
from migrator.mojo.names.declarations import pattern_names
from migrator.mojo.names.modules import Module
from migrator.mojo.names.scopes import standard_name
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import arguments, child, parts, text, walk
from migrator.mojo.types import model as t
from migrator.mojo.types.flows import flows
from migrator.mojo.types.infer import Index
from migrator.mojo.types.results import method_parts
from migrator.prover import ir

_ASSIGNING = ("assignment", "augmented_assignment", "variable_declaration", "named_expression")
_NOT_OPERANDS = ("string", "lambda", "comprehension", "block")


def operands(node: Node) -> list[Node]:
    """The expressions directly inside an expression. A callee is not one, but its receiver is."""
    if node.type == "call":
        method = method_parts(node)
        return [*(method[:1] if method else ()), *(value for _, value in arguments(node))]
    if node.type == "subscript":
        return [child(node, "value"), *(value for _, value in arguments(node))]
    if node.type == "attribute":
        return [child(node, "object")]
    return [] if node.type in _NOT_OPERANDS else parts(node)


def assigned_in(code: Node) -> list[Node]:
    """The variables that some code declares or assigns to, in whole or in part."""
    found: list[Node] = []
    is_flat = code.type in _ASSIGNING and b":=" not in (code.text or b"")
    for node in [code] if is_flat else walk(code):
        left = (
            node.child_by_field_name("left")
            if node.type in (*_ASSIGNING, "for_statement")
            else None
        )
        while left and left.type in ("subscript", "attribute"):
            left = parts(left)[0]
        found += pattern_names(left) if left else ()
    return found


def changed_by(index: Index, module: Module, node: Node) -> Iterator[tuple[Node, bool]]:
    """What a call is given, and whether it may assign to that even if it is a number."""
    if node.type == "named_expression":
        yield child(node, "left"), True
    if node.type != "call":
        return
    call = index.call_of(module, node)
    name = standard_name(index.entity_of(module, child(node, "function")))
    functions = [] if call is None else [call.function] if call.function else call.candidates
    writes = name in stdlib.WRITE_TO_ARGUMENTS or (
        bool(call and not call.function)
        and any(each.writes for f in functions for each in f.inputs)
    )
    written = [value for formal, value in (call.pairs if call else ()) if formal.writes]
    for keyword, value in arguments(node):
        yield value, writes or keyword == "to" or value in written
    if method := method_parts(node):
        mutates = any(each.takes_self and each.formals[0].writes for each in functions)
        if mutates or method[1] in stdlib.MUTATORS:
            yield method[0], True


def stored_by(call: Node) -> Iterator[tuple[str, Node]]:
    """A call that is a statement may store its last argument. The rest of it names the place."""
    *others, (_, last) = arguments(call)
    yield f"{text(child(call, 'function'))}({', '.join(text(each) for _, each in others)})", last


def destination(index: Index, module: Module, statement: Node, value: Node) -> t.Type:
    """The type that a stored or returned value takes."""
    source = parts(statement)[0] if statement.type == "expression_statement" else statement
    wanted = (
        of for _, of in flows(index, module, source) if of.dtype or of.name in ("Int", "UInt")
    )
    return next(wanted, index.type_of(module, value) if "assignment" in source.type else t.UNKNOWN)


def floats_behind(index: Index, module: Module, access: Node) -> str:
    """The dtype of the floats that a load or store reaches through a pointer cast, if it does."""
    method = method_parts(access) if access.type == "call" else None
    if method and method[1].endswith(("load", "store")):
        pointer: Node | None = method[0]
    else:
        pointer = child(access, "value") if access.type == "subscript" else None
    while pointer:
        method = method_parts(pointer) if pointer.type == "call" else None
        if method and method[1] in stdlib.POINTER_CASTS:
            dtype = index.type_of(module, method[0]).element.dtype
            return dtype if dtype in ir.FLOATS else ""
        if pointer.type == "identifier":
            named = index.entity_of(module, pointer)
            if not isinstance(named, Symbol) or named.kind != "variable":
                break
            is_earlier = named.module is module and named.node.end_byte <= pointer.start_byte
            pointer = named.node.child_by_field_name("right") if is_earlier else None
        elif pointer.type in ("parenthesized_expression", "binary_operator"):
            pointer = parts(pointer)[0]
        else:
            break
    return ""


def bits_taken_from(index: Index, module: Module, node: Node) -> Node | None:
    """The `x` of `x.to_bits[uint32]()` or `bitcast[uint32](x)`."""
    if node.type != "call" or (callee := child(node, "function")).type != "subscript":
        return None
    method, given = method_parts(node), arguments(node)
    if method and method[1] == "to_bits":
        operand = method[0]
    elif text(child(callee, "value")) == "bitcast" and len(given) == 1:
        operand = given[0][1]
    else:
        return None
    dtypes = [index.type_of(module, each).dtype for _, each in arguments(callee)[:1]]
    return operand if dtypes == ["uint32"] else None
