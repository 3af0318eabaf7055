"""Plan the next commands: no finite value changes; NaNs, or all bugs, are mended; all is native."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from migrator.catalog.tables import table
from migrator.catalog.versions import NARROW_THE_RANGE, Mojo, release
from migrator.editing.edit_set import EditSet
from migrator.mojo.syntax.nodes import line
from migrator.mojo.usage.kernels import kernel_reaching
from migrator.passes.conversions.speed import TOO_SLOW, Slowdown
from migrator.passes.model import Context, Decision
from migrator.passes.suppressions import Suppressions
from migrator.plan.choose.selection import decide, with_settings
from migrator.plan.closing.faults import is_wrong, mends_all
from migrator.plan.closing.gpus import likely_gpus
from migrator.plan.closing.trials import Trials, outcome
from migrator.plan.explain.accounts import is_listed, is_migrated
from migrator.plan.explain.gravity import worst_first
from migrator.plan.garbage import free_trees
from migrator.plan.model import Closing, Way
from migrator.plan.rewrite.migration import Migration, decide_all
from migrator.project.flags import flags_of
from migrator.project.tree import Project
from migrator.records import NARROW_CAUSES, Command, shortest, with_narrow
from migrator.targets.model import Candidate
from migrator.targets.named import choosing

_MOST = 4
Settings = dict[str, Any]
"""Overrides, under the names of their flags."""


@dataclass
class Planner:
    """What one search of the project gives, and the run that has been planned from it."""

    context: Context
    candidates: list[Candidate]
    start: EditSet
    done: Migration
    seen: list[object] = field(default_factory=list)
    """What each command so far comes to."""
    asked: object = None
    """What the run that is being reported asked for."""
    trials: Trials = field(default_factory=Trials)


def closing(first: Planner, for_project: Callable[[Project], Planner]) -> Closing:
    """`for_project` searches a project afresh, which another Mojo version calls for."""
    project, planner, assumed = first.context.project, first, list[str]()
    base: Settings = {}
    if version := _other_version(first):
        base["mojo-version"] = version
        assumed.append(f"that Mojo {project.mojo.version} behaves as {version}")
        planner = for_project(project.with_overrides(base))
    index = planner.context.index
    if not project.gpus and any(kernel_reaching(index, c.symbol) for c in planner.candidates):
        gpus, why = likely_gpus(project)
        base["machines"] = [*project.config.machines, *gpus]
        assumed.append(f"the {'GPUs' if gpus[1:] else 'GPU'} {', '.join(gpus)}, {why}")

    planner.asked = _asked(project)
    planner.seen = [outcome(first.done.attempt.decisions)] if planner is first else []
    planner.seen.append((first.done.changes, []))
    if not base and not project.config.retype:
        planner.trials.unrefused.append(first.done)
        is_plain = not (project.config.accept or project.config.native)
        if is_plain and any(made.blocks for made in first.done.attempt.decisions):
            decisions = decide_all(first.context, first.candidates)
            planner.trials.note([d for d in decisions if is_listed(first.context, d)], first.done)
    ways: dict[Candidate, Way | None] = {}
    commands = []
    for settings in _choices(planner, base, ways):
        if command := _planned(planner, base | settings, assumed):
            commands.append(command)
        free_trees()
    if not project.config.retype and (command := _retyping(planner, base, assumed)):
        commands.append(command)
    while len(commands) > _MOST:  # The last three include what the others do.
        commands.remove(min(commands[:-3], key=lambda command: command.migrated))
    native = _with(planner, base | {"native": ["all"]})
    unmended = (decide(native, candidate) for candidate, way in ways.items() if way is None)
    natives = {
        _key(made.candidate): _by_native(made)
        for made in unmended
        if made.goes_ahead and any(map(is_wrong, made.proposals))
    }
    return Closing(tuple(commands), {_key(c): way for c, way in ways.items()}, natives)


def _retyping(planner: Planner, base: Settings, assumed: list[str]) -> Command | None:
    """Offer --retype with the fewest causes under which the most groups move."""
    from migrator.passes.storage.search import find_groups

    given, best, most = planner.context.project.config.accept, None, 0
    for causes in ((), NARROW_CAUSES, ("nan", "flush")):
        settings = base | _accepting({*given, *causes}) | {"retype": ["all"]}
        groups = find_groups(_with(planner, settings), planner.candidates, gives_up=True)[0]
        if (count := sum(not group.blocks for group in groups)) > most:
            best, most = settings, count
        if not any(group.waits_for_flags for group in groups):
            break
    return _planned(planner, best, assumed) if best else None


def _key(candidate: Candidate) -> tuple[str, str, str]:
    return candidate.symbol.module.path, candidate.name, candidate.form.dtype


def _by_native(made: Decision) -> str:
    slowest = _slowest([made])
    is_slower = slowest is not None and slowest.factor >= TOO_SLOW
    return "--native replaces it" + (f", by code that {slowest}" if is_slower else "")


def _slowest(decisions: list[Decision]) -> Slowdown | None:
    proposals = (new for made in decisions for new in made.proposals.values())
    slowdowns = [new.slowdown for new in proposals if new.slowdown]
    return max(slowdowns, key=lambda slowed: slowed.factor, default=None)


def _other_version(planner: Planner) -> str | None:
    """Return a version to write for, if the project's own stands in the way of a rewrite."""
    mojo, decisions = planner.context.project.mojo, planner.done.attempt.decisions
    reasons = [r.reason for made in decisions for r in (*made.refusals, *made.blocks)]
    reasons += [why for made in decisions for why in made.barred.values()]
    measured = sorted(map(release, table("compilers")["measured"]))
    if decisions and not all(allowed.measured for allowed in mojo.allowed):
        earlier = [version for version in measured if version <= mojo.release]
        return Mojo(earlier[-1]).version if earlier else None
    return mojo.version if any(NARROW_THE_RANGE in reason for reason in reasons) else None


