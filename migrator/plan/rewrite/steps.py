"""One step of a migration: run the passes, check their result, and tidy it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from migrator.editing import comments
from migrator.editing.edit_set import EditSet
from migrator.editing.imports import settle
from migrator.editing.layout import laid_out
from migrator.mojo.names.modules import Modules
from migrator.mojo.types.infer import Index
from migrator.mojo.usage.spread import Spread
from migrator.passes.conversions.functions import replace_bodies
from migrator.passes.helpers.sections import sections_of
from migrator.passes.helpers.tidy import Tidy
from migrator.passes.model import Context, Decision, Refusal, Result
from migrator.passes.structs.migrate import migrate_structs
from migrator.passes.suites.obsolete import follow_changed
from migrator.passes.suites.tolerances import Unwidened
from migrator.plan.garbage import free_trees
from migrator.plan.rewrite.examples import PAGES, with_new_examples
from migrator.plan.rewrite.recheck import Checked, check_dialects, check_result, check_text
from migrator.records import Finding

Files = dict[str, bytes | None]
_MANY_FILES = 100


@dataclass(frozen=True)
class Step:
    checked: Checked
    """Of the text before it was tidied, in which every conversion is still a function."""
    files: Files
    after: Modules
    findings: tuple[Finding, ...]
    unwidened: Unwidened
    pages: dict[str, bytes]
    """The Markdown files whose examples changed."""
    gone: set[tuple[str, str]] = field(default_factory=set)
    """The path and name of each helper that was tidied away."""


def take_step(
    context: Context,
    start: EditSet,
    going: list[Decision],
    reach: Spread,
    *,
    watched: Sequence[Decision] = (),
    exhaustive: bool = False,
    pages: Mapping[str, bytes] | None = None,
) -> Step | tuple[Refusal, ...]:
    # A test that goes may hold a use that would block a struct.
    needs_tests = not context.is_trial or any(made.candidate.is_struct for made in going)
    suites, unwidened = Result(start), Unwidened()
    if needs_tests and any(made.changes and not made.candidate.is_struct for made in going):
        suites, unwidened = follow_changed(context, start, going, reach)
    bodies = replace_bodies(suites.edits, [each for each in going if not each.candidate.is_struct])
    structs, migrations = migrate_structs(
        context, bodies.edits, going, reach, exhaustive=exhaustive
    )
    if structs.refusals:
        return structs.refusals
    files, after = finish(structs.edits)
    if len(files) > _MANY_FILES:
        free_trees()
    checked = check_result(structs.edits, Index(after), files, going, migrations, watched)
    if checked.refusals:
        return tuple(checked.refusals)
    # Tidying refuses nothing, unless it brings in a spelling that another compiler rejects.
    if context.is_trial and not context.project.mojo.others:
        return Step(checked, files, after, (), unwidened, {})
    tidy = Tidy(
        EditSet(checked.index, context.project), sections_of(checked.index, going, migrations)
    )
    tidy.run()
    tidied, after = finish(tidy.edits)
    if refusals := check_text(Checked(tidy.edits, Index(after), going, {}), tidied).refusals:
        return tuple(refusals)
    if refusals := check_dialects(checked, files | tidied).refusals:
        return tuple(refusals)
    if context.is_trial:
        return Step(checked, files, after, (), unwidened, {})
    files = laid_out_files(context.index.modules, files | tidied, after)
    after, pages, project = after.changed(files), dict(pages or {}), context.project
    if migrations or tidy.gone:
        texts = {
            each: pages.get(each) or project.read(each)
            for each in project.paths
            if each.endswith(PAGES)
        }
        texts |= {path: each.source for path, each in after.all.items()}
        texts = {path: each for path, each in texts.items() if project.editable(path)}
        for path, new in with_new_examples(context, texts, migrations, tidy).items():
            (pages if path.endswith(PAGES) else files)[path] = new
    gone = {(each.module.path, each.name) for each in tidy.gone}
    findings = (*suites.findings, *structs.findings)
    return Step(checked, files, after.changed(files), findings, unwidened, pages, gone)


def finish(given: EditSet) -> tuple[Files, Modules]:
    edits = given.copy()
    for module, own in edits.replacements.items():
        own += comments.rescued(module, own)
    return settle(edits)


def laid_out_files(before: Modules, files: Files, after: Modules) -> Files:
    olds = {path: before.all[path].source for path in files if path in before.all}
    return {
        path: source and laid_out(olds.get(path, b""), after.all[path])
        for path, source in files.items()
    }
