"""Follow --native into the tests: remove those that it makes obsolete, and settle tolerances."""

import re

from tree_sitter import Node

from migrator.catalog.tables import table
from migrator.editing.edit_set import EditSet
from migrator.editing.spelling import import_statements, imported_names, sources
from migrator.mojo.markers import marker_above
from migrator.mojo.names.modules import Module
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import child, code_only, enclosing, field_text, parent, text, within
from migrator.mojo.types.infer import Index
from migrator.mojo.usage.calls import CallGraph
from migrator.mojo.usage.spread import Spread
from migrator.passes.conversions.proposal import Proposal
from migrator.passes.model import Context, Decision, Result
from migrator.passes.reporter import Reporter
from migrator.passes.suites import tolerances
from migrator.passes.suites.banners import empty_banners
from migrator.passes.suites.bounds import ASSERTION, TEST_FILE
from migrator.passes.suites.tolerances import Unwidened
from migrator.targets.model import Candidate

_SUCCESS = re.compile(r"✓|✔|✅|\b(?:pass(?:ed|es)?|ok|success(?:ful)?|done)\b", re.IGNORECASE)
_SUMMARY = re.compile(r"\b(?:all|tests)\b|==", re.IGNORECASE)


def functions_in(graph: CallGraph, reach: Spread) -> list[Symbol]:
    units = [
        (module, unit)
        for module, units in reach.units.items()
        for unit in units
        if unit.type == "function_definition"
    ]
    return [symbol for module, unit in units if (symbol := graph.index.declared(module, unit))]


def follow_changed(
    context: Context, given: EditSet, decisions: list[Decision], reach: Spread
) -> tuple[Result, Unwidened]:
    edits, reporter, graph = given.copy(), Reporter(context), CallGraph(context.index)
    native = {f: new for each in decisions if each.changes for f, new in each.by_function.items()}
    unwidened: Unwidened = {}
    is_native = any(made.native for made in decisions)
    if not is_native and all(new.verdict.equivalent for new in native.values()):
        return reporter.result(edits), unwidened
    reached = graph.reaching(list(native), functions_in(graph, reach))
    project = edits.project
    tests = sorted(
        (each for each in reached if each.is_test and project.editable(each.module.path)),
        key=lambda each: (each.module.path, each.node.start_byte),
    )
    obsolete = [] if project.config.keep_tests else _obsolete(reporter, graph, decisions, tests)
    gone = [
        test
        for module in dict.fromkeys(each.module for each in obsolete)
        for test in _remove(
            edits, module, [each for each in obsolete if each.module is module], reporter
        )
    ]
    left: list[Symbol] = []
    for test in () if project.config.fit_tests else tests:
        changed = [native[each] for each in reached[test] if not native[each].verdict.equivalent]
        if changed and test not in gone and test.module.path not in edits.deleted:
            widened = tolerances.widen(edits, reporter, test, changed)
            unwidened, left = unwidened | widened, left + [test] * (not widened)
    tolerances.review(reporter, left)
    for test in gone:
        message = f"{test.name} is removed: it would test only the compiler's casts"
        message += _recorded(test, [native[each] for each in reached[test]])
        reporter.insist("obsolete-test", test.module, test.identifier, message)
    return reporter.result(edits), unwidened


def own_code(index: Index, candidate: Candidate) -> set[Symbol]:
    if candidate.is_struct:
        return {candidate.symbol, *index.all_members(candidate.symbol)}
    if not candidate.marked:
        return {candidate.symbol}
    module = candidate.symbol.module
    section = marker_above(module.source, candidate.symbol.node.start_byte)
    return {
        each
        for each in index.declarations(module)
        if section and section.start < each.node.start_byte < section.end
    }


def _is_assertion(graph: CallGraph, function: Symbol) -> bool:
    """A helper that only judges its arguments."""
    belongs = "assert" in function.name or TEST_FILE.search(function.module.path)
    if not ASSERTION.match(function.name) or function.result or function.owner or not belongs:
        return False
    return "assert" in function.name or all(
        ASSERTION.match(each.name) for each in graph.callees(function)
    )