def _with(planner: Planner, settings: Settings) -> Context:
    own = {key: tuple(value) for key, value in settings.items() if key != "mojo-version"}
    return replace(
        with_settings(planner.context, **own), suppressions=Suppressions(), is_trial=True
    )


def _choices(
    planner: Planner, base: Settings, ways: dict[Candidate, Way | None]
) -> Iterator[Settings]:
    """Yield the settings of each command. `ways` gets the causes that mend each wrong target."""
    given = planner.context.project.config.accept
    loose = _with(planner, base | {"accept": [*given, *NARROW_CAUSES]})
    going = (made for made in decide_all(loose, planner.candidates) if made.goes_ahead)
    used = {cause for made in going if not made.native for cause in made.accepted | made.moves}
    harmless = {*given, *(used & NARROW_CAUSES.keys())}
    yield _accepting(harmless)

    for candidate in planner.candidates:
        if any(map(is_wrong, candidate.codecs)):
            ways[candidate] = _mending(planner, base, candidate)
    mendable = {candidate: way.causes for candidate, way in ways.items() if way}
    # Ties are often rounded so on purpose, and a NaN seldom is.
    has_ties = any("rounding" in causes for causes in mendable.values())
    specials = {candidate: _specials(causes) for candidate, causes in mendable.items()}
    for part in (specials if has_ties else {}, _of_encoders(mendable, ways), mendable):
        if wrong := {candidate: causes for candidate, causes in part.items() if causes}:
            settings = _accepting(set(given).union(*wrong.values()))
            yield settings | _sparing(planner, base | settings, wrong)
    yield {"native": ["all"]}


def _specials(causes: list[str]) -> list[str]:
    """Where large values overflow too, an infinity only follows them, and is no fault by itself."""
    special = ("nan",) if "overflow" in causes else ("nan", "infinity")
    return [cause for cause in special if cause in causes]


