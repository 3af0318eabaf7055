"""Find every expression that gives a declaration its value, or takes it from there."""

import re
from collections.abc import Callable, Iterator
from functools import wraps

from tree_sitter import Node

from migrator.catalog import stdlib
from migrator.mojo.names.modules import Module
from migrator.mojo.names.scopes import is_reference
from migrator.mojo.names.symbols import External, Symbol
from migrator.mojo.syntax.nodes import (
    arguments,
    child,
    enclosing,
    encoded,
    parent,
    parts,
    text,
    walk,
    within,
)
from migrator.mojo.types import model as t
from migrator.mojo.types.infer import Index
from migrator.mojo.types.results import method_parts
from migrator.mojo.usage.spread import spread
from migrator.passes.storage.launches import all_launches, compiled_by, launch_of
from migrator.passes.storage.traits import (
    extensions_of,
    is_extended_with,
    may_be_required,
    traits_of,
)
from migrator.passes.storage.types import library_name

Place = tuple[Module, Node]


class Unfollowed(Exception):
    """Some use of a declaration cannot be found."""

    def __init__(self, module: Module, at: Node, reason: str) -> None:
        super().__init__(reason)
        self.module, self.at = module, at


Finder = Callable[[Index, Symbol], list[Place]]


def _once(find: Finder) -> Finder:
    """Such a search reads many files, and each group that meets a declaration asks for it."""

    @wraps(find)
    def remembered(index: Index, symbol: Symbol) -> list[Place]:
        known: dict[Symbol, list[Place] | Unfollowed] = index.kept.setdefault(find, {})
        if symbol not in known:
            try:
                known[symbol] = find(index, symbol)
            except Unfollowed as why:
                known[symbol] = why
        if isinstance(found := known[symbol], Unfollowed):
            raise found
        return found

    return remembered


def names_of(index: Index, symbol: Symbol) -> set[bytes]:
    """Return the name of a declaration, and those that imports give it."""
    names = [encoded(symbol.identifier)]
    for name in names:
        for module in index.modules.mentioning([name]):
            for node in () if module.problem else module.occurrences([name]):
                is_imported = parent(node).type == "module_path"
                alias = parent(parent(node)).child_by_field_name("alias") if is_imported else None
                if alias and encoded(alias) not in names:
                    names.append(encoded(alias))
    return set(names)


@_once
def uses_of(index: Index, symbol: Symbol) -> list[Place]:
    """Return each name or dotted name that means a declaration. Raises Unfollowed."""
    scope = enclosing(symbol.identifier, "function_definition") if not symbol.owner else None
    is_local = scope is not None and scope != symbol.node
    names = {encoded(symbol.identifier)} if is_local or symbol.owner else names_of(index, symbol)
    found = []
    for module in [symbol.module] if is_local else index.modules.mentioning(names):
        if module.problem:
            raise Unfollowed(
                symbol.module, symbol.identifier, f"{module.path} may use it, and does not parse"
            )
        for node in module.occurrences(names):
            above = parent(node)
            if node == symbol.identifier or (scope and is_local and not within(node, scope)):
                continue
            if not is_reference(node) and above.type != "attribute":
                continue
            named = node if is_reference(node) else above
            meant = index.entity_of(module, named)
            if meant is symbol or (symbol.kind == "function" and meant in symbol.overloads):
                found.append((module, named))
            elif symbol.owner and named == above and not _is_known(index, module, above):
                raise Unfollowed(
                    module,
                    above,
                    f"this may be `{symbol.qualified}`, in a value whose type is not known",
                )
    return found


def _is_known(index: Index, module: Module, attribute: Node) -> bool:
    holder = index.type_of(module, child(attribute, "object"))
    return holder.known and holder.name != "generic"


