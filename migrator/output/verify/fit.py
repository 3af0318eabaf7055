"""Widen the bounds that fail after a change, as far as they need and the format explains."""

import math
import tempfile
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

from tree_sitter import Node

from migrator.catalog.formats import Format
from migrator.editing.line_diff import old_line
from migrator.mojo.names.modules import Module
from migrator.mojo.syntax.edits import render
from migrator.mojo.syntax.nodes import line, text, unwrap
from migrator.output.streams import printable, tell
from migrator.output.verify.assertions import Failure, Traced, Trial, new_failures
from migrator.output.verify.builds import Build, Builds
from migrator.output.verify.compiler import Compiler
from migrator.output.verify.copies import Copy, copy_of, program_builds, run_all
from migrator.output.verify.verification import flag_lines
from migrator.passes.reporter import finding
from migrator.passes.suites.bounds import Demand
from migrator.passes.suites.tolerances import widened
from migrator.passes.suppressions import Suppressions
from migrator.plan.explain.evidence import Evidence
from migrator.plan.model import Plan
from migrator.project.tree import Project
from migrator.records import Change, Finding

_ROUND = (1, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8, 9, 10)


def fitted(plan: Plan, compiler: Compiler, *, quiet: bool) -> Plan:
    project, evidence = plan._project, plan._evidence()
    files, notes = {each.path: each.after for each in plan.changes}, list[Finding]()
    with tempfile.TemporaryDirectory(prefix="migrate-dtypes-") as scratch:
        folders = (Path(scratch).resolve() / each for each in ("before", "after"))
        old, new = (copy_of(project, each, compiler) for each in folders)
        builds = Builds(project, compiler, evidence.search_path)
        paths = [path for path, reached in evidence.programs.items() if reached]
        affected = program_builds(builds, paths, old, quiet=quiet)

        def failing(copy: Copy, programs: list[Build]) -> dict[Build, str]:
            runs = run_all("Running tests", [partial(copy.run, e) for e in programs], quiet=quiet)
            return {
                build: run.failure
                for build, run in zip(programs, runs, strict=True)
                if run.status != 0
            }

        def traced(programs: list[Build]) -> dict[Build, list[Failure]]:
            after = Traced(project, new, files, programs)
            return new_failures(before, after, {e: e not in failed for e in programs}, quiet=quiet)

        new.write(files)
        fails = failing(new, affected)
        failed = failing(old, [*fails])
        before = Traced(project, old, {}, [*fails])
        found = traced([*fails])
        if wider := _wider(plan, found, evidence):
            why = "the standard rounding errs more on these values"
            if evidence.block_error:
                why = f"a block can be off by {evidence.block_error:.1%} of its maximum"
            for module, own in wider.items():
                edits = [
                    e for at, bound in own.items() for e in widened(module, at, str(bound), why)
                ]
                files[module.path] = render(module.source, edits)
                notes += [_widening(project, module, *each) for each in own.items()]
            new.write(project.sources | files)
            fails = failing(new, [each for each in fails if found[each] or each not in failed])
            found = traced([*fails])
    for program, failures in found.items():
        notes += [
            finding("failing-test", e.site.function.module, e.site.statement, str(e))
            for e in failures
        ]
        if not failures and program not in failed:
            notes.append(Finding(program.path, 1, 1, "failing-test", "warning", fails[program]))
    if not quiet:
        said = flag_lines(replace(build, path=project.shown(build.path)) for build in affected)
        said += builds.notes
        said += [
            f"failed before too: {project.shown(build.path)}: {why}"
            for build, why in failed.items()
        ]
        tell("".join(f"--fit-tests: {printable(sentence)}\n" for sentence in said))
    befores = project.sources | {each.path: each.before for each in plan.changes}
    changes = tuple(Change(path, befores[path], after) for path, after in sorted(files.items()))
    return replace(plan, changes=changes, findings=tuple(sorted({*plan.findings, *notes})))


def _widening(project: Project, module: Module, literal: Node, bound: float) -> Finding:
    at = old_line(project.sources[module.path], module.source, line(literal))
    message = f"the bound {text(literal)} fails after the change, and becomes {bound}"
    return Finding(module.path, at, 1, "tolerance-widened", "note", message)


def _wider(
    plan: Plan, found: dict[Build, list[Failure]], evidence: Evidence
) -> dict[Module, dict[Node, float]]:
    wider: dict[Module, dict[Node, float]] = defaultdict(dict)
    for failure in (each for failures in found.values() for each in failures):
        module, demand = failure.site.function.module, failure.site.demand
        if (
            demand.literal is None
            or not plan._project.editable(module.path)
            or Suppressions().cover(module, demand.literal, "tolerance-widened")
        ):
            continue
        forms = evidence.programs[failure.program].values()
        worst, most = max(map(worst_error, forms)), math.inf
        if evidence.block_error and worst == 1:
            most = evidence.block_error * failure.largest
        literal = float(text(demand.literal))
        bounds = [_bound(demand, literal, worst, most, *each) for each in failure.trials]
        if None not in bounds:
            known = wider[module].get(demand.literal, 0)
            wider[module][demand.literal] = max(known, *filter(None, bounds))
    return wider


def worst_error(form: Format) -> float:
    """As a share of the value. In a block, and in FP4, an ordinary value can become zero."""
    return 1.0 if form.is_scale or form.bits < 8 else 2.0 ** -(form.mantissa + 1)


def _bound(
    demand: Demand, literal: float, worst: float, most: float, old: Trial | None, new: Trial
) -> float | None:
    """The least round number that lets one failure pass. None where it must not be widened.

    `worst` is the largest error as a share of the value, and `most` the largest in a block.
    """
    try:
        numbers = [float(each) for each in new.values]
    except ValueError:
        return None
    values, sides = numbers[: len(demand.values)], numbers[len(demand.values) :]
    size = 1.0 if demand.is_relative else max(map(abs, values), default=0)
    if sides:
        needed = literal * sides[0] / sides[1] if sides[1] > 0 else math.inf
    else:
        share = max(map(abs, values)) if demand.is_relative else 1
        needed = abs(values[0] - values[1]) / share if share else math.inf
    unit = max(map(abs, values), default=0) if demand.is_relative else 1
    ceiling = min(worst * size, most / unit if unit and most else math.inf)
    is_stated = any(
        unwrap(each).type in ("float", "integer")
        or text(each).lstrip("-").startswith(("Float", "0"))
        for each in demand.values
    )
    was_exact = old is not None and is_stated and old.values[0] == old.values[1]
    if was_exact or literal < worst * size / 100 or not literal <= needed < ceiling < math.inf:
        return None
    step = 10.0 ** math.floor(math.log10(needed))
    least = next(
        each * step for each in _ROUND if each * step > needed * 1.001 or each == _ROUND[-1]
    )
    return float(f"{min(least, ceiling):.3g}")
