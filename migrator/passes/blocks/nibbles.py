"""Report a packer and a reader of the same FP4 data that disagree on its layout."""

from collections.abc import Iterator
from itertools import product

from tree_sitter import Node

from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.edits import offset_of_line
from migrator.mojo.syntax.nodes import (
    child,
    encoded,
    line,
    parent,
    text,
    walk,
)
from migrator.mojo.types.infer import Index
from migrator.mojo.usage.faults import confined_to
from migrator.passes.blocks.scales import level
from migrator.passes.model import Context
from migrator.passes.reporter import Reporter
from migrator.targets.bindings import calls_of
from migrator.targets.blocks.layouts import Layout, layouts
from migrator.targets.model import Candidate
from migrator.targets.prefilter.blocks import may_split_bytes
from migrator.targets.prefilter.log import Log


def report_nibbles(
    context: Context, reporter: Reporter, candidates: list[Candidate], log: Log
) -> None:
    index = context.index
    names = {encoded(each.symbol.identifier) for each in candidates if each.form.bits == 4}
    names.update(
        marker.settings.get(way, "").encode()
        for module in index.modules.all.values()
        for marker in module.target_markers
        for way in ("encode", "decode")
        if marker.settings.get("dtype") == "float4_e2m1fn"
    )
    packers, readers = list[Layout](), list[Layout]()
    for function in _functions_beside(index, names - {b"", b"__init__"}, log):
        with confined_to(index, function.module, function.node):
            packs, reads = layouts(index, function)
            packers += filter(None, [packs])
            readers += filter(None, [reads])
            if packs or reads:
                log.note(function.module, function.node)
    log.note_failures(index)

    for packer, reader in product(packers, readers):
        agree = (packer.first, packer.is_split) == (reader.first, reader.is_split)
        if agree or not (
            _share(index, packer, reader) or _is_only_pair(index, packers, packer, reader)
        ):
            continue
        function, other = packer.function, reader.function
        where = f"{context.project.shown(other.module.path)}:{line(other.identifier)}"
        message = (
            f"{function.qualified} puts {packer}, but {other.qualified} ({where}) expects {reader}"
        )
        at = line(function.identifier)
        if (
            packer.at.path == function.module.path
            and at <= packer.at.line <= function.node.end_point[0] + 1
        ):
            at = packer.at.line
        offset = offset_of_line(function.module.source, at)
        reporter.add("nibble-order", function.module, offset, message, level(context))


def _functions_beside(index: Index, names: set[bytes], log: Log) -> Iterator[Symbol]:
    """Yield the functions that may pack or unpack, of the files that name an FP4 conversion."""
    for module in log.to_search(index.modules.mentioning(names)):
        for symbol in index.declarations(module):
            is_due = symbol.kind == "function" and not log.skips(module, symbol.node)
            if is_due and may_split_bytes(index, symbol):
                yield symbol


def _is_only_pair(index: Index, packers: list[Layout], packer: Layout, reader: Layout) -> bool:
    """Return whether a reader that nothing calls stands beside the one packer of its file."""
    beside = [other for other in packers if other.function.module is reader.function.module]
    is_called = any(calls_of(index, reader.function))
    return beside == [packer] and packer.function is not reader.function and not is_called


def _share(index: Index, packer: Layout, reader: Layout) -> bool:
    """Return whether they use one struct's field, or hand bytes to one another."""
    writes, reads = (_structs(index, each.function) for each in (packer, reader))
    for struct in writes & reads:
        fields = {each.name for each in index.fields(struct)}
        if reader.holder in fields and (
            packer.holder == reader.holder or packer.holder not in fields
        ):
            return True
    for module, named in calls_of(index, packer.function):
        user = index.function_around(module, named)
        made = _outputs(index, user, named, packer) if user else set()
        for node in walk(user.body) if user else ():
            call = index.call_of(module, node) if node.type == "call" else None
            given = (
                value
                for formal, value in (call.pairs if call else ())
                if formal.name == reader.holder
            )
            if (
                call
                and call.function is reader.function
                and any(_root(each) in made for each in given)
            ):
                return True
    return False


def _structs(index: Index, function: Symbol) -> set[Symbol]:
    types = [
        index.result_of(function),
        *(index.annotated(function.module, e.annotation) for e in function.inputs),
    ]
    return {
        *filter(None, [function.owner]),
        *(struct for each in types for struct in each.structs()),
    }


def _root(node: Node) -> str:
    while node.type in ("attribute", "subscript", "transfer") or (
        node.type == "call" and child(node, "function").type == "attribute"
    ):
        node = node.named_children[0]
    return text(node)


def _outputs(index: Index, user: Symbol, named: Node, packer: Layout) -> set[str]:
    """What holds the bytes after a call of the packer: its result, or an argument that it fills."""
    node = parent(parent(named)) if parent(named).type == "subscript" else parent(named)
    call = index.call_of(user.module, node)
    filled = {
        _root(value)
        for formal, value in (call.pairs if call else ())
        if formal.name == packer.holder
    }
    left = parent(node).child_by_field_name("left")
    return filled or {text(node), *(text(each) for each in (walk(left) if left else ()))}
