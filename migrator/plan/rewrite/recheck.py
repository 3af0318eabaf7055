"""Check a finished migration before anyone sees it: parse it, resolve it, and prove it again."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from tree_sitter import Node

from migrator.catalog.versions import NARROW_THE_RANGE
from migrator.editing.edit_set import EditSet
from migrator.mojo.names.modules import Module
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import line, text
from migrator.mojo.types.infer import Index
from migrator.mojo.usage.calls import CallGraph
from migrator.passes.conversions.proposal import Proposal
from migrator.passes.conversions.splices import Splice, read_back, successor
from migrator.passes.model import Decision, Refusal
from migrator.passes.structs.migration import StructMigration
from migrator.plan.rewrite.dangling import dangling_names
from migrator.project.toolchain.dialect import Dialect
from migrator.prover.harm import harmed_input
from migrator.prover.ir import Undecidable
from migrator.prover.verdicts import unknown
from migrator.records import Verdict
from migrator.targets.model import Candidate, Codec
from migrator.targets.regions import Lowered

_OWN_FAULT = "the result failed the tool's own check ({}); please report this"


@dataclass
class Checked:
    """The check of one result. Whatever is not shown to be as planned is refused."""

    edits: EditSet
    index: Index
    """Of the result."""
    decisions: list[Decision]
    migrations: dict[Symbol, StructMigration]
    gone: set[tuple[str, str]] = field(default_factory=set)
    """The helpers that an earlier step tidied away. No conversion goes unless it is the cast."""
    refusals: list[Refusal] = field(default_factory=list)
    verdicts: dict[Codec, Verdict] = field(default_factory=dict)
    """Each codec against its final text."""
    finals: dict[Codec, Codec] = field(default_factory=dict)
    corrected: dict[Codec, Proposal] = field(default_factory=dict)
    """The proposals whose verdict shows only in the final text."""

    def revised(self, decision: Decision) -> Decision:
        proposals = {old: self.corrected.get(old, new) for old, new in decision.proposals.items()}
        return replace(decision, proposals=proposals)

    def refuse(self, candidate: Candidate, at: Symbol, why: str) -> None:
        self.refusals.append(Refusal(candidate, at.module, at.identifier, why))


def check_result(
    edits: EditSet,
    index: Index,
    files: dict[str, bytes | None],
    decisions: list[Decision],
    migrations: dict[Symbol, StructMigration],
    watched: Sequence[Decision],
) -> Checked:
    """`watched` has the whole decision on every target, also on those that do not go ahead."""
    checked = check_text(Checked(edits, index, decisions, migrations), files)
    if not checked.refusals:
        _check_callers(checked, watched)
    return checked if checked.refusals else check_verdicts(checked, decisions)


def _check_callers(checked: Checked, watched: Sequence[Decision]) -> None:
    """Refuse a change that makes another conversion wrong, since that makes up for the fault."""
    changing = {
        old.function: decision.candidate
        for decision in checked.decisions
        for old, new in decision.proposals.items()
        if decision.changes and not new.verdict.equivalent
    }
    for decision in watched if changing else ():
        for old in decision.candidate.codecs:
            callees = [f for f in changing if f is not old.function and old.calls_any({f})]
            if callees and (why := _harm(checked, decision, old)):
                checked.refuse(changing[callees[0]], callees[0], why)


def _harm(checked: Checked, decision: Decision, old: Codec) -> str | None:
    """Say how a conversion that calls a changed one goes wrong, if it does."""
    own = decision.proposals.get(old) if decision.goes_ahead else None
    gets_a_body = own is not None and own.splice is None
    if old.region.nodes or (gets_a_body and decision.native):
        return None  # It calls no conversion, or will not in the end.
    new = _successor(checked, old.function, checked.migrations.get(decision.candidate.symbol))
    final = None
    with suppress(Undecidable):
        lowered = new and _lowered(checked, decision, old, new)
        final = old.rewritten(lowered) if lowered else None
    program = final and replace(final.program, extras=old.program.extras)
    harmed = program and harmed_input(old.program, program, old.form, old.machine)
    if not harmed:
        return None
    why = f"{old.function.qualified} builds on what it gives now, and would go wrong on {harmed}"
    return f"{why}; that gets a new body, so run again" if gets_a_body else why


def check_text(checked: Checked, files: dict[str, bytes | None]) -> Checked:
    edits, index, migrations = checked.edits, checked.index, checked.migrations
    for module in [index.modules.all[path] for path, new in files.items() if new is not None]:
        if module.problem:
            at = module.source.count(b"\n", 0, module.problem[0]) + 1
            why = _OWN_FAULT.format(f"{module.path} would not parse at line {at}")
            for candidate in _concerned(checked, module, ""):
                checked.refuse(candidate, candidate.symbol, why)
    for module, node in () if checked.refusals else dangling_names(edits, index, files, migrations):
        for candidate in _concerned(checked, module, text(node)):
            _refuse_leftover(checked, candidate, module, node)
    return checked


def check_dialects(checked: Checked, files: dict[str, bytes | None]) -> Checked:
    """Refuse new text that one of the project's compilers rejects, unless it rejected the old."""
    project = checked.edits.project
    for path, source in files.items() if project.mojo.others else ():
        old, new = (Dialect({path: each or b""}) for each in (project.sources.get(path), source))
        for mojo in project.mojo.allowed:
            if new.rejected(mojo.release) > old.rejected(mojo.release):
                why = "no spelling of the new code suits every allowed compiler, and Mojo "
                why += f"{mojo.version} would reject {project.shown(path)}; {NARROW_THE_RANGE}"
                for candidate in _concerned(checked, checked.index.modules.all[path], ""):
                    checked.refuse(candidate, candidate.symbol, why)
                break
    return checked


