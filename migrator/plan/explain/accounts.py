"""Say what became of each target, as a record and as findings."""

import shlex
from dataclasses import replace
from typing import Literal

from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import line
from migrator.passes.model import Context, Decision
from migrator.passes.reporter import Reporter, finding
from migrator.plan.explain.gravity import is_wrong_on_finite
from migrator.plan.explain.reasons import unmended, why_it_stays, why_kept
from migrator.plan.rewrite.attempts import Attempt
from migrator.plan.rewrite.migration import Migration
from migrator.project.flags import spelled
from migrator.records import NARROW_CAUSES, Change, Conversion, Severity, Target, Verdict, as_given
from migrator.targets.model import Candidate, Codec

_BLOCKS_SHOWN = 10
_DECIDING = ("native", "accept", "machines", "only", "exclude", "mojo-version", "retype")
"""The flags on which it depends what is migrated."""


def account(context: Context, decision: Decision, done: Migration, reporter: Reporter) -> Target:
    attempt, is_retyped = done.attempt, done.is_retyped(decision.candidate)
    candidate, symbol, mojo = decision.candidate, decision.candidate.symbol, context.project.mojo
    name, place = candidate.name, (symbol.module, candidate.at)
    blocks = sorted(
        {
            finding("blocked-target", refusal.module, refusal.at, refusal.reason)
            for refusal in decision.blocks or decision.refusals
        }
    )
    status: Literal["migrated", "kept", "blocked"]
    verb = "holds" if candidate.kind == "inline" else "is"
    written = f"{name} {verb} hand-written {candidate.form.dtype}"
    given = {key: v for key, v in context.project.overrides.items() if key in _DECIDING}
    write = shlex.join(["migrate-dtypes", *spelled(given), "--write"])
    if blocks:
        status, first = "blocked", blocks[0]
        reason = f"{context.project.shown(first.path)}:{first.line}: {first.message}"
        reporter.findings += [
            replace(each, message=f"{name} is blocked: {each.message}")
            for each in blocks[:_BLOCKS_SHOWN]
        ]
    elif is_migrated(decision) or is_retyped:
        status, reason = "migrated", ""
        reporter.add("legacy-dtype", *place, f"{written}; `{write}` migrates it")
    else:
        status, reason = "kept", decision.skipped or why_kept(decision)
        if not decision.skipped:
            level: Severity | None = "warning" if fails_strictly(context, decision) else None
            reporter.add("kept-target", *place, f"{written}, and {reason}", level)
    if decision.goes_ahead:
        _caveats(context, decision, reporter)
        if status != "migrated":
            how = f"`{write}` rewrites its conversions in place"
            reporter.add("legacy-dtype", *place, f"{written}; {how}", "note")
    if (
        not mojo.measured
        and not blocks
        and not decision.skipped
        and (candidate.is_struct or candidate.mains)
    ):
        message = (
            f"nobody has measured Mojo {mojo.version}: {name} is compared with the nearest older "
            "model, and gets no cast by default"
        )
        reporter.add("unmeasured-compiler", *place, message)
    if not candidate.is_struct and not decision.skipped:
        _name_holder(context, candidate, attempt, reporter)
    migration = attempt.migrations.get(symbol)
    kept = {migration.raw, *migration.helpers, *decision.by_function} if migration else set()
    members = context.index.all_members(symbol) if migration else []
    dropped = (each.name for each in members if each not in kept and each.name != "__init__")
    accept = context.project.config.accept
    is_accepting = decision.goes_ahead and not decision.native
    left = unmended(decision, accept, attempt.verdicts if decision.goes_ahead else {}).values()
    target = Target(
        name,
        candidate.kind,
        symbol.module.path,
        line(candidate.at),
        candidate.form.dtype,
        status,
        reason or None,
        tuple(_conversion(decision, each, attempt) for each in candidate.codecs),
        decision.native and decision.goes_ahead,
        tuple(dict.fromkeys(dropped)),
        as_given(decision.accepted | decision.moves, accept) if is_accepting else (),
        why_it_stays(decision) if status == "kept" else next(iter(left), None),
    )
    return _as_retyped(target, context, done) if is_retyped and not decision.native else target


def _as_retyped(target: Target, context: Context, done: Migration) -> Target:
    """Its conversions have become the cast, whatever the steps before made of them."""
    assert done.storage
    casts = tuple(
        replace(old, rewrite="native", original_vs_rewrite=old.original_vs_native, repairs=())
        for old in target.conversions
    )
    own = {cause.cause for old in casts for cause in old.original_vs_native.causes}
    causes = own | (done.storage.accepted & NARROW_CAUSES.keys())
    accepted = as_given(causes, context.project.config.accept)
    return replace(target, conversions=casts, accepted=accepted, obstacle=None)


def is_migrated(decision: Decision) -> bool:
    return decision.goes_ahead and not decision.held and not decision.blocks


def is_listed(context: Context, decision: Decision) -> bool:
    """What an earlier run migrated is a target again only if there is something to say of it."""
    if not decision.candidate.marked or context.project.explains:
        return True
    has_news = decision.goes_ahead or decision.refusals or decision.barred
    return bool(has_news) or fails_strictly(context, decision)