def calls_to(index: Index, function: Symbol) -> list[Place]:
    """Return each call and each launch of a function. Raises Unfollowed."""
    struct, place = function.owner, (function.module, function.identifier)
    if {"export", "implicit"} & {*function.decorators}:
        raise Unfollowed(*place, f"{function.name} is called where no call is written")
    if enclosing(function.node, "trait_definition", "extension_definition"):
        raise Unfollowed(
            *place, f"the calls of {function.name}, in a trait or an extension, are not all seen"
        )
    if struct and function.name == "__init__":
        require_plain_constructors(index, struct, function)
        made = constructions(index, struct)
        return [(m, call) for m, call in made if _may_call(index, m, call, function)]
    if function.overloads[1:] or (struct and is_extended_with(index, struct, function.name)):
        raise Unfollowed(*place, f"{function.name} has overloads, and a call might choose another")
    if struct and (function.name.startswith("__") or may_be_required(index, struct, function.name)):
        raise Unfollowed(*place, f"an operator or a trait calls {function.qualified}")
    found, is_launched = [], False
    for module, use in uses_of(index, function):
        use = parent(use) if parent(use).type == "subscript" else use
        if parent(use).type == "call" and child(parent(use), "function") == use:
            found.append((module, parent(use)))
        elif _is_given_as_a_kernel(use):
            is_launched = True
        else:
            raise Unfollowed(module, use, f"{function.name} is used as a value")
    return [*found, *_launches_of(index, function)] if is_launched else found


def _is_given_as_a_kernel(use: Node) -> bool:
    call = enclosing(use, "call")
    method = method_parts(call) if call else None
    return bool(method and method[1] in stdlib.LAUNCHERS and use in method[2])


def _launches_of(index: Index, kernel: Symbol) -> Iterator[Place]:
    compiled = list(_compilations(index, kernel))
    for module, call in compiled:
        _require_own_launches(index, module, call, kernel)
    for module, call in all_launches(index):
        launch = launch_of(call)
        meant = launch and index.entity_of(module, launch.kernel)
        if meant is kernel:
            yield module, call
        elif launch is None and compiled:
            raise Unfollowed(module, call, f"this may launch {kernel.name}")


def _compilations(index: Index, kernel: Symbol) -> Iterator[Place]:
    for module, use in uses_of(index, kernel):
        if (call := enclosing(use, "call")) and compiled_by(call):
            yield module, call


def _require_own_launches(index: Index, module: Module, compiled: Node, kernel: Symbol) -> None:
    """A compiled kernel must not go to a library call that is not known to be its launch."""
    name = parent(compiled).child_by_field_name("left")
    local = index.entity_of(module, name) if name and name.type == "identifier" else None
    uses = uses_of(index, local) if isinstance(local, Symbol) else [(module, compiled)]
    for home, use in uses:
        call = enclosing(use, "call")
        if call is None or launch_of(call) or index.call_of(home, call):
            continue
        if library_name(index, home, child(call, "function")) not in ("type_of", "__type_of"):
            raise Unfollowed(home, call, f"this may launch {kernel.name}")


def _may_call(index: Index, module: Module, node: Node, function: Symbol) -> bool:
    call = index.call_of(module, node)
    if call and call.function is None and not call.impossible:
        raise Unfollowed(module, node, "it cannot be told which constructor this calls")
    return call is not None and call.function is function and not call.impossible


def derived_method(index: Index, struct: Symbol) -> str | None:
    """Return a method that the compiler writes from a struct's fields, if it writes one."""
    traits = (trait for trait in traits_of(index, struct) if isinstance(trait, External))
    needed = [stdlib.DERIVED.get(trait.name) for trait in traits]
    if "write_to" in needed and _may_be_represented(index, struct):
        needed.append("write_repr_to")
    return next((name for name in needed if name and name not in index.members(struct)), None)


def _may_be_represented(index: Index, struct: Symbol) -> bool:
    """A container, or a struct around it, prints it as `repr` does."""
    held = (parent(use).type for _, use in uses_of(index, struct))
    users = index.modules.mentioning([encoded(struct.identifier)])
    return (
        bool(index.modules.mentioning([b"repr", b"write_repr_to"]))
        or any(module.holds(b"!r") for module in users)
        or any(above in ("indices", "variable_declaration") for above in held)
        or any(parent(call).type == "list" for _, call in constructions(index, struct))
    )