def check_verdicts(checked: Checked, decisions: list[Decision]) -> Checked:
    for decision in decisions:
        for old in decision.candidate.codecs:
            if verdict := _verdict(checked, decision, old):
                checked.verdicts[old] = verdict
                why = _objection(checked, decision, old)
            else:
                why = _OWN_FAULT.format(f"the new code of {old.function.qualified} was not found")
            if why:
                checked.refuse(decision.candidate, old.function, why)
    return checked


def _concerned(checked: Checked, module: Module, name: str) -> list[Candidate]:
    """The candidates that can be behind a fault, by the surest sign that any of them shows."""
    before, candidates = checked.edits.index, [each.candidate for each in checked.decisions]
    was = before.modules.all.get(module.path)
    mentioned = [each for each in candidates if was and was.mentions(each.name.encode())]
    owners = [
        migration.candidate
        for struct, migration in checked.migrations.items()
        if name in (struct.module.stem, *migration.helpers.values(), *before.members(struct))
    ]
    return (
        [each for each in candidates if each.name == name]
        or [each for each in owners if each in mentioned]
        or owners
        or [
            migration.candidate
            for migration in checked.migrations.values()
            if migration.path == module.path
        ]
        or mentioned
        or candidates
    )


def _refuse_leftover(checked: Checked, candidate: Candidate, module: Module, node: Node) -> None:
    name, was = text(node), checked.edits.index.modules.all.get(module.path)
    advice = "so nothing is moved; change that use by hand"
    if was and was.source == module.source:
        why = f"this use of `{name}` cannot be rewritten and would not resolve, {advice}"
        checked.refusals.append(Refusal(candidate, module, node, why))
    else:
        place = f"{checked.edits.project.shown(module.path)}:{line(node)}"
        why = f"a use of `{name}` would not resolve in the new text of {place}, {advice}"
        checked.refuse(candidate, candidate.symbol, why)


def _verdict(checked: Checked, decision: Decision, old: Codec) -> Verdict | None:
    """A codec against what stands for it afterwards; None if that is missing."""
    function, candidate = old.function, decision.candidate
    proposal, migration = decision.proposals.get(old), checked.migrations.get(candidate.symbol)
    if migration and function not in migration.helpers:
        return None if old in candidate.mains else old.analysis.against(old.analysis)
    if migration and (migration.path, migration.helpers[function]) in checked.gone:
        return checked.verdicts[old]
    if old.region.nodes and not proposal:
        return old.analysis.against(old.analysis)
    new = _successor(checked, function, migration)
    if new is None:
        return None
    try:
        lowered = _lowered(checked, decision, old, new)
    except Undecidable as why:
        return unknown(why)
    rewritten = old.rewritten(lowered) if lowered else None
    if rewritten is None:
        return old.analysis.against(old.analysis) if lowered and old.view and not proposal else None
    machine = proposal.machine if proposal and proposal.machine else old.machine
    checked.finals[old] = replace(rewritten, machine=machine)
    final = checked.finals[old].analysis
    if proposal and proposal.splice and not decision.changes:
        return proposal.verdict
    if proposal and decision.changes:
        if not (proposal.scaling and proposal.scaling.guards):
            return proposal.verdict
        if isinstance(behaviour := final.behaviour, Undecidable):
            return unknown(behaviour)
        # A guard that was kept may decide some inputs even at the default scale.
        verdict = old.analysis.against(final, reachable_only=True)
        checked.corrected[old] = replace(proposal, verdict=verdict, behaviour=behaviour)
    return old.analysis.against(final, reachable_only=decision.native)