def _of_encoders(
    mendable: dict[Candidate, list[str]], wrong: Iterable[Candidate]
) -> dict[Candidate, list[str]]:
    """Return the mends of the encoders whose codes every decoder already reads rightly."""
    codecs = (codec for candidate in wrong for codec in candidate.codecs)
    misread = {codec.form for codec in codecs if not codec.encodes and is_wrong(codec)}
    return {
        candidate: causes
        for candidate, causes in mendable.items()
        if candidate.kind != "struct" and candidate.form not in misread
    }


def _accepting(causes: set[str]) -> Settings:
    return {"accept": shortest(causes)} if causes else {}


def _mending(planner: Planner, base: Settings, candidate: Candidate) -> Way | None:
    """Return causes with which all of a target's faults are mended, or else its worst."""
    faults = {codec: codec.judged for codec in candidate.codecs if is_wrong(codec)}
    worst = {codec: worst_first(codec.encodes, found)[0].cause for codec, found in faults.items()}
    every = {cause.cause for found in faults.values() for cause in found.causes}
    # A guard on the sign is often meant, so it is the last to be given up.
    grave = {*worst.values(), *(every - {"sign", "zero"})}
    widest = {c.cause for codec in faults for c in codec.analysis.against_native.causes}
    given = set(planner.context.project.config.accept)
    stays = any(
        made.candidate is candidate and made.blocks for made in planner.done.attempt.decisions
    )
    # Without the narrow causes a repair may do, which is the smaller patch.
    choices = dict.fromkeys(map(frozenset, (grave, every, widest, worst.values())))
    for causes, narrow in product(choices, ((), NARROW_CAUSES)):
        context = _with(planner, base | {"accept": [*given, *causes, *narrow]})
        made = decide(context, replace(candidate, stays=True) if stays else candidate)
        mends = {old: new for old, new in made.proposals.items() if old in faults}
        whole = {old for old, new in mends.items() if mends_all(new)}
        helps = whole or any(worst[old] in new.accepted for old, new in mends.items())
        if made.goes_ahead and helps:
            narrow_used = (made.accepted | made.moves) & NARROW_CAUSES.keys()
            return Way(shortest({*causes, *narrow_used}), is_whole=whole == faults.keys())
    return None


def _sparing(planner: Planner, settings: Settings, wrong: Collection[Candidate]) -> Settings:
    """Name the targets to mend, if the causes would also change the results of another."""
    project = planner.context.project
    going = [d for d in decide_all(_with(planner, settings), planner.candidates) if d.goes_ahead]
    given = with_narrow(project.config.accept) | NARROW_CAUSES.keys()
    others = (made for made in going if made.candidate not in wrong and not made.native)
    if all(made.accepted <= given for made in others):
        return {}
    spared = [made.candidate for made in going if made.candidate not in wrong]
    names = [_name(project, made.candidate, spared) for made in going if made.candidate in wrong]
    return {"only": list(dict.fromkeys(names))} if names and all(names) else {}


def _name(project: Project, candidate: Candidate, others: list[Candidate]) -> str:
    """Return the shortest name that --only takes for a target and for none of some others."""
    path = project.shown(candidate.symbol.module.path)
    names = (candidate.name, f"{path}:{candidate.name}", f"{path}:{line(candidate.at)}")
    usable = (name for name in names if "," not in name)
    return next((n for n in usable if not any(choosing(project, [n], c) for c in others)), "")


def _asked(project: Project) -> object:
    config = project.config
    accept = () if "all" in config.native else with_narrow(config.accept)
    return accept, config.native, config.only, config.retype, project.gpus, project.mojo.release


