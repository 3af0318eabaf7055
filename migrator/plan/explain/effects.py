"""List what a rewrite changes beyond the counts in its verdicts."""

from collections.abc import Iterator

from migrator.catalog.stdlib import PRINTING_METHODS
from migrator.mojo.syntax.nodes import line
from migrator.mojo.usage.switches import switch_in
from migrator.passes.conversions.proposal import Proposal
from migrator.passes.conversions.prose import name_stale_prose
from migrator.passes.conversions.rewording import rewordings
from migrator.passes.conversions.scales import odd_scales
from migrator.passes.model import Context, Decision
from migrator.passes.reporter import Reporter
from migrator.passes.structs.migration import StructMigration
from migrator.passes.suites.obsolete import own_code
from migrator.plan.rewrite.recheck import Checked, changed_callees
from migrator.prover.ir import Undecidable
from migrator.records import Finding
from migrator.targets.model import Codec

_HARMLESS = ("__eq__", "__ne__", "__hash__", *PRINTING_METHODS)


def list_effects(context: Context, decisions: list[Decision], checked: Checked) -> list[Finding]:
    index, reporter, reworded = context.index, Reporter(context), rewordings(decisions)
    for decision in decisions:
        candidate, symbol = decision.candidate, decision.candidate.symbol
        replaced = decision.by_function if decision.goes_ahead else {}
        if replaced and not candidate.is_struct and not candidate.marked:
            name_stale_prose(reporter, list(decision.proposals.values()), reworded[symbol.module])
        if not any(each.changes for each in decisions):
            continue
        for function, proposal in replaced.items() if decision.changes else ():
            for effect in _effects(proposal, checked):
                message = f"{function.qualified} {effect}"
                reporter.add("native-change", function.module, function.identifier, message)
        migration = checked.migrations.get(symbol)
        if migration and decision.changes:
            _name_readers(reporter, decision, migration)
        if decision.goes_ahead and decision.changes and candidate.kind == "struct":
            _name_builders(reporter, decision, decisions)
        followers = [
            each.name
            for each in sorted(own_code(index, candidate), key=lambda each: each.node.start_byte)
            if each.kind == "function"
            and (migration is None or each in migration.helpers)
            and each not in replaced
            and changed_callees(checked, each)
        ]
        if followers:
            message = (
                f"results also change in code of {candidate.name} that calls a changed conversion: "
                f"{', '.join(dict.fromkeys(followers))}"
            )
            if followers == [symbol.name]:
                callee = changed_callees(checked, symbol)[0].name
                message = f"{symbol.name} calls {callee}, so its results may change too"
            reporter.add("native-change", symbol.module, symbol.identifier, message)
    return reporter.findings


def _name_builders(reporter: Reporter, changed: Decision, decisions: list[Decision]) -> None:
    """Other code that makes or reads the same codes in its own way."""
    form = changed.candidate.form
    if all(each.verdict.equivalent for each in changed.proposals.values()):
        return
    for other in (each.candidate for each in decisions if not each.goes_ahead):
        verdicts = (each.verdict for each in other.codecs)
        causes = [
            c for e in verdicts for c in ([e.stochastic.witness] if e.stochastic else e.causes) if c
        ]
        if other.form.dtype == form.dtype and causes:
            message = (
                f"{other.name} handles {form.dtype} codes by hand, and does not change with "
                f"{changed.candidate.name}: {causes[0].given} still gives {causes[0].old_decimal}"
            )
            reporter.add("native-change", other.symbol.module, other.at, message)


def _name_readers(reporter: Reporter, decision: Decision, migration: StructMigration) -> None:
    """Helpers that interpret raw bits. Those that only compare or show them stay right."""
    if all(old.encodes or new.verdict.equivalent for old, new in decision.proposals.items()):
        return
    for member in migration.reads_bits - decision.by_function.keys():
        if member.name not in _HARMLESS:
            message = (
                f"`{member.qualified}` reads raw bits, and this run changes what some of them "
                "mean; review it"
            )
            reporter.insist("changed-bits", member.module, member.identifier, message)


def _effects(proposal: Proposal, checked: Checked) -> Iterator[str]:
    old = proposal.codec
    new = checked.finals.get(old)
    switch = switch_in(checked.edits.index, old.function.module, [old.function.body])
    if switch and not proposal.splice:
        yield f"no longer depends on `{switch.name}`"
    if old.encodes and proposal.casts:
        yield from (f"becomes the cast, and {each}" for each in old.machine.merges(old.form))
    if not old.encodes and proposal.verdict.verdict != "unknown" and not old.region.nodes:
        yield from _other_codes(old, proposal)
    if scaling := proposal.scaling:
        how = f"encode({scaling.quotient})" if old.encodes else f"decode(code) * {scaling.name}"
        skipped = " and ".join(scaling.skipped_by)
        how += f", with {skipped} left unscaled" if skipped else ""
        yield f"becomes {how}; its counts are for {old.fixed[0]}"
        if scaling.lost:
            yield f"loses what it does with `{scaling.name}` at line {line(scaling.lost)}"
        if new and (odd := odd_scales(old, new)):
            yield f"changes at other values of `{scaling.name}`: {'; '.join(odd)}"


def _other_codes(old: Codec, proposal: Proposal) -> Iterator[str]:
    """The verdict counts only the codes that the format has and the constructors can make."""
    if isinstance(old.analysis.behaviour, Undecidable):
        why = old.analysis.behaviour.construct
        yield f"may also change on raw values outside its own codes: {why}"
    elif proposal.behaviour is not None:
        every = old.analysis.against_behaviour(proposal.behaviour).differing
        if (
            more := every
            - old.analysis.against_behaviour(proposal.behaviour, reachable_only=True).differing
        ):
            yield f"also changes on {more:,} raw value{'s' * (more > 1)} outside its own codes"
