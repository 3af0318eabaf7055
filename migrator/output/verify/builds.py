"""Decide with which flags, and in which folder, each file of a project is compiled."""

import os
import posixpath
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path

from migrator.errors import MigrationError
from migrator.output.verify.compiler import Compiler
from migrator.passes.references.paths.files import Files
from migrator.passes.references.scripts.invocations import Invocation, invocations, split_flags
from migrator.passes.references.scripts.tasks import MANIFESTS
from migrator.project.tree import Project

_LAYOUT = "the project's layout"
_USER = "mojo-args"
_NOT_KNOWN = "it depends on a value that the manifest does not give"


@dataclass(frozen=True)
class Flag:
    """Arguments for the compiler, and where they came from.

    The folder of an `-I` is relative to the root if it is in the copy, and absolute otherwise.
    """

    arguments: tuple[str, ...]
    source: str = field(compare=False)

    @property
    def folder(self) -> str | None:
        return self.arguments[1] if self.arguments[0] == "-I" else None


@dataclass(frozen=True)
class Build:
    """One way to compile a file. The paths are relative to the project's root."""

    path: str
    flags: tuple[Flag, ...]
    cwd: str = "."

    def with_includes_only(self) -> "Build":
        """Give the build for a type check, since `mojo doc` takes none of the other flags."""
        return replace(self, flags=tuple(flag for flag in self.flags if flag.folder))

    @property
    def description(self) -> str:
        """Spell out the flags, each run of them followed by its source."""
        parts = [
            f"{shlex.join(word for flag in flags for word in flag.arguments)} (from {source})"
            for source, flags in groupby(self.flags, key=lambda flag: flag.source)
        ]
        if self.cwd != ".":
            parts.append(f"run in {self.cwd}")
        return ", ".join(parts) or "none"


@dataclass(frozen=True)
class _Call:
    """A task's call of the compiler, in terms of the project's root."""

    manifest_folder: str
    cwd: str
    includes: tuple[Flag, ...]
    defines: tuple[Flag, ...]
    programs: tuple[str, ...]
    takes_any: bool
    left_out: tuple[str, ...]
    """The flags that cannot be passed on, as the task has them."""

    def covers(self, path: str) -> bool:
        return self.manifest_folder == "" or path.startswith(self.manifest_folder + "/")

    def runs(self, path: str) -> bool:
        if self.takes_any:
            return self.covers(path)
        return any(map(Files([path]).has, self.programs))