def fails_strictly(context: Context, decision: Decision) -> bool:
    return context.project.config.strict and any(
        is_wrong_on_finite(codec.encodes, codec.judged) for codec in decision.candidate.codecs
    )


def _conversion(decision: Decision, old: Codec, attempt: Attempt) -> Conversion:
    candidate, migration = decision.candidate, attempt.migrations.get(decision.candidate.symbol)
    proposal = decision.proposals.get(old) if decision.goes_ahead else None
    final = attempt.verdicts[old] if decision.goes_ahead else old.analysis.against(old.analysis)
    rule, against_rule = old.nearest_rule or (None, None)
    return Conversion(
        old.function.name,
        old.direction,
        proposal.kind if proposal else "lifted" if migration else "kept",
        _as_it_read(candidate, old, old.verdict),
        _as_it_read(candidate, old, final),
        candidate.kind == "inline" or old in (candidate.mains or candidate.codecs[:1]),
        old.fixed,
        attempt.helper(decision, old.function) if migration else None,
        old.function.module.path,
        *old.region.lines,
        old.inputs[0].name + f" {old.view}" * old.view.startswith("divided"),
        old.conditions,
        old.convention,
        rule,
        against_rule and _as_it_read(candidate, old, against_rule),
        old.remarks,
        proposal.repairs if proposal else (),
        old.machine.scale_rounding or "nearest",
    )


def _as_it_read(candidate: Candidate, old: Codec, verdict: Verdict) -> Verdict:
    """Give an encoder's old codes the meaning that the target's own decoder gives them."""
    decoder = candidate.main(encodes=False) if old.encodes else None
    if decoder is None:
        return verdict
    causes = (
        replace(each, old_decimal=decoder.analysis.reading(each.old) or each.old_decimal)
        for each in verdict.causes
    )
    return replace(verdict, causes=tuple(causes))


def _name_holder(
    context: Context, candidate: Candidate, attempt: Attempt, reporter: Reporter
) -> None:
    """A struct of one code is a format too where free functions convert it."""
    index, function = context.index, candidate.symbol
    if function.kind != "function" or function.owner or len(function.inputs) != 1:
        return
    ends = (
        index.annotated(function.module, function.inputs[0].annotation),
        index.result_of(function),
    )
    struct = next((each.struct for each in ends if each.struct), None)
    held = [index.type_of_entity(each).dtype for each in index.fields(struct)] if struct else []
    is_known = any(each.candidate.symbol is struct for each in attempt.decisions)
    if struct and held == [candidate.form.storage] and not is_known:
        message = (
            f"{struct.name} holds hand-written {candidate.form.dtype}, and stays because free "
            "functions convert it; make its decoder a method, and it can migrate"
        )
        reporter.add("kept-target", struct.module, struct.identifier, message)


def _caveats(context: Context, decision: Decision, reporter: Reporter) -> None:
    candidate, project = decision.candidate, context.project
    name, place = candidate.name, (candidate.symbol.module, candidate.at)
    for cpu in project.cpus if decision.moves else ():
        for hazard in replace(project.machine, arch=cpu).risks(candidate.form, ["move"]):
            message = f"{name} becomes the native type; {hazard}. Such moves can also be slow"
            reporter.add("native-moves", *place, message)

    from migrator.passes.conversions.placement import Placement
    from migrator.passes.conversions.speed import TOO_SLOW

    for codec, proposal in decision.proposals.items():
        function, where = codec.function, Placement(context, candidate, codec, frozenset())
        machines = [] if not proposal.casts else where.machines
        at = next(iter(codec.region.nodes), function.identifier)
        for hazard in {
            text for each in machines for text in each.hazards(codec.form, codec.direction)
        }:
            verb = "gets" if proposal.splice else "becomes"
            message = f"{function.qualified} {verb} the native cast; {hazard}"
            reporter.add("cpu-dependent-cast", function.module, at, message)
        if proposal.slowdown and proposal.slowdown.factor >= TOO_SLOW:
            message = f"the new code of {function.qualified} {proposal.slowdown}"
            reporter.add("slower-code", function.module, at, message)
        if kernel := where.kernel:
            home = f"{project.shown(kernel.module.path)}:{line(kernel.identifier)}"
            how = (
                "its new code uses no cast"
                if not proposal.casts
                else f"the cast for {', '.join(project.gpus)} was read from assembly, not run"
            )
            reporter.add(
                "gpu-reachable",
                *place,
                f"{name} is reachable from GPU code ({kernel.name}, {home}); {how}",
            )


def removed_names(structs: list[Symbol], changes: list[Change]) -> tuple[str, ...]:
    names = [struct.name for struct in structs if not struct.name.startswith("_")]
    gone = {each.path for each in changes if each.action == "delete"}
    modules = dict.fromkeys(each.module.path for each in structs if each.module.path in gone)
    return (*names, *(path.rpartition(".")[0].replace("/", ".") for path in modules))
