"""Run test programs so that each assertion reports its values, and none ends the run."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, repeat
from typing import NamedTuple

from tree_sitter import Node

from migrator.editing.spelling import import_statements, sources
from migrator.graph.purity import is_pure
from migrator.mojo.names.modules import Module, Modules
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.edits import Edit, alone_on_its_lines, indentation, render, replace
from migrator.mojo.syntax.nodes import ancestors, field_text, line, parts, statements, text, walk
from migrator.mojo.types.infer import Index
from migrator.output.verify.builds import Build
from migrator.output.verify.copies import Copy, run_all
from migrator.passes.suites.bounds import ASSERTION, TEST_FILE, Demand, demand_of
from migrator.project.tree import Project

_MARK = "@migrate-dtypes"
_SAID = re.compile(rf"(?m){_MARK} (test|values|failed) (\S+) ?(.*)$")


class Site(NamedTuple):
    """An assertion, a `raise`, or the call of a test."""

    function: Symbol
    statement: Node
    demand: Demand
    key: tuple[str, str, str, int]
    """What it is known by in both trees."""


class Trial(NamedTuple):
    """One time that a site ran."""

    values: tuple[str, ...]
    """The demand's values, and then its sides."""
    error: str | None = None


Trials = dict[tuple[str, Site], list[Trial]]
"""By the name of the test, and the site."""


class Failure(NamedTuple):
    program: str
    test: str
    site: Site
    trials: list[tuple[Trial | None, Trial]]
    """Each time that it failed, with the same time before the change."""
    largest: float
    """Of the values that it compared, also when it passed."""

    def __str__(self) -> str:
        old, new = self.trials[0]
        pairs = zip(self.site.demand.values, old.values if old else (), new.values, strict=False)
        changes = [f"`{text(node)}` was {a} and is {b}" for node, a, b in pairs if a != b]
        return f"{self.test or self.site.function.name} fails: {'; '.join(changes) or new.error}"


class Traced:
    """A copy of the project whose test files are rewritten to report."""

    def __init__(
        self,
        project: Project,
        copy: Copy,
        files: Mapping[str, bytes | None],
        programs: Iterable[Build],
    ) -> None:
        self.copy = copy
        self.index = Index(
            Modules(project.sources, project.links, project.root.name).changed(files)
        )
        modules = _test_modules(self.index.modules, sorted({build.path for build in programs}))
        self.sites = [site for each in modules for site in _sites(self.index, each)]
        copy.write({**files, **{each.path: self._reporting(each) for each in modules}})

    def _reporting(self, module: Module) -> bytes:
        edits = [
            _reported(self.index, n, e)
            for n, e in enumerate(self.sites)
            if e.function.module is module
        ]
        for test in (each for each in self.index.declarations(module) if each.is_test):
            first = next(iter(statements(test.body)), None)
            if first and line(first) > line(test.identifier):
                said = f'print("{_MARK} test {test.name}")\n{indentation(module.source, first)}'
                edits.append(Edit(first.start_byte, first.start_byte, (said,)))
        return render(module.source, edits)

    def run(self, program: Build) -> Trials:
        done, test, trials = self.copy.run(program), "", Trials()
        for kind, name, rest in _SAID.findall(done.stdout):
            if kind == "test":
                test = name
                continue
            site = self.sites[int(name)]
            own = trials.setdefault((site.key[2] or test, site), [])
            own.append(
                Trial(tuple(rest.split(" | ")))
                if kind == "values"
                else own.pop()._replace(error=rest)
            )
        return trials


def _largest(site: Site, trials: list[Trial]) -> float:
    sizes = [0.0]
    for value in (e for each in trials for e in each.values[: len(site.demand.values)]):
        with suppress(ValueError):
            sizes.append(abs(float(value)))
    return max(filter(math.isfinite, sizes))


def new_failures(
    before: Traced, after: Traced, programs: Mapping[Build, bool], *, quiet: bool
) -> dict[Build, list[Failure]]:
    """For programs that fail, each with whether it passed before.

    Only a plain run can tell that, since a value that is printed is no longer fused with its use.
    """

    def of(program: Build) -> list[Failure]:
        old = {(test, site.key): each for (test, site), each in before.run(program).items()}
        failures = []
        for (test, site), trials in after.run(program).items():
            earlier = chain(old.get((test, site.key), []), repeat(None))
            pairs = [(a, b) for a, b in zip(earlier, trials, strict=False) if b.error is not None]
            new = [(a, b) for a, b in pairs if programs[program] or not a or a.error is None]
            if new:
                failures.append(Failure(program.path, test, site, new, _largest(site, trials)))
        return failures

    found = run_all("Running tests", [partial(of, each) for each in programs], quiet=quiet)
    return dict(zip(programs, found, strict=True))


def _test_modules(modules: Modules, programs: Sequence[str]) -> list[Module]:
    """The programs, and the test helpers that they import."""
    found = [modules.all[each] for each in programs]
    for module in found:
        paths = (each for statement in import_statements(module) for each in sources(statement))
        imported = (
            modules.at(at)
            for each in paths
            for tier in modules.locate(module, each)[:1]
            for at in tier
        )
        found += {e for e in imported if e and e not in found and TEST_FILE.search(e.path)}
    return [each for each in found if not each.problem]


def _sites(index: Index, module: Module) -> Iterator[Site]:
    for function in (each for each in index.declarations(module) if each.kind == "function"):
        counts: dict[str, int] = defaultdict(int)
        for node in walk(function.body):
            name = _called(node)
            is_test = any(each.is_test for each in index.top(module).get(name, ()))
            is_raise = node.type == "raise_statement" and not function.result
            if not (
                is_raise
                or ((is_test or ASSERTION.match(name)) and alone_on_its_lines(module.source, node))
            ):
                continue
            if any(each.type in ("try_statement", "with_statement") for each in ancestors(node)):
                continue
            demand, kind = demand_of(index, function, node), name * is_test
            counts[kind] += 1
            # What fails inside an assertion of the project's own is its caller's failure.
            if demand.literal or not ASSERTION.match(function.name):
                yield Site(
                    function, node, demand, (module.path, function.qualified, kind, counts[kind])
                )


def _called(statement: Node) -> str:
    call = parts(statement)[0] if statement.type == "expression_statement" else statement
    name = field_text(call, "function") if call != statement else ""
    return name.partition("[")[0].rpartition(".")[2]


def _reported(index: Index, number: int, site: Site) -> Edit:
    module, statement, demand = site.function.module, site.statement, site.demand
    shown = [*demand.values, *demand.sides]
    types = (index.type_of(module, each) for each in shown)
    is_plain = all(not any(e.structs()) and e.name not in ("List", "DType") for e in types)
    is_safe = is_plain and all(is_pure(index, module, each) for each in shown)
    listed = ', " | ", '.join(f"({text(each)})" for each in shown * is_safe) or '""'
    values = f'print("{_MARK} values {number} ", {listed}, sep="")'
    if statement.type == "raise_statement":
        failed = f'print("{_MARK} failed {number}", "it raises at line {line(statement)}")'
        return replace(statement, f"{values}; {failed}")
    margin = indentation(module.source, statement)
    failed = f'print("{_MARK} failed {number}", raised_error)'
    lines = ["try:", f"{margin}{text(statement)}", "except raised_error:", f"{margin}{failed}"]
    return replace(statement, f"\n{margin}".join([values, *lines]))
