"""Find the groups of a project, from the places where codes are converted."""

from collections.abc import Iterator
from dataclasses import replace

from tree_sitter import Node

from migrator.catalog.formats import FORMATS, NATIVE
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import arguments, child, enclosing, parent
from migrator.mojo.types.results import method_parts
from migrator.mojo.usage.faults import confined_to
from migrator.passes.model import Context
from migrator.passes.storage.declarations import Place
from migrator.passes.storage.ends import End, Ends
from migrator.passes.storage.flows import Flows
from migrator.passes.storage.group import Group, Obstacle, place_of
from migrator.passes.storage.integers import refuse_integers
from migrator.passes.storage.types import element_among, spelled_type
from migrator.project.naming import bare_name
from migrator.prover import ir
from migrator.records import allowed_by, with_narrow
from migrator.targets.bindings import calls_of
from migrator.targets.model import Candidate
from migrator.targets.prefilter.files import may_hold_storage

_BYTES_OF_OTHERS = (Obstacle.OTHER_FORMAT, Obstacle.OTHER_VIEW)


def find_groups(
    context: Context, candidates: list[Candidate], *, gives_up: bool = False
) -> tuple[list[Group], Ends]:
    """`gives_up` is for a first look. What is blocked for good then comes in pieces."""
    index, ends = context.index, Ends(context, candidates)
    seeds = [seed for seed in _seeds(context, ends) if not context.project.off_limits(seed[0].path)]
    groups: dict[Symbol, Group] = {}
    for whole in _wholes(context, ends, seeds, gives_up=gives_up):
        module, code = whole.seeds[0]
        with confined_to(index, module, enclosing(code, "function_definition") or code):
            obstacle, views = whole.obstacle, []
            is_bytes = whole.formats and whole.form.bits == 8
            if is_bytes and obstacle and (gives_up or obstacle.kind in _BYTES_OF_OTHERS):
                own = [seed for seed in seeds if seed[1].id in whole.values]
                views = _views(context, ends, own)
            for group in views or [whole]:
                if group.formats and group.holders:
                    groups.setdefault(group.holders[0], group)
    return sorted(groups.values(), key=lambda group: place_of(group.holders[0])), ends


def _wholes(context: Context, ends: Ends, seeds: list[Place], *, gives_up: bool) -> list[Group]:
    """Follow each seed. A group that reaches into another is followed again, together with it."""

    def follow(codes: list[Place]) -> Group:
        return _checked(context, Flows(context.index, ends).follow(codes, gives_up=gives_up))

    wholes: list[Group] = []
    followed: set[int] = set()
    for module, code in seeds:
        if code.id in followed:
            continue
        with confined_to(context.index, module, enclosing(code, "function_definition") or code):
            new = follow([(module, code)])
            joined = [
                old
                for old in wholes
                if old.overlaps(new) and not (old.is_blocked_for_good and new.is_blocked_for_good)
            ]
            if joined:
                new = follow([seed for group in (*joined, new) for seed in group.seeds])
            wholes = [*(old for old in wholes if old not in joined), new]
            followed |= new.values.keys()
    return wholes


def _views(context: Context, ends: Ends, seeds: list[Place]) -> list[Group]:
    """Return the parts of a blocked group that can move if the pointers into its bytes are cast."""

    def view_from(codes: list[Place]) -> Group:
        flows = Flows(context.index, ends, cuts_at_bytes=True)
        return _checked(context, flows.follow(codes, gives_up=True))

    views: list[Group] = []
    for seed in seeds:
        if any(seed[1].id in view.values for view in views):
            continue
        new = view_from([seed])
        if new.blocks or not new.holders:
            continue
        # Two buffers that go to one function move together with it.
        if joined := [old for old in views if old.overlaps(new)]:
            new = view_from([code for view in (new, *joined) for code in view.seeds])
        if not new.blocks:
            views = [*(old for old in views if old not in joined), new]
    return views


