"""Find the traps of the native dtypes: code that gives wrong numbers or crashes the compiler."""

import re
from dataclasses import replace

from tree_sitter import Node

from migrator.catalog.rules import rule as rule_named
from migrator.catalog.rules import rule_ids
from migrator.editing.edit_set import EditSet
from migrator.mojo.syntax.nodes import arguments, enclosing, field_text, parent, too_deep, walk
from migrator.mojo.types.flows import destinations, typed_values
from migrator.mojo.usage.faults import confined_to
from migrator.mojo.usage.spread import Spread, spread
from migrator.mojo.usage.statements import StatementFilter
from migrator.passes.hazards import cuda
from migrator.passes.hazards.inspection import NARROW, NARROW_DTYPES, Inspection, is_narrow
from migrator.passes.matching import around, function_of, matcher
from migrator.passes.model import Context, Result
from migrator.passes.reporter import Reporter
from migrator.targets.prefilter.log import Log

_ALIAS = re.compile(rb"alias[ \t]+\w+[^=\n]*=[\s(]*DType\.(?:b?float16|float[48]_)")


def check(context: Context, log: Log, carriers: Log, *, exhaustive: bool) -> Result:
    """`carriers` is the log of the declarations through which narrow floats get elsewhere."""
    index, reporter = context.index, Reporter(context)
    edits = EditSet(index, context.project)
    reach = _reach(context, log, carriers)
    for module in index.modules.all.values():
        if exhaustive and not module.problem:
            reach.units[module] = dict.fromkeys(module.root.named_children, frozenset())
        has_alias = module.mentions(b"alias") and module.matches(_ALIAS.pattern)
        for match in _ALIAS.finditer(module.source) if has_alias else ():
            keyword = module.root.descendant_for_byte_range(match.start(), match.start() + 5)
            if keyword is not None and keyword.type == "alias" and not module.problem:
                _inspect(Inspection(edits, reporter, log, module), parent(keyword), aliases=True)

    _inspect_calls(edits, reporter, log)
    wanted = StatementFilter(index, reach, None if exhaustive else is_narrow)
    for module in log.to_search(m for m in reach.units if not context.project.off_limits(m.path)):
        for unit in (unit for unit in reach.units[module] if not log.skips(module, unit)):
            count = len(reporter.findings) + reporter.withheld
            with confined_to(index, module, unit):
                _inspect_unit(Inspection(edits, reporter, log, module), wanted, unit)
            if len(reporter.findings) + reporter.withheld > count or module.holds(b"dtypes:"):
                log.note(module, unit)
    log.note_failures(index)
    for module, code in index.faults:
        fixes = edits.replacements.get(module, [])
        fixes[:] = [fix for fix in fixes if not code.start_byte <= fix.start < code.end_byte]
    reporter.add_outside_mojo(cuda.packed_fp4_findings(context.project.paths, context.project.read))
    return reporter.result(edits)


def _reach(context: Context, log: Log, carriers: Log) -> Spread:
    """Find where narrow floats get to, but not in the files that neither use nor pass on any."""
    index, project = context.index, context.project
    spellings = {name.encode() for name in (*NARROW_DTYPES, *(form.builtin for form in NARROW))}
    settings = (project.mojo, project.cpus, project.gpus, project.config.fix_hazards)
    idle = {path for path, left in carriers.left.items() if left == log.left.get(path) == set()}
    reach = spread(index, [], spellings, idle)
    # A new carrier may have uses in the idle files too.
    if not log.rests_on((settings, sorted(reach.names))) and idle:
        reach = spread(index, [], spellings)
        log.rests_on((settings, sorted(reach.names)))
    carriers.rests_on(log.basis)

    for each in (log, carriers):
        each.to_search(index.modules.mentioning(reach.names))
    renamed = [(module, name) for module, name, _ in reach.imports if field_text(name, "alias")]
    for module, node in [*renamed, *((symbol.module, symbol.node) for symbol in reach.carriers)]:
        carriers.note(module, node)
    return reach


def _inspect_calls(edits: EditSet, reporter: Reporter, log: Log) -> None:
    """Apply the rules that name some functions, at the calls of those."""
    words = {word.encode() for name in rule_ids("hazards") for word in rule_named(name).words}
    for module in edits.index.modules.mentioning(words):
        at = Inspection(edits, reporter, log, module)
        for name in () if module.problem else module.occurrences(words):
            call = enclosing(name, "call")
            if call is None or too_deep(call):
                continue
            with confined_to(edits.index, module, call):
                for rule, captures in matcher("hazards").matches(call, {call}, at.has_type):
                    if rule.words:
                        function_of(rule, __package__)(at, rule, captures)


def _inspect_unit(at: Inspection, wanted: StatementFilter, unit: Node) -> None:
    try:
        for piece in wanted.pieces(at.module, unit):
            if not too_deep(piece):
                _inspect(replace(at), piece, aliases=False)
    except RecursionError:
        why = "this code was not analysed: it is nested too deeply"
        at.reporter.add("syntax-error", at.module, unit, why)


def _inspect(at: Inspection, piece: Node, *, aliases: bool) -> None:
    nodes = walk(piece)
    at.arrivals = destinations(at.index, at.module, nodes)
    seeds = [
        node
        for node, found in [*typed_values(at.index, at.module, nodes), *at.arrivals.values()]
        if aliases or is_narrow(found)
    ]
    # A constructor's literal argument has no destination of its own.
    seeds += [
        value
        for node in seeds
        if at.type_of(node).name == "Scalar" and node.type == "call"
        for _, value in arguments(node)
    ]
    sites = {*piece.children, *nodes} if aliases else around(nodes, seeds)
    for rule, captures in matcher("hazards").matches(piece, sites, at.has_type) if sites else ():
        if (rule.id == "alias-keyword") == aliases and not rule.words:
            function_of(rule, __package__)(at, rule, captures)
