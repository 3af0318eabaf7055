"""Report a packer and a reader of the same FP4 data that disagree on its layout."""

import re
from itertools import product

from tree_sitter import Node

from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import (
    child,
    code_only,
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

_HALVES = re.compile(rb"<<|>>|[*/%] *16\b|nibble|pack")
_VERBS = re.compile(r"(?:un)?pack|(?:de)?quant(?:i[sz]e)?|(?:en|de)code")


def report_nibbles(context: Context, reporter: Reporter, candidates: list[Candidate]) -> None:
    index = context.index
    names = {encoded(each.symbol.identifier) for each in candidates if each.form.bits == 4}
    names.update(
        marker.settings.get(way, "").encode()
        for module in index.modules.all.values()
        for marker in module.target_markers
        for way in ("encode", "decode")
        if marker.settings.get("dtype") == "float4_e2m1fn"
    )
    found = []
    for module in index.modules.mentioning(names - {b"", b"__init__"}):
        for function in index.declarations(module) if not module.problem else ():
            if function.kind == "function" and _HALVES.search(code_only(function.node.text or b"")):
                with confined_to(index, module, function.node):
                    found.append(layouts(index, function))
    packers, readers = ([each[at] for each in found if each[at]] for at in (0, 1))
    for packer, reader in product(packers, readers):
        assert packer and reader
        if (packer.first, packer.is_split) != (reader.first, reader.is_split) and _share(
            index, packer, reader
        ):
            path, name = reader.function.module.path, reader.function.qualified
            where = f"{context.project.shown(path)}:{line(reader.function.identifier)}"
            message = f"{packer.function.qualified} puts {packer}, "
            message += f"but {name} ({where}) expects {reader}"
            module = packer.function.module
            at = (
                packer.at if packer.at in walk(packer.function.node) else packer.function.identifier
            )
            reporter.add("nibble-order", module, at, message, level(context))


def _share(index: Index, packer: Layout, reader: Layout) -> bool:
    """Whether they are named as a pair, use one struct's field, or hand bytes to one another."""
    one, other = packer.function, reader.function
    subjects = {_VERBS.sub("", each.qualified) for each in (one, other)}
    if one.module is other.module and one.name != other.name and len(subjects) == 1:
        return True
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