def require_no_reflection(index: Index, field: Symbol) -> None:
    """Raises Unfollowed."""
    for module in index.modules.mentioning([b"reflect", b"reflection", b"__struct_field_ref"]):
        why = f"{module.path} uses reflection, which can read any field"
        raise Unfollowed(field.module, field.identifier, why)


def require_plain_constructors(index: Index, struct: Symbol, own: Symbol | None) -> None:
    """Raise Unfollowed unless one constructor can change alone. None is the fieldwise one."""
    place = (struct.module, struct.identifier)
    decorators = (text(node) for node in struct.node.named_children if node.type == "decorator")
    is_implicit = own is None and any("implicit" in decorator for decorator in decorators)
    if is_implicit or (own and any(formal.name.endswith("_literal__") for formal in own.inputs)):
        raise Unfollowed(*place, f"{struct.name} is built where no call is written")
    if may_be_required(index, struct, "__init__"):
        raise Unfollowed(*place, f"a trait may call the constructor of {struct.name}")
    if is_extended_with(index, struct, "__init__"):
        raise Unfollowed(*place, f"an extension gives {struct.name} another constructor")
    count = len(own.inputs) if own else len(index.fields(struct))
    for other in index.members(struct).get("__init__", []):
        types = " ".join(text(formal.annotation) for formal in other.inputs)
        may_take_floats = re.search("loat|Scalar|SIMD", types) or other.parameters
        required = sum(formal.default is None for formal in other.inputs)
        if other is not own and may_take_floats and required <= count <= len(other.inputs):
            raise Unfollowed(
                *place, f"a call might then choose another constructor of {struct.name}"
            )


@_once
def constructions(index: Index, struct: Symbol) -> list[Place]:
    """Return each call that builds a struct by its name. Raises Unfollowed."""
    found = []
    selves = [
        (module, name)
        for module, holder in [(struct.module, struct.node), *extensions_of(index, struct)]
        for name in module.occurrences([b"Self"])
        if within(name, holder)
    ]
    uses = [*uses_of(index, struct), *selves]
    for module, use in uses:
        use = (
            parent(use) if parent(use).type == "subscript" and parts(parent(use))[0] == use else use
        )
        if parent(use).type == "constant_declaration":
            raise Unfollowed(module, use, f"{struct.name} has another name")
        if parent(use).type == "call" and child(parent(use), "function") == use:
            found.append((module, parent(use)))
    return found


def require_no_braces(index: Index, struct: Symbol) -> None:
    """Braces build a struct wherever one is expected, even where nothing names it.

    Raises Unfollowed.
    """
    for module in dict.fromkeys([struct.module, *spread(index, [struct], set()).units]):
        for node in walk(module.root) if module.holds(b"{") else ():
            if node.type == "braces" and any(part.type != "pair" for part in parts(node)):
                raise Unfollowed(module, node, f"this may build a {struct.name}")


def by_field(index: Index, module: Module, call: Node) -> Iterator[tuple[Symbol, Node]]:
    """Yield each field with its value, if a call is that of a fieldwise constructor."""
    struct = t.instance(index.type_of(module, child(call, "function"))).struct
    written = index.call_of(module, call)
    if struct is None or not struct.is_fieldwise or (written and not written.impossible):
        return
    fields = index.fields(struct)
    for in_order, (keyword, value) in zip(fields, arguments(call), strict=False):
        yield next((field for field in fields if field.name == keyword), in_order), value


def element_of(loop: Node) -> Node | None:
    """Return the `x` of `for i, x in enumerate(...)`."""
    if loop.type not in ("for_statement", "for_clause"):
        return None
    left, right = child(loop, "left"), child(loop, "right")
    is_counted = right.type == "call" and text(child(right, "function")) == "enumerate"
    is_pair = left.type in ("pattern_list", "tuple_pattern") and len(parts(left)) == 2
    return parts(left)[1] if is_counted and is_pair else None


def returned_by(function: Symbol) -> list[Node]:
    returns = (node for node in walk(function.body) if node.type == "return_statement")
    own = (node for node in returns if enclosing(node, "function_definition") == function.node)
    return [value for node in own for value in parts(node)]
