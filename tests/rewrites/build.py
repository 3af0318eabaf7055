"""Compile many probes into one program, and run their cases."""

import re
import resource
import signal
import subprocess
import tempfile
from pathlib import Path

from tests import support
from tests.rewrites.logs import Log
from tests.rewrites.rows import CONTEXT_ROWS, rows_for

HERE = Path(__file__).parent
TIMEOUT = 120


def write_project(root, packages, version):
    """Write the harness, the manifest, and the files of each package exactly as they are."""
    files = {path: text.encode() for package in packages for path, text in package.items()}
    support.write(root, {"harness.mojo": (HERE / "harness.mojo").read_text(), **files}, version)


def driver(probes):
    """Return the main program. It numbers the cases of all probes in order."""
    imports, calls = [], []
    for probe in probes:
        codes = f"{probe.code_type}(code), {probe.code_type}(other)"
        for case in probe.cases:
            name = f"{probe.package}_{case}"
            imports.append(f"from {probe.package}.cases import {case} as {name}")
            call = f"{name}(x, y, {codes}, scale, turn, log)  # {probe.package}.cases"
            calls.append(f"if number == {len(calls)}:\n        return {call}")
    text = (HERE / "driver.mojo").read_text()
    return text.replace("# IMPORTS", "\n".join(imports)).replace("# CALLS", "\n    ".join(calls))


class Build:
    """One version of some probes, compiled and run in a folder. `files` has the text of each."""

    def __init__(self, root, probes, files, version):
        self.root = root
        self.version = version
        self.errors = {}
        """The packages that do not compile have the compiler's words here."""
        self.crashes = {}
        """The packages that crash or hang have the case's name and the program's words here."""
        self._paths = {}
        write_project(root, [files[probe.package] for probe in probes], version)
        self._build_and_run(list(probes))

    def logs(self, probe):
        return {case: Log(self._paths[probe.package, case].read_bytes()) for case in probe.cases}

    def _build_and_run(self, probes):
        """Take out the probes that the compiler blames, or else halve the batch, and try again."""
        while probes:
            error = self._compile(probes)
            if error is None:
                self._run(probes)
                return
            if blamed := blamed_packages(error, {probe.package for probe in probes}):
                self.errors |= blamed
                probes = [probe for probe in probes if probe.package not in blamed]
            elif len(probes) == 1:
                self.errors[probes.pop().package] = error
            else:
                self._build_and_run(probes[::2])
                probes = probes[1::2]

    def _compile(self, probes):
        """Return the compiler's complaint, or None if it has built the program."""
        support.write(self.root, {"main.mojo": driver(probes)}, self.version)
        flags = ["--disable-warnings", "-I", "."]
        if support.release(self.version) >= support.release("1.2.0"):
            flags += ["--fp-mode", "contract=off"]
        # A compiler can hang. The limit is on CPU time, which a busy machine does not stretch.
        seconds = 40 + len(probes)
        done = subprocess.run(
            [support.compiler(self.version), "build", "-j", "1", *flags, "main.mojo"],
            cwd=self.root,
            capture_output=True,
            text=True,
            errors="replace",
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds)),
        )
        if done.returncode == 0:
            return None
        if done.returncode == -signal.SIGKILL:
            return "error: the compiler did not finish"
        lines = done.stderr.replace(f"{self.root}/", "").splitlines()
        return "\n".join(line for line in lines if "Crashpad" not in line)

    def _run(self, probes):
        folder = Path(tempfile.mkdtemp(dir=self.root))
        tables, jobs = {}, []
        for probe in probes:
            rows = rows_for(probe)
            if id(rows) not in tables:
                tables[id(rows)] = f"{len(tables)}.rows"
                rows.tofile(folder / tables[id(rows)])
            for case in probe.cases:
                count = len(rows)
                if probe.kind != "inline" and case.startswith("case") and probe.has_direct_cases:
                    count = min(count, CONTEXT_ROWS)
                self._paths[probe.package, case] = folder / f"{len(jobs)}.log"
                jobs.append((probe.package, case, [str(len(jobs)), tables[id(rows)], str(count)]))
        while jobs:
            complaint = _execute(self.root / "main", folder, [job[2] for job in jobs])
            jobs = [job for job in jobs if not self._paths[job[:2]].exists()]
            if jobs:
                package, case, _ = jobs.pop(0)
                self.crashes[package] = f"{case}: {complaint}"


def _execute(program, folder, triples):
    arguments = [word for triple in triples for word in triple]
    try:
        done = subprocess.run(
            [program, *arguments], cwd=folder, capture_output=True, timeout=TIMEOUT
        )
    except subprocess.TimeoutExpired:
        return f"no end after {TIMEOUT} seconds"
    return f"status {done.returncode}: {(done.stdout + done.stderr).decode(errors='replace')[:300]}"


def blamed_packages(output, packages):
    """Return the packages that the compiler's errors point into, each with its first error."""
    blamed = {}
    for message in re.split(r"(?m)^(?=\S+: error: )", output):
        if ": error: " not in message:
            continue
        for package in re.findall(r"(\w+)(?:/\w+\.mojo:\d|\.cases\b)", message):
            if package in packages:
                blamed.setdefault(package, message.strip())
                break
    return blamed
