"""Find and run the user's Mojo compiler. Only --verify, --fit-tests and --reformat come here."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from migrator.catalog.versions import Mojo, following, release, releases
from migrator.errors import MigrationError
from migrator.output.verify.printed import failed_tests, without_compilers_words, without_times
from migrator.plan.model import Plan
from migrator.project.tree import SUFFIXES, Project

TIMEOUT = 600
"""Seconds for one compile or one program."""

_ENVIRONMENTS = (".pixi/envs/default", ".magic/envs/default", ".venv", "venv")
_ENDED = re.compile(r"error: execution (?:exited|crashed)")
_CAUSE = re.compile(r"Unhandled exception.*: *\S|\d: error: |FAIL|ABORT|Assert Error")
_VERSION = re.compile(r"(?im)^mojo (\d+(?:\.\d+)+(?:(?:a|b|rc)\d+)?)(\S*dev)?")


@dataclass(frozen=True)
class Run:
    status: int | None
    """None after a time-out."""
    stdout: str
    stderr: str

    @property
    def has_started(self) -> bool:
        """Whether a program is known to have compiled, however it ended."""
        return self.status == 0 or bool(self.stdout) or _ENDED.search(self.stderr) is not None

    @property
    def has_ended(self) -> bool:
        """Whether a program ran to an exit of its own, with any status."""
        return self.status == 0 or "error: execution exited" in self.stderr

    @property
    def printed(self) -> str:
        """What the program itself wrote: to stdout, and then to stderr."""
        return self.stdout + without_compilers_words(self.stderr)

    @property
    def was_rejected(self) -> bool:
        """Whether the compiler found an error in the code."""
        return not self.has_started and re.search(r":\d+:\d+: error: ", self.stderr) is not None

    @property
    def failed_tests(self) -> set[str]:
        return failed_tests(self.stdout + self.stderr)

    @property
    def failure(self) -> str:
        """In one line, why it did not succeed."""
        if self.status is None:
            return f"timed out after {TIMEOUT} s"
        if self.status < 0 or "Please submit a bug report" in self.stderr:
            return "crashed"
        lines = without_times(self.stdout + self.stderr).splitlines()
        causes = [line for line in lines if _CAUSE.search(line)]
        causes += re.findall(r"mojo: error: (?!execution exited)(.*)", self.stderr)
        return causes[0].strip()[:240] if causes else f"exit status {self.status}"


@dataclass(frozen=True)
class Compiler:
    path: Path

    @property
    def prefix(self) -> Path:
        """The environment that it is installed in."""
        return self.path.parent.parent

    @cached_property
    def banner(self) -> str | None:
        """What `--version` prints; None if that fails."""
        run = self.run("--version", cwd=self.path.parent)
        return run.stdout.strip() if run.status == 0 else None

    def has_option(self, option: str) -> bool:
        return option in self.run("run", "--help", cwd=self.path.parent).stdout.split()

    def objection_to(self, arguments: Sequence[str]) -> str | None:
        """Say why a program that does nothing fails with these arguments, if it does."""
        with tempfile.TemporaryDirectory() as name:
            Path(name, "empty.mojo").write_text("def main():\n    pass\n")
            run = self.run("run", *arguments, "empty.mojo", cwd=Path(name))
        return None if run.status == 0 else run.failure

    def run(self, *arguments: str, cwd: Path) -> Run:
        prefix = self.prefix
        env = os.environ | {"PATH": f"{self.path.parent}{os.pathsep}{os.environ.get('PATH', '')}"}
        if arguments[0] == "format":  # A grammar that another version cached would crash it.
            env["MBLACK_CACHE_DIR"] = str(cwd / ".cache")
        if (
            prefix / "share/max/modular.cfg"
        ).is_file():  # What activating a conda environment sets.
            env |= {"MODULAR_HOME": str(prefix / "share/max"), "CONDA_PREFIX": str(prefix)}
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            process = subprocess.Popen(
                [self.path, *arguments],
                cwd=cwd,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
            _running.add(process.pid)
            try:
                status = process.wait(TIMEOUT)
            except subprocess.TimeoutExpired:
                status = None
            finally:
                _stop(process.pid)
                process.wait()
            out.seek(0)
            err.seek(0)
            stdout, stderr = (file.read().decode(errors="replace") for file in (out, err))
        return Run(status, stdout, stderr)


_running: set[int] = set()


def _stop(group: int) -> None:
    _running.discard(group)
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)


def stop_all() -> None:
    """Each run has a session of its own, which an interrupt at the terminal does not reach."""
    for group in list(_running):
        _stop(group)


def find_compiler(project: Project, given: str | None) -> Compiler:
    """Find the compiler to use. It is an error if the project does not allow its version."""
    root = project.root
    if given:
        found = shutil.which(given)
        if found is None:
            raise MigrationError(f"--mojo: {given} is not an executable")
    else:
        folders = [*(root / each for each in _ENVIRONMENTS), *sorted(root.glob(".pixi/envs/*"))]
        found = next(
            filter(None, (shutil.which(each / "bin/mojo") for each in folders)), None
        ) or shutil.which("mojo")
        if found is None:
            raise MigrationError(
                "no Mojo compiler in the project's environment or on PATH; name one with --mojo"
            )
    compiler = Compiler(Path(found).absolute())
    if compiler.banner is None:
        raise MigrationError(f"{found} --version fails, so it cannot serve as the compiler")
    if project.mojo.source != "code":
        _require_allowed(found, compiler.banner, project.mojo)
    return compiler


def _require_allowed(name: str, banner: str, mojo: Mojo) -> None:
    wanted = " or ".join(allowed.version for allowed in mojo.allowed)
    stated = _VERSION.search(banner)
    if stated is None:
        raise MigrationError(
            f"{name} --version names no Mojo version, and the project is on Mojo {wanted} "
            f"({mojo.source}); name such a compiler with --mojo"
        )
    number = counted = release(stated[1])
    if stated[2] and number not in releases() and releases()[0] < number < releases()[-1]:
        counted = following(number)  # Some nightlies bear a number that was never released.
    is_later = mojo.is_open and number > releases()[-1]
    if not is_later and not any(allowed.release in (number, counted) for allowed in mojo.allowed):
        version = Mojo(counted).version
        raise MigrationError(
            f"{name} is Mojo {version}, but the project is on Mojo {wanted} ({mojo.source}); name "
            f"such a compiler with --mojo, or write for this one with --mojo-version {version}"
        )


def reformat(plan: Plan, project: Project, compiler: Compiler) -> Plan:
    """Format each new file, and each changed file that the formatter left alone before."""
    sources = {
        number: each
        for number, each in enumerate(plan.changes)
        if each.after and each.path.endswith(SUFFIXES)
    }
    changes = list(plan.changes)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "pyproject.toml").write_bytes(project.read("pyproject.toml"))
        for number, change in sources.items():
            (folder / f"before{number}.mojo").write_bytes(change.before or b"")
            (folder / f"after{number}.mojo").write_bytes(change.after or b"")
        if sources and (run := compiler.run("format", "--quiet", ".", cwd=folder)).status != 0:
            reason = run.failure.replace(f"{folder}/", "")
            raise MigrationError(f"mojo format failed: {reason}")
        for number, change in sources.items():
            if (folder / f"before{number}.mojo").read_bytes() == (change.before or b""):
                changes[number] = replace(
                    change, after=(folder / f"after{number}.mojo").read_bytes()
                )
    return replace(plan, changes=tuple(changes))
