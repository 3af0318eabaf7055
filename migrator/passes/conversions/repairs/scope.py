"""Keep a repair to what is proven: its own code, at its own settings, and not its scale."""

from collections import Counter
from collections.abc import Collection

import numpy as np
from tree_sitter import Node

from migrator.graph import program
from migrator.graph.nodes import Node as GraphNode
from migrator.graph.nodes import in_order
from migrator.mojo.names.scopes import is_reference
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.identifiers import bare
from migrator.mojo.syntax.nodes import encoded, parent, walk, within
from migrator.mojo.types.infer import Index
from migrator.passes.conversions.scales import same_values
from migrator.prover import ir, samples, tabulate
from migrator.prover.domains.interval import Array
from migrator.targets.arms import arm_of
from migrator.targets.bindings import calls_of, has_open_call
from migrator.targets.lowering import lower_functions
from migrator.targets.model import Codec

_NAMING = ("identifier", "attribute")
_OTHER_FLOATS = (3, -0.7, np.inf)


def editable_code(index: Index, codec: Codec) -> list[Node]:
    """Return its body or its slice, and the constants and helpers in its file that only it uses."""
    function, module = codec.function, codec.function.module
    code = list(codec.region.nodes or [function.body])
    if not codec.region.nodes and has_open_call(index, function):
        # No one can tell what an edit does at the other settings, unless they never get there.
        arm = arm_of(index, codec)
        code = list(arm.statements) if arm and not arm.condition else []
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
            is_new = inner and not any(within(inner, other) for other in code)
            if inner and is_new and _serves_only(index, found, code):
                code.append(inner)
    return code


def _serves_only(index: Index, symbol: Symbol, code: list[Node]) -> bool:
    """A file that imports it may use it by another name."""
    for user in index.modules.mentioning([encoded(symbol.identifier)]):
        names = [] if user.problem else user.occurrences([encoded(symbol.identifier)])
        if user.problem or any(parent(name).type == "module_path" for name in names):
            return False
    uses = [(module, use) for module, use in calls_of(index, symbol) if use != symbol.identifier]
    return all(
        module is symbol.module and any(within(use, piece) for piece in code)
        for module, use in uses
    )


def _definition(index: Index, symbol: Symbol) -> Node | None:
    if symbol.kind == "constant":
        return symbol.node.child_by_field_name("right")
    if symbol.kind != "function" or symbol.overloads[1:] or symbol.takes_self:
        return None
    is_private = bare(symbol.name).startswith("_")
    is_target = not is_private and any(code.direction for code in lower_functions(index, [symbol]))
    return None if is_target else symbol.body


def treat_the_scale_alike(old: Codec, new: Codec) -> bool:
    """A proof holds the scale at 1, and so says nothing of a change to `scale + 1e-6`."""
    if not old.encodes and not _decode_alike_elsewhere(old, new):
        return False
    if old.encodes and old.analysis.is_scaled and not new.analysis.is_scaled:
        return False
    if old.past_its_scale is old and new.past_its_scale is not new:
        return False  # The old code was proven on a NaN's own bits, and the new would not be.
    try:
        return _from_the_scale(old) == _from_the_scale(new)
    except ir.Undecidable:
        return False


def _decode_alike_elsewhere(old: Codec, new: Codec) -> bool:
    """Try two decoders with other values of each further argument.

    A code that the repair leaves alone must still be left alone. One that it gives a new value must
    follow the argument, if the values of most codes do.
    """
    if not old.program.extras:
        return True
    codes = samples.codes_tried(old.form)

    def results(code: ir.Program) -> Array:
        run = tabulate.run_on(code, old.machine, codes, rough=True)
        return np.where(run.fates == ir.Fate.RESULT, run.value.lo, np.nan)

    was, now = results(old.program), results(new.program)
    is_left = same_values(was, now)
    is_new_value = ~is_left & np.isfinite(now) & (now != 0)
    for number, extra in enumerate(old.program.extras):
        dtype = extra.low.dtype
        for value in _OTHER_FLOATS if dtype in ir.FLOATS else (1 if dtype == "bool" else 3,):
            given = ir.Extra(ir.constant(dtype, value))
            before, after = (results(code.program.given(number, given)) for code in (old, new))
            if not same_values(before, after)[is_left].all():
                return False
            if (
                same_values(before, was).mean() < 0.5
                and same_values(after, now)[is_new_value].any()
            ):
                return False
    return True


def _is_multiple(node: GraphNode, inputs: Collection[GraphNode]) -> bool:
    """A constant times a decoder's scale is one of its values, and the proof covers those."""
    return node.op == "mul" and all(arg.is_constant or arg in inputs for arg in node.args)


def _from_the_scale(codec: Codec) -> Counter[ir.Expr]:
    """Return all that a conversion computes from its scale alone."""
    span = codec.span
    if span is None or not codec.program.extras:
        return Counter()
    of_value, of_scale = set(span.sources), set(span.inputs) - set(span.sources)
    found: list[GraphNode] = []
    for node in in_order([span.result], span.inputs):
        if node in span.inputs:
            continue
        if not of_value.isdisjoint(node.args) or node.op in ("carried", "after"):
            of_value.add(node)
        elif not of_scale.isdisjoint(node.args):
            of_scale.add(node)
            found.append(node)
    if codec.analysis.is_scaled and not codec.encodes and len(codec.program.extras) == 1:
        found = [node for node in found if not _is_multiple(node, span.inputs)]
    place = codec.program.place
    return Counter(program.expression(node, span.inputs, place) for node in found)
