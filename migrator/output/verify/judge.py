"""Judge a plan with the real compiler, in copies of the project. The plan is never changed."""

import os
import posixpath
import re
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from migrator.catalog.machines import archs, family_of, is_gpu
from migrator.editing.line_diff import diff_lines, old_lines
from migrator.mojo.syntax import nodes
from migrator.output.outcome import Outcome
from migrator.output.report.phrases import count
from migrator.output.verify import probes
from migrator.output.verify.assertions import Traced, new_failures
from migrator.output.verify.builds import Build, Builds
from migrator.output.verify.compiler import Compiler, Run
from migrator.output.verify.copies import copy_of, program_builds, run_all
from migrator.output.verify.earlier import EarlierRuns
from migrator.output.verify.printed import comparable_lines
from migrator.output.verify.verification import Verification
from migrator.plan.explain.evidence import Claim
from migrator.project.cache import Cache
from migrator.project.tree import SUFFIXES

_DIAGNOSTIC = re.compile(r"(?m)^(?:\./)?([^\n:]+):(\d+):\d+: (error|warning): (.*)$")


def verify(
    outcome: Outcome, compiler: Compiler, cache: Cache | None = None, *, quiet: bool = False
) -> Verification:
    with tempfile.TemporaryDirectory(prefix="migrate-dtypes-") as scratch:
        judge = _Judge(outcome, compiler, Path(scratch).resolve(), cache, quiet=quiet)
        run_all("Verifying", list(judge.jobs()), quiet=quiet)
        judge.earlier.save()
        judge.name_failures(quiet=quiet)
    return judge.conclusion()