def _seeds(context: Context, ends: Ends) -> Iterator[Place]:
    """Yield each expression that is known to be a code."""
    index, converting = context.index, dict(ends.functions)
    yield from ends.places
    for module, code in _bitcasts(context):
        function = index.function_around(module, code)
        if function and (end := ends.of(function)):
            converting[function] = end
        else:
            yield module, code
    for function, end in converting.items():
        for module, use in calls_of(index, function):
            call = enclosing(use, "call")
            if call and call.start_byte == use.start_byte and arguments(call):
                caller = index.function_around(module, call)
                if caller not in converting:
                    yield module, _code_at(call, end)


def _code_at(call: Node, end: End) -> Node:
    return call if end.codec.encodes else arguments(call)[0][1]


def _bitcasts(context: Context) -> Iterator[Place]:
    """Yield the codes that native values are made from, and those that are taken from them."""
    index, names = context.index, {b"bitcast", b"from_bits", b"to_bits"}
    for module in may_hold_storage(index.modules):
        for name in () if module.problem else module.occurrences(names):
            call = enclosing(name, "call")
            if call is None:
                continue
            callee, given = child(call, "function"), arguments(call)
            if parent(name).type == "keyword_argument":
                made = spelled_type(index, module, callee)
                if made and made.dtype in FORMATS:
                    yield module, child(parent(name), "value")
            elif (method := method_parts(call)) and name.text == b"to_bits":
                if index.type_of(module, method[0]).dtype in FORMATS:
                    yield module, call
            elif given and callee.type == "subscript" and child(callee, "value") == name:
                to = element_among(index, module, arguments(callee), is_dtype=True)
                if to and to.dtype in FORMATS:
                    yield module, given[0][1]
                elif to and index.type_of(module, given[0][1]).dtype in FORMATS:
                    yield module, call


def _checked(context: Context, group: Group) -> Group:
    """Add what stands against a group as a whole."""
    if not group.formats:
        return group
    project, form = context.project, group.form
    for other, module, at in group.formats:
        if other.dtype != form.dtype:
            why = f"it holds {other.dtype} here, and {form.dtype} elsewhere"
            group.block(Obstacle.OTHER_FORMAT, module, at, why)
    for dtype, module, at in group.held_as:
        if dtype != form.storage:
            group.block(Obstacle.OTHER_VIEW, module, at, f"its {form.dtype} codes lie in {dtype}")
    for dtype, module, at in group.widened:
        if ir.width(dtype) - dtype.startswith("int") < form.bits:
            group.block(Obstacle.INTEGERS, module, at, f"{dtype} does not hold all of its codes")
    refuse_integers(context.index, group)
    for spot in group.spots.values():
        if limit := project.off_limits(spot.module.path):
            group.block(Obstacle.UNREADABLE, spot.module, spot.node, f"this file is {limit}")
        elif context.suppressions.cover(spot.module, spot.node, "legacy-dtype"):
            group.block(Obstacle.SETTINGS, spot.module, spot.node, "a comment keeps this line")
    if against := _against_the_format(context, group):
        group.block(Obstacle.SETTINGS, *group.formats[0][1:], against)
    return group


def risks_of(context: Context, group: Group) -> dict[str, list[str]]:
    """Map each hazard of merely moving a group's native values to the causes that it needs."""
    project = context.project
    machines = (replace(project.machine, arch=cpu) for cpu in project.cpus)
    return {k: v for machine in machines for k, v in machine.risks(group.form, ["move"]).items()}


def _against_the_format(context: Context, group: Group) -> str | None:
    project, form = context.project, group.form
    if form.dtype not in NATIVE or form.is_scale or form.bits < 8:
        return f"{form.dtype} is not retyped, since Mojo cannot write its values"
    for mojo in project.mojo.allowed:
        if not mojo.measured:
            return f"nobody has measured Mojo {mojo.version}"
    accepted = with_narrow(project.config.accept)
    own = {"all", *(end.codec.function.name for _, end in group.ends)}
    is_native = not own.isdisjoint(map(bare_name, project.config.native))
    for hazard, causes in risks_of(context, group).items():
        if not is_native and not accepted.issuperset(causes):
            return f"{hazard}; {allowed_by(causes)}"
    return None
