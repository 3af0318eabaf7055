"""Find the code that a repair may edit: the conversion's own, and what serves nothing else."""

from tree_sitter import Node

from migrator.mojo.names.scopes import is_reference
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.identifiers import bare
from migrator.mojo.syntax.nodes import parent, walk, within
from migrator.mojo.types.infer import Index
from migrator.targets.bindings import calls_of
from migrator.targets.lowering import lower_functions
from migrator.targets.model import Codec

_NAMING = ("identifier", "attribute")


def editable_code(index: Index, codec: Codec) -> list[Node]:
    """Return its body or its slice, and the constants and helpers in its file that only it uses."""
    function, module = codec.function, codec.function.module
    code = list(codec.region.nodes or [function.body])
    code = [piece for piece in code if not any(p != piece and within(piece, p) for p in code)]
    seen = {function}
    for piece in code:
        for name in (node for node in walk(piece) if node.type == "identifier"):
            named = name if is_reference(name) else parent(name)
            found = index.entity_of(module, named) if named.type in _NAMING else None
            if not isinstance(found, Symbol) or found in seen or found.module is not module:
                continue
            seen.add(found)
            inner = _definition(index, found)
            if inner and not any(within(inner, other) for other in code):
                uses = [use for use in calls_of(index, found) if use[1] != found.identifier]
                if all(m is module and any(within(use, p) for p in code) for m, use in uses):
                    code.append(inner)
    return code


def _definition(index: Index, symbol: Symbol) -> Node | None:
    if symbol.kind == "constant":
        return symbol.node.child_by_field_name("right")
    if symbol.kind != "function" or symbol.overloads[1:] or symbol.takes_self:
        return None
    is_private = bare(symbol.name).startswith("_")
    is_target = not is_private and any(code.direction for code in lower_functions(index, [symbol]))
    return None if is_target else symbol.body