class Builds:
    """The flags that a project's tasks, its layout and its user give.

    `search_path` has the folders from which the layout suggests that imports start.
    """

    def __init__(self, project: Project, compiler: Compiler, search_path: Sequence[str]) -> None:
        self._root, self._files = project.root, Files(project.paths)
        self._layout = [Flag(("-I", folder or "."), _LAYOUT) for folder in search_path]
        self._reasons: dict[str, str] = {}
        """For each flag that cannot be passed on, its first task and what is wrong with it."""
        self._missed: set[str] = set()
        """Those of them that a build would have had."""
        variables = {"HOME": os.path.expanduser("~"), "CONDA_PREFIX": str(compiler.prefix)}
        self._calls = []
        for path in project.paths:
            folder, name = posixpath.split(path)
            if name in MANIFESTS:
                found = invocations(project.read(path), str(self._root / folder), variables)
                self._calls += [self._call(path, invocation) for invocation in found]
        self._given = self._user_flags(project.config.mojo_args, compiler)
        self._fixed = []
        if compiler.has_option("--fp-mode"):
            # Any edit can change which products the compiler fuses with a sum.
            self._fixed.append(Flag(("--fp-mode", "contract=off"), "migrate-dtypes"))

    @property
    def notes(self) -> list[str]:
        """Say which flags were left out of the builds given so far, and why."""
        return [f"{flag} {self._reasons[flag]}" for flag in sorted(self._missed)]

    def of_tasks(self, path: str) -> list[Build]:
        """Give one build for each different way in which the tasks run a program."""
        builds = []
        for call in self._calls:
            if call.runs(path):
                self._missed.update(call.left_out)
                flags = [*call.includes, *call.defines]
                builds.append(Build(path, self._completed(flags), call.cwd))
        return list(dict.fromkeys(builds))

    def with_layout(self, build: Build) -> Build:
        """Let a build also look for modules in the folders that the layout suggests."""
        includes = build.with_includes_only().flags
        return replace(build, flags=tuple(dict.fromkeys([*includes, *self._layout, *build.flags])))

    def borrowed(self, path: str) -> Build:
        """Give the build of a file that no task runs.

        It takes the `-I` flags of all tasks, the nearest first, and the `-D` flags that the
        programs in its own folder all get.
        """
        folder = posixpath.dirname(path)

        def is_beside(call: _Call) -> bool:
            return folder in map(posixpath.dirname, call.programs)

        calls = [call for call in self._calls if call.covers(path)]
        calls.sort(key=lambda call: (not is_beside(call), -len(call.manifest_folder)))
        flags = [flag for call in calls for flag in call.includes] + self._layout
        self._missed.update(flag for call in calls for flag in call.left_out if flag[:2] == "-I")
        if beside := list(filter(is_beside, calls)):
            self._missed.update(beside[0].left_out)
            flags += [flag for flag in beside[0].defines if all(flag in c.defines for c in beside)]
        return Build(path, self._completed(flags))

    def of_probe(self, path: str) -> Build:
        """Give the build of a program of ours, whose imports are spelled for the layout."""
        includes = [flag for call in self._calls for flag in call.includes]
        return Build(path, self._completed([*self._layout, *includes]))

    def _completed(self, flags: Iterable[Flag]) -> tuple[Flag, ...]:
        """Add the flags that every build has, and put the search path in a safe order."""
        redefined = set(map(_defined_name, self._given)) - {None}
        kept = [flag for flag in flags if _defined_name(flag) not in redefined]
        includes = [flag for flag in (*self._given, *kept) if flag.folder]
        inside = [flag for flag in includes if not os.path.isabs(flag.arguments[1])]
        outside = [flag for flag in includes if flag not in inside]
        if outside:
            # Such a folder may hold a package built from the old code, so the sources come first.
            inside += self._layout
        # The user's are last, because the last of two values wins.
        others = [flag for flag in (*kept, *self._fixed, *self._given) if not flag.folder]
        return tuple(dict.fromkeys([*inside, *outside, *others]))

    def _call(self, manifest: str, invocation: Invocation) -> _Call:
        source = f"task {invocation.task} in {manifest}"
        includes, defines, left_out = [], [], {}
        for written in invocation.includes:
            try:
                includes += self._includes(invocation.folder, written, source)
            except _UnusableError as error:
                left_out[f"-I {written}"] = str(error)
        for written in invocation.defines:
            if "$" in written:
                left_out[f"-D {written}"] = _NOT_KNOWN
            else:
                defines.append(Flag(("-D", written), source))
        for flag, reason in left_out.items():
            self._reasons.setdefault(flag, f"(from {source}) was left out, because {reason}")
        cwd, programs = ".", []
        if self._is_known(invocation.folder):
            cwd = os.path.relpath(invocation.folder, self._root)
            programs = [self._pattern(program) for program in invocation.programs]
        return _Call(
            manifest_folder=posixpath.dirname(manifest),
            cwd=cwd if self._files.is_folder(cwd) else ".",
            includes=tuple(includes),
            defines=tuple(defines),
            programs=tuple(programs),
            takes_any=invocation.takes_any,
            left_out=tuple(left_out),
        )

    def _is_known(self, path: str) -> bool:
        return "$" not in path.removeprefix(str(self._root))

    def _pattern(self, program: str) -> str:
        pattern = os.path.relpath(program, self._root)
        return "" if pattern == "." else pattern

    def _includes(self, cwd: str, written: str, source: str) -> list[Flag]:
        """Point an `-I` at the copy wherever it would otherwise find the unchanged project."""
        joined = os.path.join(cwd, written)
        if not self._is_known(joined):
            raise _UnusableError(_NOT_KNOWN)
        real = Path(os.path.realpath(joined))
        relative = os.path.relpath(real, self._root)
        if relative == "." or self._files.is_folder(relative):
            folders = [relative]
        elif relative == "..":  # The copy has the project's name, but not its neighbours.
            folders = [relative, str(real)]
        elif self._root.is_relative_to(real):
            raise _UnusableError("it would find the project itself and not the copy")
        elif os.path.isdir(real):
            folders = [str(real)]
        else:
            raise _UnusableError("there is no such folder")
        return [Flag(("-I", folder), source) for folder in folders]

    def _user_flags(self, given: Sequence[str], compiler: Compiler) -> list[Flag]:
        try:
            words = [word for text in given for word in shlex.split(text)]
        except ValueError as error:
            raise MigrationError(f"{_USER}: {error}; quote them as for a shell") from error
        includes, defines, rest = split_flags(words)
        flags = []
        for written in includes:
            try:
                flags += self._includes(str(self._root), os.path.expanduser(written), _USER)
            except _UnusableError as error:
                raise MigrationError(
                    f"{_USER}: -I {written} cannot be used, because {error}; give an absolute "
                    "path, or one from the project's root"
                ) from error
        flags += [Flag(("-D", define), _USER) for define in defines]
        if rest:
            flags.append(Flag(tuple(rest), _USER))
        # Otherwise every program would fail before and after, and look like the project's fault.
        others = [word for flag in flags if not flag.folder for word in flag.arguments]
        if others and (objection := compiler.objection_to(others)):
            raise MigrationError(
                f"{_USER}: the compiler cannot run a program with {shlex.join(others)}: {objection}"
            )
        return flags


class _UnusableError(Exception):
    """An `-I` flag cannot be passed on, for the reason in the message."""


def _defined_name(flag: Flag) -> str | None:
    return flag.arguments[1].partition("=")[0] if flag.arguments[0] == "-D" else None