def _planned(planner: Planner, settings: Settings, assumed: list[str]) -> Command | None:
    """Return None for settings that change nothing, or do what an earlier command does."""
    context = _with(planner, settings)
    if _asked(context.project) == planner.asked:
        return None
    if context.project.config.retype:  # It goes by the text that the other steps leave.
        context = replace(context, is_trial=False)
    decisions = [d for d in decide_all(context, planner.candidates) if is_listed(context, d)]
    if not context.project.config.retype and outcome(decisions) in ([], *planner.seen):
        return None
    done = planner.trials.tried(context, decisions, planner.start)
    left = done.attempt.decisions
    # A trial leaves out the second step, so that its changes alone do not tell what it does.
    patch = (done.changes, outcome([made for made in left if made.first_step]))
    is_old = patch in planner.seen or (not done.storage and outcome(left) in planner.seen)
    planner.seen += [outcome(decisions), patch]
    if is_old or not done.changes:
        return None

    going = [made for made in left if made.goes_ahead]
    slowest = _slowest([made for made in going if not done.is_retyped(made.candidate)])
    slower = [f"some code {slowest}"] if slowest and slowest.factor >= TOO_SLOW else []
    findings = done.storage.findings if done.storage else ()
    slower += [finding.message for finding in findings if finding.rule == "slower-code"]
    migrated = sum(is_migrated(made) or done.is_retyped(made.candidate) for made in left)
    sentences = [
        _what_moves(done, migrated),
        _what_changes(going, done.storage.accepted if done.storage else frozenset()),
        f"Slower: {slower[0]}" if slower else _how_fast(done),
        *(f"It assumes {assumption}" for assumption in assumed),
    ]
    flags = flags_of(planner.context.project, settings)
    return Command(flags, migrated, bool(slower), " ".join(f"{said}." for said in sentences))


def _how_fast(done: Migration) -> str:
    going = [made for made in done.attempt.decisions if made.goes_ahead]
    notes = done.storage.findings if done.storage else ()
    if any(made.moves for made in going) or any(note.rule == "native-moves" for note in notes):
        return "It may be slower, since even moving a 16-bit float can be"
    slowest = _slowest(going)
    may_repair = any(new.verdict.causes for made in going for new in made.proposals.values())
    is_sure = not done.storage and not may_repair and (slowest is None or slowest.factor <= 1)
    return "No slower" if is_sure else "It may be slower, but not twice as slow"


def _what_moves(done: Migration, migrated: int) -> str:
    decisions = done.attempt.decisions
    said = f"Migrates {migrated} of {len(decisions)} target{'s' if decisions[1:] else ''}"
    if done.storage and done.storage.files:
        count = sum(group.status == "migrated" for group in done.storage.groups)
        groups = f"group{'s' if done.storage.groups[1:] else ''}"
        retypes = f"{count} of {len(done.storage.groups)} {groups} of integer storage"
        return f"{said}, and retypes {retypes}" if decisions else f"Retypes {retypes}"
    if partly := sum(made.goes_ahead and not is_migrated(made) for made in decisions):
        said += f", and rewrites {partly} more in place"
    proposals = (new for made in decisions if made.goes_ahead for new in made.proposals.values())
    mends = [new for new in proposals if is_wrong(new.codec) and new.verdict.causes]
    whole = sum(map(mends_all, mends))
    if whole:
        said += f"; it mends {_wrong_conversions(whole)}"
    if partly := len(mends) - whole:
        said += (
            f", and {partly} more in part"
            if whole
            else f"; it partly mends {_wrong_conversions(partly)}"
        )
    return said


def _wrong_conversions(count: int) -> str:
    return f"{count} wrong conversion{'s' if count > 1 else ''}"


def _what_changes(going: list[Decision], more: frozenset[str]) -> str:
    if any(made.native for made in going):
        return "Their results become the standard's, so stored codes may read differently"
    causes = {cause for made in going for cause in made.accepted | made.moves} | more
    if not causes:
        return "No result changes"
    if causes <= NARROW_CAUSES.keys():
        flush = ", and a bfloat16 subnormal may become zero" if "flush" in causes else ""
        return f"No ordinary value changes: a NaN may get other bits{flush}"
    changing = (old for made in going for old, new in made.proposals.items() if new.accepted)
    is_read_alike = all(old.encodes for old in changing) and not more
    is_read_alike &= not any(made.moves for made in going)
    assurance = "; no decoder changes" if is_read_alike else ""
    return f"Results change for: {', '.join(shortest(causes))}{assurance}"
