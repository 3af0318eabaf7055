"""What --verify and --plot need to know about a plan, worked out only when they ask."""

import posixpath
from dataclasses import dataclass
from functools import partial

from migrator.catalog.formats import Format
from migrator.editing.codegen import Ends
from migrator.mojo.types.infer import Index
from migrator.mojo.usage.calls import CallGraph
from migrator.passes.conversions.proposal import ends_of
from migrator.passes.model import Decision
from migrator.passes.suites.obsolete import functions_in
from migrator.plan.rewrite.attempts import Attempt
from migrator.plan.rewrite.migration import Migration
from migrator.prover.analysis import Behaviour
from migrator.prover.ir import Undecidable
from migrator.targets.blocks.quantisers import Quantiser
from migrator.targets.model import Candidate, Codec


@dataclass(frozen=True)
class Claim:
    """What the checker says a conversion computes after the migration."""

    target: str
    codec: Codec
    behaviour: Behaviour
    ends: Ends
    path: str | None
    """The file that declares it; None for the compiler's own cast."""
    name: str
    is_cast: bool
    further: str = ""
    """Arguments that a call must add."""
    keyword: str = ""
    """What must stand before the first argument, if it is keyword-only."""


@dataclass(frozen=True)
class Evidence:
    programs: dict[str, dict[str, Format]]
    """The affected files that have a `main`, and the changed conversions that each reaches."""
    search_path: tuple[str, ...]
    claims: tuple[Claim, ...]
    unwidened: dict[tuple[str, int], str]
    candidates: list[Candidate]
    """One for each of the plan's targets."""
    quantisers: list[Quantiser]
    block_error: float | None
    """The worst error on a block's maximum once results have changed, if there are quantisers."""
    launches: tuple[str, ...] = ()
    """The files that launch a kernel on retyped storage."""


def gather(
    index: Index, done: Migration, quantisers: list[Quantiser], block_error: float | None
) -> Evidence:
    attempt, reach, changes, storage = done
    graph, migrations = CallGraph(index), attempt.migrations
    candidates = [each.candidate for each in attempt.decisions]
    moving = [each for each in attempt.decisions if each.goes_ahead]
    changed = {
        function: each.candidate.form
        for each in moving
        if each.changes
        for function, proposal in each.by_function.items()
        if not proposal.verdict.equivalent
    }
    retyped = [found for found in candidates if done.is_retyped(found)]
    changed |= {c.function: c.form for found in retyped for c in found.codecs if c.verdict.causes}
    touched = [
        function
        for path, name in sorted(storage.touched if storage else ())
        for function in (
            index.declarations(index.modules.all[path]) if path in index.modules.all else ()
        )
        if function.qualified == name
    ]
    members = [
        f for struct in migrations for f in index.all_members(struct) if f.kind == "function"
    ]
    reached = graph.reaching(
        [
            *members,
            *touched,
            *changed,
            *(function for each in moving for function in each.by_function),
        ],
        functions_in(graph, reach),
    )
    conversions: dict[str, dict[str, Format]] = {
        each.path: {} for each in changes if each.action == "edit"
    }
    for function, goals in reached.items():
        conversions.setdefault(function.module.path, {}).update(
            {each.qualified: changed[each] for each in goals & changed.keys()}
        )
    gone = {each.path for each in changes if each.action == "delete"}
    modules = index.modules
    programs = {
        path: dict(sorted(names.items()))
        for path, names in sorted(conversions.items())
        if path in modules.all and path not in gone and "main" in index.top(modules.all[path])
    }
    roots = [""]
    for path in [*(each.symbol.module.path for each in candidates), *programs]:
        folder = posixpath.dirname(path)
        while folder and modules.is_package(folder):
            folder = posixpath.dirname(folder)
        roots += (
            [folder] if path not in programs or modules.is_package(posixpath.dirname(path)) else []
        )
    roots += [".."] * modules.is_package("")
    claims = [
        claim
        for each in attempt.decisions
        if not each.refusals and not each.blocks and not each.candidate.stays
        if each.candidate not in retyped
        for main in each.candidate.mains
        if not main.region.nodes and not main.settings and (claim := _claim(each, main, attempt))
    ]
    return Evidence(
        programs,
        tuple(dict.fromkeys(roots)),
        tuple(claims),
        attempt.unwidened,
        candidates,
        quantisers,
        block_error,
        storage.launches if storage else (),
    )


def _claim(decision: Decision, codec: Codec, attempt: Attempt) -> Claim | None:
    candidate, function = decision.candidate, codec.function
    migration, name = attempt.migrations.get(candidate.symbol), attempt.helper(decision, function)
    proposal = decision.proposals.get(codec) if decision.goes_ahead else None
    behaviour = proposal.behaviour if proposal else codec.analysis.behaviour
    if (
        not behaviour
        or isinstance(behaviour, Undecidable)
        or (candidate.is_struct and not migration)
    ):
        return None
    claim = partial(Claim, candidate.name, codec, behaviour, ends_of(candidate, codec))
    is_cast = proposal is not None and proposal.casts
    if name is None:
        return claim(None, "", True)
    takes_value = codec.encodes or not function.takes_self
    further = "".join(f", {f.name}=1.0" for f in function.inputs[takes_value:] if not f.default)
    keyword = "".join(f"{f.name}=" for f in function.inputs[:takes_value] if f.keyword_only)
    path = migration.path if migration else function.module.path
    return claim(path, name, is_cast, further, keyword)
