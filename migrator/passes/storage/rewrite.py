"""Write the edits that give some groups their native dtype."""

import math
from functools import partial

from tree_sitter import Node

from migrator.catalog.formats import Format
from migrator.catalog.stdlib import OF_A_TYPE, is_builtin, spell_scalar
from migrator.editing.codegen import Ends as Signature
from migrator.editing.edit_set import EditSet
from migrator.editing.guarded import NO_GUARDS, guarded_expression
from migrator.editing.spelling import import_statements, imported_names
from migrator.mojo.names.scopes import standard_name
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.edits import Piece, as_argument, enclosed, replace, span
from migrator.mojo.syntax.nodes import field_text, parent, unwrap, within
from migrator.mojo.syntax.precedence import ATOM, binding, demand
from migrator.mojo.types import model as t
from migrator.mojo.types.infer import Index
from migrator.passes.conversions import splices
from migrator.passes.conversions.bodies import put_splice
from migrator.passes.conversions.proposal import Proposal
from migrator.passes.storage.declarations import Unfollowed, names_of, uses_of
from migrator.passes.storage.ends import End
from migrator.passes.storage.group import Group, Obstacle, Spot
from migrator.passes.storage.types import library_name, spelled_type
from migrator.prover.domains import standard
from migrator.targets.claims import is_a_name_of

_TYPED = ("assignment", "keyword_argument", "return_statement")
"""Where a literal gets its type from what takes it."""


def refuse_clashes(edits: EditSet, group: Group) -> None:
    """Block a group whose new text needs a name that is taken, or would lose an edit."""
    index = edits.index
    needed = list(filter(is_builtin, (group.form.builtin, "DType", "Float32", "Float64", "rebind")))
    for spot in group.spots.values():
        for name in needed:
            if standard_name(index.lookup(spot.module, name, spot.node)) != name:
                why = f"`{name}` has a meaning of its own here"
                group.block(Obstacle.UNREADABLE, spot.module, spot.node, why)
    for own, end in group.ends:
        code = [*end.outline.run, end.outline.tail] if end.outline else []
        for spot in group.spots.values():
            is_inside = spot.module is own.module and any(within(spot.node, n) for n in code)
            if is_inside and spot.end != end:
                why = "another conversion or a type stands inside a conversion"
                group.block(Obstacle.CONVERSION, spot.module, spot.node, why)


def retype(edits: EditSet, groups: list[Group]) -> list[Symbol]:
    """Return the conversion functions that go, since nothing calls them any more."""
    slices: dict[End, None] = {}
    for group in groups:
        for spot in group.spots.values():
            if spot.end and spot.end.outline:
                slices[spot.end] = None
            else:
                new = replace(spot.node, *_pieces(edits, spot, group))
                edits.replacements[spot.module].append(new)
    for end in slices:
        _put_cast(edits, end)
    replaced = {spot.node.id for group in groups for spot, _ in group.ends}
    functions = (end.codec.function for g in groups for _, end in g.ends if not end.outline)
    return [f for f in dict.fromkeys(functions) if _removed(edits, f, replaced)]


def _pieces(edits: EditSet, spot: Spot, group: Group) -> list[Piece]:
    form = group.form
    if spot.kind == "type":
        return [form.builtin]
    if spot.kind == "dtype":
        is_named = spot.node.type == "identifier"
        return [_dtype(edits.index, spot, form) if is_named else f"DType.{form.dtype}"]
    if spot.kind == "constant":
        return [_value(edits, spot, form)]
    if spot.kind == "view":
        is_new = all(mojo.has("unsafe-names") for mojo in edits.mojo.allowed)
        return [span(spot.node), f".{'unsafe_' if is_new else ''}bitcast[{form.builtin}]()"]
    assert spot.inner
    if spot.kind == "element" and group.has_open_widths:
        return [f"rebind[{form.builtin}](", as_argument(spot.inner), ")"]
    if spot.end is None:
        return enclosed([span(spot.inner)], binding(spot.inner), demand(spot.node))
    codec, value = spot.end.codec, spot.inner
    wanted = form.dtype if codec.encodes else codec.gives.dtype
    if codec.takes.vector:
        dtype = _dtype(edits.index, spot, form) if codec.encodes else f"DType.{wanted}"
        return [*enclosed([span(value)], binding(value), ATOM), f".cast[{dtype}]()"]
    given: list[Piece] = [as_argument(value)]
    if codec.encodes and edits.index.type_of(spot.module, value) != t.scalar("float32"):
        given = ["Float32(", *given, ")"]
    return [f"{spell_scalar(wanted)}(", *given, ")"]


