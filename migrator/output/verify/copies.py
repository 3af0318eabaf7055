"""Copies of the project, in which its programs run."""

import os
import shutil
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from migrator.output.verify.builds import Build, Builds
from migrator.output.verify.compiler import Compiler, Run, stop_all
from migrator.project.tree import Project

T = TypeVar("T")


@dataclass(frozen=True)
class Copy:
    root: Path
    compiler: Compiler

    def write(self, files: Mapping[str, bytes | None]) -> None:
        for path, source in files.items():
            (self.root / path).unlink(missing_ok=True)
            if source is not None:
                (self.root / path).write_bytes(source)

    def run(self, build: Build, *arguments: str) -> Run:
        return self._compile("run", build, arguments)

    def type_check(self, build: Build) -> Run:
        return self._compile("doc", build.with_includes_only(), ("-o", os.devnull))

    def build_for(self, build: Build, gpu: str) -> Run:
        """Only a build for an accelerator holds a launch against its kernel. It needs no GPU."""
        return self._compile("build", build, ("--target-accelerator", gpu, "-o", os.devnull))

    def _compile(self, command: str, build: Build, arguments: Sequence[str]) -> Run:
        """Call the compiler, and make the copy's paths in its output relative to the root."""
        words: list[str] = []
        for flag in build.flags:
            if flag.folder:
                words += ["-I", os.path.normpath(self.root / flag.folder)]
            else:
                words += flag.arguments
        words += [str(self.root / build.path), *arguments]
        run = self.compiler.run(command, *words, cwd=self.root / build.cwd)
        prefix = f"{self.root}/"
        return Run(run.status, run.stdout.replace(prefix, ""), run.stderr.replace(prefix, ""))


def copy_of(project: Project, folder: Path, compiler: Compiler) -> Copy:
    root, copy = project.root, folder / (project.root.name or "project")
    copy.mkdir(parents=True)
    for path in project.paths:
        source, twin = root / path, copy / path
        twin.parent.mkdir(parents=True, exist_ok=True)
        if source.is_symlink() and (real := Path(os.path.realpath(source))).is_relative_to(root):
            twin.symlink_to(copy / real.relative_to(root))
        elif source.is_file() and os.access(source, os.R_OK):
            shutil.copy(source, twin)
        elif path in project.sources:  # It is outside a sparse checkout.
            twin.write_bytes(project.sources[path])
    return Copy(copy, compiler)


def program_builds(builds: Builds, paths: Iterable[str], old: Copy, *, quiet: bool) -> list[Build]:
    """Give each program exactly its tasks' flags, if the unchanged copy finds its imports so.

    It may not, as when a task first builds a package. Then the layout's folders are added.
    """

    def chosen(path: str) -> list[Build]:
        exact = builds.of_tasks(path)
        if not exact:
            return [builds.borrowed(path)]
        found = []
        for build in exact:
            wider = builds.with_layout(build)
            if wider != build and "unable to locate module" in old.type_check(build).stderr:
                found.append(wider)
            else:
                found.append(build)
        return list(dict.fromkeys(found))

    found = run_all("Finding flags", [partial(chosen, path) for path in paths], quiet=quiet)
    return [build for own in found for build in own]


def run_all(title: str, jobs: Sequence[Callable[[], T]], *, quiet: bool) -> list[T]:
    from rich.console import Console
    from rich.progress import track

    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 8))
    try:
        futures = [pool.submit(job) for job in jobs]
        is_hidden = quiet or not sys.stderr.isatty()
        shown = track(
            futures, title, console=Console(stderr=True), transient=True, disable=is_hidden
        )
        return [each.result() for each in shown]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        stop_all()
