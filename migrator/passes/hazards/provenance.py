"""Find native casts that read a value which a non-standard helper made."""

from collections.abc import Iterator

from tree_sitter import Node

from migrator.catalog.formats import FORMATS
from migrator.catalog.rules import Rule
from migrator.mojo.markers import INLINE, marker_above
from migrator.mojo.names.modules import Module
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import arguments, child, enclosing, parent, parts, walk
from migrator.mojo.types.results import method_parts
from migrator.passes.hazards.inspection import Inspection
from migrator.passes.matching import Captures
from migrator.targets.marked import marked_codecs

_MAX_STEPS = 200


def nonstandard_read(at: Inspection, rule: Rule, captures: Captures) -> None:
    node = captures["site"]
    cast = at.cast(node)
    if (
        cast is None
        or cast[1].dtype not in FORMATS
        or cast[2] not in ("float32", "float64", "float16", "bfloat16")
    ):
        return
    for helper in _makers(at, cast[0]):
        marker = marker_above(helper.module.source, helper.node.start_byte)
        settings = marker.settings if marker else {}
        if settings.get("dtype") != cast[1].dtype or settings.get("decode") == INLINE:
            continue
        codecs = marked_codecs(at.index, helper.module, settings, at.edits.project.machine)
        decoder = next((each for each in codecs if not each.encodes), None)
        if (
            decoder
            and not decoder.analysis.is_cast
            and (causes := decoder.analysis.against_native.causes)
        ):
            example = (
                f"code {causes[0].input} means {causes[0].old_decimal}, and the cast gives "
                f"{causes[0].new_decimal}"
            )
            at.report(
                rule, node, helper=helper.name, example=example, decoder=decoder.function.name
            )
            return


def _makers(at: Inspection, value: Node) -> Iterator[Symbol]:
    """The functions whose results reach an expression through variables, fields and lists."""
    index = at.index
    pending: list[tuple[Module, Node]] = [(at.module, value)]
    seen: set[Symbol] = set()
    for _ in range(_MAX_STEPS):
        if not pending:
            return
        module, node = pending.pop()
        call = index.call_of(module, node) if node.type == "call" else None
        entity = call.function if call else index.entity_of(module, node)
        if isinstance(entity, Symbol):
            if entity not in seen:
                seen.add(entity)
                # Any code in its file may come to assign to a field, and no log follows that.
                if entity.owner and entity.kind != "function":
                    at.log.note(at.module, value)
                yield from [entity] if call else ()
                pending += [(entity.module, each) for each in _sources(at, entity)]
        elif node.type == "call":
            method = method_parts(node)
            pending += (
                [(module, method[0])] if method and method[1] in ("copy", "pop", "value") else ()
            )
        elif node.type in (
            "subscript",
            "parenthesized_expression",
            "transfer",
            "conditional_expression",
            "list",
        ):
            pending += [
                (module, each)
                for each in (parts(node)[:1] if node.type == "subscript" else parts(node))
            ]


def _sources(at: Inspection, symbol: Symbol) -> Iterator[Node]:
    if symbol.kind == "function":
        yield from (
            value
            for each in walk(symbol.body)
            if each.type == "return_statement"
            for value in parts(each)
        )
        return
    if value := symbol.node.child_by_field_name("right"):
        yield value
    for name in symbol.module.occurrences([symbol.name.encode()]):
        use = (
            parent(name)
            if parent(name).type == "attribute" and parent(name).end_byte == name.end_byte
            else name
        )
        statement = enclosing(use, "assignment", "call")
        if (
            statement is None
            or statement.start_byte != use.start_byte
            or at.index.entity_of(symbol.module, use) is not symbol
        ):
            continue
        if statement.type == "assignment":
            yield statement.child_by_field_name("right") or child(statement, "left")
        elif (method := method_parts(statement)) and method[1] == "append":
            yield from (each for _, each in arguments(statement))