def _dtype(index: Index, spot: Spot, form: Format) -> str:
    """Spell a dtype as the file does: `U16` becomes `F16` where that is at hand.

    A name such as `ACTIVATIONS` is not taken, since its owner may give it another dtype one day.
    """
    struct = index.own_struct(spot.module, spot.node)
    hidden = index.members(struct) if struct else {}
    names = (name for name in index.top(spot.module) if name not in hidden)
    for name in (name for name in names if is_a_name_of(form, name)):
        meant = index.lookup(spot.module, name, spot.node)
        is_constant = isinstance(meant, Symbol) and meant.kind == "constant"
        if is_constant and index.type_of_entity(meant) == t.Type("DType", dtype=form.dtype):
            return name
    return f"DType.{form.dtype}"


def _value(edits: EditSet, spot: Spot, form: Format) -> str:
    """Spell the value of a code. A literal is right only for some of them."""
    number, size = float(standard.values(form)[spot.code]), spot.code % form.magnitudes
    is_normal = math.isfinite(number) and size >= 1 << form.mantissa
    if spot.code and not (is_normal and 1e-4 <= abs(number) < 1e9):
        bitcast = edits.want_bitcast(spot.module.path, edits.library_name("bitcast", [spot.module]))
        code = f"0x{spot.code:0{form.bits // 4}X}"
        return f"{bitcast}[DType.{form.dtype}]({spell_scalar(form.storage)}({code}))"
    if number < 0 and form.bits == 8:
        return f"{form.builtin}(Float32({number!r}))"
    above, literal = parent(spot.node), repr(number) if spot.code else "0"
    is_typed = above.type in _TYPED or above.child_by_field_name("type") is not None
    is_new_variable = above.type == "assignment" and _is_bare_name(above)
    is_alone = is_new_variable or _decides_a_type(edits, spot)
    return literal if is_typed and not is_alone else f"{form.builtin}({literal})"


def _decides_a_type(edits: EditSet, spot: Spot) -> bool:
    """In `List(length=3, fill=x)` only `x` says what the list holds. It may choose an overload."""
    if parent(spot.node).type != "keyword_argument":
        return False
    call = parent(parent(parent(spot.node)))
    if own := edits.index.call_of(spot.module, call):
        return len(own.candidates) > 1 or own.function is None
    callee = call.child_by_field_name("function")
    if callee is None or spelled_type(edits.index, spot.module, callee):
        return False
    return library_name(edits.index, spot.module, callee) in OF_A_TYPE


def _is_bare_name(assignment: Node) -> bool:
    return unwrap(assignment.named_children[0]).type == "identifier"


def _put_cast(edits: EditSet, end: End) -> None:
    assert end.outline and end.candidate
    codec, form = end.outline.codec, end.form
    gives = "float32" if codec.encodes else codec.gives.dtype
    signature = Signature("", form.dtype, gives, f"DType.{form.dtype}", vector=codec.takes.vector)
    write = partial(guarded_expression, NO_GUARDS, form, codec.encodes)
    number = end.candidate.codecs.index(end.codec) + 1
    splice = splices.into_slice(codec.function, end.outline, signature, write, number)
    put_splice(edits, Proposal(end.codec, splice=splice))


def _removed(edits: EditSet, function: Symbol, replaced: set[int]) -> bool:
    """Remove a function with its imports, if every call of it was replaced."""
    try:
        uses = uses_of(edits.index, function)
    except Unfollowed:
        return False
    calls = (parent(use) if parent(use).type == "call" else parent(parent(use)) for _, use in uses)
    is_called_unseen = function.owner or function.overloads[1:] or "export" in function.decorators
    if is_called_unseen or any(call.id not in replaced for call in calls):
        return False
    imports = [
        (module, source, name)
        for module in edits.index.modules.mentioning(names_of(edits.index, function))
        for statement in import_statements(module)
        for source in [field_text(statement, "module")]
        for name in (field_text(listed, "name") for listed in imported_names(statement))
        if source and edits.index.imported(module, source, name) is function
    ]
    paths = [function.module.path, *(module.path for module, _, _ in imports)]
    if any(module.stem == "__init__" for module, _, _ in imports) or not all(
        map(edits.project.editable, paths)
    ):
        return False  # A package offers it to others.
    edits.removed[function.module].append(function.node)
    for module, source, name in imports:
        edits.stale_imports[module.path].add((source, name))
    return True