def _lowered(checked: Checked, decision: Decision, old: Codec, new: Symbol) -> Lowered | None:
    """Read back what stands for a codec in its new function. Raises Undecidable."""
    has_moved = decision.candidate.symbol in checked.migrations
    given = replace(old, settings=()) if has_moved else old
    splices = _splices_in(checked, old.function)
    return read_back(checked.edits.index, checked.index, new, given, splices)


def _splices_in(checked: Checked, function: Symbol) -> dict[Codec, Splice]:
    proposals = (pair for decision in checked.decisions for pair in decision.proposals.items())
    return {old: new.splice for old, new in proposals if old.function is function and new.splice}


def _objection(checked: Checked, decision: Decision, old: Codec) -> str | None:
    name, verdict = old.function.qualified, checked.verdicts[old]
    proposal = checked.revised(decision).proposals.get(old)
    if proposal and (decision.changes or proposal.splice):
        final = checked.finals.get(old)
        if final is None:
            return None if verdict is proposal.verdict else _unproven(checked, name, verdict)
        assert proposal.behaviour is not None
        if proposal.repairs:
            final = final.past_its_scale
        promised = final.analysis.against_behaviour(
            proposal.behaviour, reachable_only=proposal.machine is None
        )
        # The checker leaves open what a CPU does with some casts, and with a NaN that is scaled.
        is_open = proposal.scaling or final.machine.hazards(old.form, old.direction)
        if promised.equivalent or (promised.verdict == "unknown" and is_open):
            return None
        if _stays_as_it_moved(checked, decision, old):
            return None
        if callees := changed_callees(checked, old.function):
            return f"{name} calls {callees[0].qualified}, which changes; run again after that"
        return _OWN_FAULT.format(f"the new {name} is not the conversion that was planned")
    if verdict.equivalent:
        return None
    if proposal:
        return _OWN_FAULT.format(f"the new {name} is not proven equivalent")
    if callees := changed_callees(checked, old.function):
        why = f"{name} calls {callees[0].qualified}, which --native changes"
        is_accepted = any(each.accepted and not each.native for each in checked.decisions)
        return (
            None
            if decision.native or decision.will_change or is_accepted
            else f"{why}; name {decision.candidate.name} in --native too"
        )
    was_unknown = isinstance(old.analysis.behaviour, Undecidable)
    if verdict.verdict == "unknown" and (was_unknown or (decision.changes and decision.proposals)):
        return None  # Its own code moves with it, and the report says that this is no proof.
    return _unproven(checked, name, verdict)


def _stays_as_it_moved(checked: Checked, decision: Decision, old: Codec) -> bool:
    """A helper may make no use of the freedom to give other NaNs. Then its first step stands."""
    first = decision.first_step.proposals.get(old) if decision.first_step else None
    if first is None or decision.native or decision.proposals[old].verdict.causes:
        return False
    verdict = old.analysis.against(checked.finals[old].analysis)
    if not verdict.equivalent or verdict.nan_only:
        return False
    checked.corrected[old], checked.verdicts[old] = first, verdict
    return True


def _unproven(checked: Checked, name: str, verdict: Verdict) -> str:
    if verdict.verdict == "different":
        return _OWN_FAULT.format(f"{name} would give other results once it is moved")
    place = f"{checked.edits.project.shown(verdict.path or '')}:{verdict.line}"
    why = f"{verdict.construct}, in the new text of {place}"
    return f"{name} cannot be proven once it is moved: {why}"


def changed_callees(checked: Checked, function: Symbol) -> list[Symbol]:
    """The conversions that --native changes, and that a function calls by any route."""
    changed = {
        each
        for decision in checked.decisions
        if decision.changes
        for each, proposal in checked.revised(decision).by_function.items()
        if proposal.accepted or not proposal.verdict.equivalent or proposal.verdict.nan_only
    }
    graph, reached = CallGraph(checked.edits.index), [function]
    for each in reached if changed else ():
        reached += [n for n in graph.callees(each) if n.kind == "function" and n not in reached]
    return sorted(changed.intersection(reached[1:]), key=lambda each: each.qualified)


def _successor(
    checked: Checked, function: Symbol, migration: StructMigration | None
) -> Symbol | None:
    index = checked.index
    if migration is None:
        return successor(checked.edits.index, index, function)
    module, name = index.modules.all.get(migration.path), migration.helpers.get(function)
    return next(iter(index.top(module).get(name, [])), None) if module and name else None