class _Judge:
    def __init__(
        self,
        outcome: Outcome,
        compiler: Compiler,
        scratch: Path,
        cache: Cache | None,
        *,
        quiet: bool,
    ) -> None:
        plan = self.plan = outcome.plan
        self.project, self.evidence = outcome.project, outcome.evidence()
        self.scratch = scratch
        self.changes = {each.path: each for each in plan.changes}
        self.files = {each.path: each.after for each in plan.changes}
        self.builds = Builds(self.project, compiler, self.evidence.search_path)
        self.before, self.after = (
            copy_of(self.project, scratch / name, compiler) for name in ("before", "after")
        )
        self.after.write(self.files)
        self.earlier = EarlierRuns(self.before, cache)
        self.programs = program_builds(
            self.builds, self.evidence.programs, self.before, quiet=quiet
        )
        self.sources = [
            path for path, after in self.files.items() if after and path.endswith(SUFFIXES)
        ]
        self.result = Verification(compiler.banner or "")
        self.failing: dict[Build, str] = {}
        """The programs that fail in a new way, each with how."""
        self.passed_before: set[Build] = set()
        self.compiled: set[str] = set()
        """The changed files that compile afterwards."""
        self.broken: dict[str, str] = {}
        """The changed files that fail the type check with no new error, each with how."""
        self.has_run_changed_code = False
        self.tabled: set[str] = set()
        """The changed files in which a new conversion gave its table."""

    def conclusion(self) -> Verification:
        result, shown = self.result, self.project.shown
        # A new file, such as the aliases, may well compile although none of its users does.
        edited = [path for path in self.sources if self.changes[path].action == "edit"]
        if result.regressions:
            result.status = "regressed"
        elif not self.changes:
            result.status = "unchanged"
        elif self.has_run_changed_code or self.tabled - self.broken.keys():
            result.status = "verified"
        elif self.compiled.intersection(edited) or (
            self.compiled and not edited and not self.broken
        ):
            result.status = "verified"
            result.notes.append("the changes were only compiled: no program or table ran them")
        result.notes += self.builds.notes
        result.compiled = [shown(path) for path in self.compiled]
        result.unchecked = [
            f"{shown(path)}: {why}"
            for path, why in self.broken.items()
            if path not in self.compiled
        ]
        for found in (
            result.passed,
            result.tables,
            result.compiled,
            result.unchecked,
            result.regressions,
            result.old_failures,
            result.notes,
        ):
            found[:] = sorted(set(found))
        libraries = [path for path in self.sources if path not in self.evidence.programs]
        used = [*self.programs, *(self._build_of(path).with_includes_only() for path in libraries)]
        result.builds = [replace(build, path=shown(build.path)) for build in used]
        return result

    def name_failures(self, *, quiet: bool) -> None:
        """Each assertion that newly fails, where a program can be made to show them all."""
        if not self.failing:
            return
        programs = {build: build in self.passed_before for build in self.failing}
        before = Traced(self.project, self.before, {}, programs)
        after = Traced(self.project, self.after, self.files, programs)
        for build, failures in new_failures(before, after, programs, quiet=quiet).items():
            for failure in failures:
                path = self.project.shown(failure.site.function.module.path)
                place = f"{path}:{nodes.line(failure.site.statement)}"
                self.result.regressions.append(f"{place}: {failure}")
                self.result.failed_assertions += 1
            if not failures:
                self.result.regressions.append(self.failing[build])

    def jobs(self) -> Iterator[Callable[[], None]]:
        yield from (partial(self._program, build) for build in self.programs)
        programs = {build.path for build in self.programs}
        yield from (partial(self._diagnose, path) for path in self.sources if path not in programs)
        if self.evidence.launches:
            yield self._launches
        if self.evidence.claims:
            yield partial(self._tables, dict(enumerate(self.evidence.claims)))
        yield from (
            partial(self._tolerance, number, *place)
            for number, place in enumerate(self.evidence.unwidened)
        )

    def _launches(self) -> None:
        """Build the affected programs for the first GPU that is named."""
        names = self.project.config.machines
        gpu = next((name for name in names if is_gpu(family_of(name))), None)
        is_checked = False
        for build in self.programs if gpu else ():
            assert gpu
            after = self.after.build_for(build, gpu)
            is_checked |= after.status == 0
            if after.status != 0 and self.before.build_for(build, gpu).status == 0:
                shown = self.project.shown(build.path)
                self.result.regressions.append(f"{shown}: for {gpu}, {after.failure}")
                return
        if is_checked:
            self.has_run_changed_code = True
            self.result.notes.append(f"the programs that launch kernels were built for {gpu}")
        else:
            why = "no program that reaches them builds" if gpu else "--machines names no GPU"
            files = ", ".join(map(self.project.shown, self.evidence.launches))
            self.result.notes.append(f"the launches in {files} were not checked: {why}")

    def _build_of(self, path: str) -> Build:
        own = [build for build in self.programs if build.path == path]
        return own[0] if own else self.builds.borrowed(path)

    def _program(self, build: Build) -> None:
        path = build.path
        before, after = self._both_runs(build)
        if path in self.sources and not before.status == after.status == 0:
            self._diagnose(path)
        if before.status == 0:
            self.passed_before.add(build)
            if path in self.changes:
                self._compare(path, {path: before}, after)
        if after.status != 0:
            self._failed(build, before, after)
            return
        self.has_run_changed_code = True
        if path in self.changes:
            self.compiled.add(path)
        if not (before.status == 0 and self._has_changed_output(build, before, after)):
            self.result.passed.append(self.project.shown(path))

    def _both_runs(self, build: Build) -> tuple[Run, Run]:
        """A run from the cache may only confirm that nothing changed."""
        recalled = self.earlier.recalled(build)
        before, after = recalled or self.earlier.run(build), self.after.run(build)
        if recalled and (after.status != 0 or not self._print_the_same(before, after)):
            before = self.earlier.run(build)
        return before, after

    def _print_the_same(self, before: Run, after: Run) -> bool:
        old, new = (comparable_lines(run.printed, self.project.root) for run in (before, after))
        return old == new

    def _has_changed_output(self, build: Build, before: Run, after: Run) -> bool:
        """Record a regression if a program prints something else, and was not meant to."""
        fixed = ("obsolete-test", *(["fp4-pointer-index"] * self.project.config.fix_hazards))
        may_differ = self.evidence.programs[build.path] or any(
            each.rule in fixed and (each.path == build.path or each.rule != fixed[0])
            for each in self.plan.findings
        )
        where = None if may_differ else self._differs(build, before, after)
        shown = self.project.shown(build.path)
        if self.evidence.programs[build.path] and not self._print_the_same(before, after):
            self.result.notes.append(f"{shown}: it prints something else, as this run allows")
        if where:
            self.result.regressions.append(f"{shown}: its output changed; {where}")
        return where is not None

    def _failed(self, build: Build, before: Run, after: Run) -> None:
        """Record a program that fails afterwards. An old failure must not hide a new one."""
        shown, reaches = self.project.shown(build.path), self.evidence.programs[build.path]
        through = f" (it reaches {', '.join(reaches)})" if reaches else ""
        new_tests = sorted(after.failed_tests - before.failed_tests)
        if before.status == 0 or (after.was_rejected and before.has_started):
            self.failing[build] = f"{shown}: {after.failure}{through}"
        elif new_tests and before.failed_tests:
            self.failing[build] = f"{shown}: FAIL {', '.join(new_tests)}{through}"
        elif not (
            before.has_ended and after.has_ended and self._has_changed_output(build, before, after)
        ):
            self.result.old_failures.append(f"{shown}: {after.failure}{through}")

    def _differs(self, build: Build, before: Run, after: Run) -> str | None:
        """Say where a program's output changed, if it did."""
        old, new = (comparable_lines(run.printed, self.project.root) for run in (before, after))
        if old == new:
            return None
        # Timings and random numbers differ from run to run by themselves.
        again = comparable_lines(self.before.run(build).printed, self.project.root)
        for number, (first, second, changed) in enumerate(zip(old, again, new, strict=False), 1):
            if first == second != changed:
                return f"line {number} was {first[:80]!r} and is {changed[:80]!r}"
        if len(old) == len(again) != len(new):
            return "its length differs"
        self.result.notes.append(
            f"{self.project.shown(build.path)}: some of its output varies between runs, and was "
            "not compared"
        )
        return None

    def _diagnose(self, path: str) -> None:
        after = self.after.type_check(self._build_of(path))
        if after.status == 0:
            self.compiled.add(path)
            if not _diagnostics(after, path):
                return
        # Lifted code brings its old diagnostics along from the files that held the structs.
        homes = [
            each.path
            for each in self.plan.targets
            if posixpath.dirname(each.path) == posixpath.dirname(path)
        ]
        olds = {
            old: self.before.type_check(self._build_of(old))
            for old in ([path] if self.changes[path].before is not None else homes)
        }
        has_new = self._compare(path, olds, after)
        if after.status == 0 or has_new:
            return
        if all(run.status == 0 for run in olds.values()) and (olds or not after.was_rejected):
            self.result.regressions.append(f"{self.project.shown(path)}: {after.failure}")
        else:
            self.broken[path] = after.failure

    def _compare(self, path: str, olds: dict[str, Run], after: Run) -> bool:
        """Record the diagnostics whose lines had none before, and tell whether there are any."""
        change, shown = self.changes[path], self.project.shown(path)
        known = [each for name, run in olds.items() for each in _diagnostics(run, name)]
        has_new = False
        for line, kind, text in _diagnostics(after, path):
            lines = old_lines(change.before, change.after, line)
            if not any(
                n in lines if change.before is not None else text == old for n, _, old in known
            ):
                self.result.regressions.append(f"{shown}:{line}: new {kind}: {text}")
                has_new = True
            elif kind == "error":
                self.result.old_failures.append(f"{shown}:{line}: {text}")
        return has_new

    def _tables(self, claims: dict[int, Claim]) -> None:
        """All in one program, or else each in its own."""
        source = self.scratch / f"probe{min(claims)}.mojo"
        data, listed = source.with_suffix(".txt"), list(claims.values())
        search_path, mojo = self.evidence.search_path, self.project.mojo
        source.write_text(probes.program(listed, mojo, search_path, self.after.root.name))
        data.write_text("\n".join(" ".join(map(str, probes.inputs(c).tolist())) for c in listed))
        run = self.after.run(self.builds.of_probe(str(source)), str(data))
        lines = run.stdout.splitlines()[-len(listed) :]
        for at, (number, claim) in enumerate(claims.items()):
            if run.status != 0 and len(claims) > 1:
                self._tables({number: claim})
            else:
                self._table(claim, run, lines[at] if run.status == 0 else "")

    def _table(self, claim: Claim, run: Run, printed: str) -> None:
        codec = claim.codec
        label = (
            f"{claim.target} {codec.direction} ({self.project.shown(codec.function.module.path)})"
        )
        if run.status != 0:
            self.result.notes.append(f"{label}: its table could not be checked: {run.failure}")
        elif len(wrong := probes.disagreements(claim, printed)):
            cpus = (replace(codec.machine, arch=each) for each in archs() if not is_gpu(each))
            expected = claim.is_cast and any(e.hazards(codec.form, codec.direction) for e in cpus)
            message = (
                f"{label}: this compiler on this CPU disagrees with the checker at "
                f"{count(len(wrong), 'point')}, first at {int(wrong[0]):#x}"
            )
            (self.result.notes if expected else self.result.regressions).append(message)
        else:
            self.result.tables.append(label)
            # The table of a bare cast, or of a conversion that is kept, says nothing of the change.
            if (
                claim.path
                and claim.path in self.changes
                and any(
                    (target.name, target.status) == (claim.target, "migrated")
                    for target in self.plan.targets
                )
            ):
                self.tabled.add(claim.path)

    def _tolerance(self, number: int, path: str, line: int) -> None:
        change = self.changes[path]
        old, new = (
            (each or b"").splitlines(keepends=True) for each in (change.before, change.after)
        )
        for edit in diff_lines(old, new):
            if edit.old_start < line <= edit.old_end and path in self.evidence.programs:
                at = edit.new_end - (edit.old_end - line) - 1
                restored = (
                    re.sub(rb"\b1\.0\b", self.evidence.unwidened[path, line].encode(), new[at])
                    if new[at].count(b"1.0") == 1
                    else old[line - 1]
                )
                trial = posixpath.join(posixpath.dirname(path), f"unwidened_{number}.mojo")
                self.after.write({trial: b"".join([*new[:at], restored, *new[at + 1 :]])})
                own = [build for build in self.programs if build.path == path]
                if all(self.after.run(replace(build, path=trial)).status == 0 for build in own):
                    self.result.notes.append(
                        f"{self.project.shown(path)}:{line}: the test also passes with "
                        "its old bound, so the edit was not needed"
                    )


def _diagnostics(run: Run, path: str) -> list[tuple[int, str, str]]:
    """Those in one file, less the objection to `main` in a package that only `doc` has."""
    found = _DIAGNOSTIC.findall(run.stderr)
    return [
        (int(line), kind, text)
        for name, line, kind, text in found
        if os.path.normpath(name) == path and "'main' within a package" not in text
    ]