def _still_tests(graph: CallGraph, module: Module, tests: list[Symbol]) -> bool:
    """Whether something outside these tests, such as `main`, makes assertions of its own."""
    others = [
        each
        for each in graph.index.declarations(module)
        if each.kind == "function" and each not in tests
    ]
    return any(
        not _is_assertion(graph, each) and re.search(rb"\bassert", code_only(each.body.text or b""))
        for each in others
    )


def _obsolete(
    reporter: Reporter, graph: CallGraph, decisions: list[Decision], tests: list[Symbol]
) -> list[Symbol]:
    casts = [
        each.candidate
        for each in decisions
        if each.native and all(rewrite.casts for rewrite in each.proposals.values())
    ]
    theirs = set().union(*(own_code(graph.index, each) for each in casts))
    found = []
    for test in tests:
        called = {each for each in graph.callees(test) if not _is_assertion(graph, each)}
        if (
            called
            and called <= theirs
            and test.owner is None
            and not reporter.suppressed(test.module, test.identifier, "obsolete-test")
        ):
            found.append(test)
    return found


def _remove(
    edits: EditSet, module: Module, tests: list[Symbol], reporter: Reporter
) -> list[Symbol]:
    index = edits.index
    imported = _imported_from(edits, module)
    others = [each for each in index.declarations(module) if each.is_test and each not in tests]
    is_test_file = TEST_FILE.search(module.path) and not _still_tests(
        CallGraph(index), module, tests
    )
    shelters = (
        any(each.kind == "struct" for each in index.declarations(module))
        or module in edits.replacements
    )
    if (
        not others
        and imported is None
        and is_test_file
        and not shelters
        and module.path not in index.modules.links.values()
    ):
        edits.deleted.add(module.path)
        gone = tests
    else:
        gone = []
        for test in tests:
            calls = _calls_of(test)
            if calls is None or not (imported or set()).isdisjoint({test.name, "*"}):
                message = (
                    f"{test.name} now tests only the compiler, but it is referred to in a way "
                    "that cannot be edited; remove it by hand"
                )
                reporter.insist("obsolete-test", module, test.identifier, message)
            else:
                edits.removed[module] += [test.node, *calls]
                gone.append(test)
        edits.removed[module] += empty_banners(module, edits.removed[module])
    return gone


def _recorded(test: Symbol, changed: list[Proposal]) -> str:
    """A change that a test speaks of, going by its words."""
    said, known = text(test.node).replace("_", " "), table("templates")["prose"]
    causes = (cause for each in changed for cause in each.verdict.causes)
    cause = next((e for e in causes if re.search(known[e.cause], said, re.IGNORECASE)), None)
    if cause is None:
        return ""
    change = f"{cause.given} gives {cause.old_decimal} now and {cause.new_decimal} afterwards"
    return f". It records behaviour that changes: {change}"


def _imported_from(edits: EditSet, module: Module) -> set[str] | None:
    """The names that other files import from a test file; None if none imports it."""
    found: set[str] | None = None
    for other in edits.index.modules.importing(module.stem):
        for statement in import_statements(other) if other is not module else ():
            names = {field_text(each, "name") for each in imported_names(statement)}
            if module.stem in names or any(
                each.rpartition(".")[2] == module.stem for each in sources(statement)
            ):
                by_name = (
                    statement.type == "import_from_statement" and names and module.stem not in names
                )
                found = (found or set()) | (names if by_name else {"*"})
    return found


def _calls_of(test: Symbol) -> list[Node] | None:
    """The statements that run a test and announce its success; None if any reference is harder."""
    found = []
    for name in test.module.occurrences([test.name.encode()]):
        if within(name, test.node):
            continue
        statement = enclosing(name, "expression_statement")
        plain = statement and re.fullmatch(
            rf"{test.name}\(\s*\)|\w+\.test\[{test.name}\]\(\)", text(statement)
        )
        if (
            statement is None
            or not plain
            or parent(parent(statement)).type != "function_definition"
        ):
            return None
        found.append(statement)
        following = statement.next_named_sibling
        if (
            following
            and following.start_point[0] == statement.end_point[0] + 1
            and _announces(following)
        ):
            found.append(following)
    return found


def _announces(statement: Node) -> bool:
    call = statement.named_children[0] if statement.type == "expression_statement" else None
    if call is None or call.type != "call" or text(child(call, "function")) != "print":
        return False
    return bool(_SUCCESS.search(text(call))) and not _SUMMARY.search(text(call))
