"""Show what differs between two builds of the tool: targets, findings, patches and CPU time.

    python benchmarks/compare.py OLD NEW PROJECT... [--flags="--native all"]

OLD and NEW are git revisions of this repository, or folders that hold a working tree of it. Each is
built in a temporary folder, and runs with this Python's packages. No project is changed. The exit
status is 1 if anything but the time differs or a run fails, and 2 if there is nothing to compare.
"""

import argparse
import difflib
import json
import os
import re
import resource
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

REPOSITORY = Path(__file__).resolve().parent.parent
REFUSED_FLAGS = {"--write", "--output-format", "--explain"}
WIDTH = 200


class BuildError(Exception):
    """A revision cannot be found or built."""


class RunError(Exception):
    """A build crashed, refused to run, or ran out of time."""


@dataclass(frozen=True)
class Result:
    """What one build made of one project."""

    report: dict[str, Any] = field(default_factory=dict)
    patch: str = ""
    seconds: float = 0.0
    failure: str | None = None


def output_of(*command: str | Path, cwd: Path, given: bytes = b"") -> bytes:
    done = subprocess.run(command, cwd=cwd, input=given, capture_output=True)
    if done.returncode != 0:
        said = done.stderr.decode(errors="replace").strip()
        raise BuildError(f"{shlex.join(map(str, command))} failed:\n{said}")
    return done.stdout


def build(revision: str, folder: Path) -> Path:
    """Build a revision or a working tree, and return the folder to import it from."""
    source, site = folder / "source", folder / "site"
    source.mkdir(parents=True)
    tree = Path(revision)
    if (tree / "migrator").is_dir():
        listed = output_of("git", "ls-files", "-z", "-c", "-o", "--exclude-standard", cwd=tree)
        for name in map(os.fsdecode, listed.split(b"\0")):
            if (tree / name).is_file():
                (source / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(tree / name, source / name)
    else:
        archive = output_of("git", "archive", "--end-of-options", revision, cwd=REPOSITORY)
        output_of("tar", "-xf", "-", cwd=source, given=archive)
    install = ["install", "--quiet", "--no-deps", "--target", str(site), str(source)]
    output_of(sys.executable, "-m", "pip", *install, cwd=folder)
    return site


def run_tool(site: Path, arguments: Sequence[str], timeout: float) -> tuple[str, float]:
    """Run a build once, and return its stdout and its CPU seconds."""
    # Without -P, a checkout in the current folder would be imported in place of the build.
    command = [sys.executable, "-P", "-m", "migrator", "--no-cache", "--quiet", *arguments]
    start = resource.getrusage(resource.RUSAGE_CHILDREN)
    try:
        done = subprocess.run(
            command,
            env=os.environ | {"PYTHONPATH": str(site)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=timeout,
        )
    except subprocess.TimeoutExpired:
        raise RunError(f"timed out after {timeout:g} s") from None
    end = resource.getrusage(resource.RUSAGE_CHILDREN)
    said = done.stderr.decode(errors="replace").strip()
    if done.returncode < 0:
        raise RunError(f"was killed by signal {-done.returncode}")
    if done.returncode > 1 or "Traceback (most recent call last)" in said:
        last_line = said.rpartition("\n")[2]
        raise RunError(f"failed with status {done.returncode}: {last_line}")
    seconds = end.ru_utime + end.ru_stime - start.ru_utime - start.ru_stime
    return done.stdout.decode(errors="replace"), seconds


def examine(site: Path, project: Path, flags: Sequence[str], timeout: float) -> Result:
    """Get a build's report, and its patch if it has one. The time is that of the report."""
    arguments = [str(project.resolve()), *flags]
    try:
        text, seconds = run_tool(site, [*arguments, "--output-format", "json"], timeout)
        report, patch = json.loads(text), ""
        if report["changes"] and "--check" not in flags:
            patch, _ = run_tool(site, arguments, timeout)
    except RunError as error:
        return Result(failure=str(error))
    except json.JSONDecodeError:
        return Result(failure="printed no JSON report")
    return Result(report, patch, seconds)


def leaves(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Flatten JSON into pairs such as `conversions[0].rewrite` and its value."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from leaves(inner, f"{name}.{key}".lstrip("."))
    elif isinstance(value, list) and any(isinstance(inner, dict) for inner in value):
        for index, inner in enumerate(value):
            yield from leaves(inner, f"{name}[{index}]")
    else:
        yield name, value


def targets_of(report: dict[str, Any]) -> dict[tuple[str, int], dict[str, Any]]:
    """Key the targets by place and name, and by a count where those are the same."""
    targets, seen = {}, Counter[str]()
    for target in report["targets"]:
        label = f"{target['path']}:{target['line']} {target['name']}"
        targets[label, seen[label]] = target
        seen[label] += 1
    return targets


def changed_fields(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    """Describe the fields that differ, the status first. A key that one build lacks is none."""
    before, after = dict(leaves(old)), dict(leaves(new))
    before["conversions"], after["conversions"] = len(old["conversions"]), len(new["conversions"])
    names = [name for name in before if name in after and before[name] != after[name]]
    names.sort(key=lambda name: (name != "status", name.count(".")))
    return [f"{name} {before[name]} -> {after[name]}" for name in names]


def target_differences(old: Result, new: Result) -> Iterator[str]:
    before, after = targets_of(old.report), targets_of(new.report)
    for key in sorted(before.keys() | after.keys()):
        if key not in after:
            yield f"- {key[0]}: {before[key]['dtype']}, {before[key]['status']}"
        elif key not in before:
            yield f"+ {key[0]}: {after[key]['dtype']}, {after[key]['status']}"
        elif fields := changed_fields(before[key], after[key]):
            yield f"~ {key[0]}: {'; '.join(fields)}"


def finding_differences(old: Result, new: Result) -> Iterator[str]:
    form = "{path}:{line}:{column} {severity}[{rule}] {message}"
    before, after = (
        Counter(form.format_map(finding) for finding in result.report["findings"])
        for result in (old, new)
    )
    lines = [f"- {line}" for line in (before - after).elements()]
    lines += [f"+ {line}" for line in (after - before).elements()]
    yield from sorted(lines, key=lambda line: line.split()[1])


def edits_by_file(patch: str) -> dict[str, list[str]]:
    """Split a patch into each file's lines, less the hashes and numbers that any edit moves."""
    files: dict[str, list[str]] = {}
    lines: list[str] = []
    for line in patch.split("\n"):
        if header := re.match(r'diff --git .* "?b/(.*?)"?$', line):
            lines = files.setdefault(header[1], [])
        elif line and not line.startswith(("index ", "@@")):
            lines.append(line)
    return files


def patch_differences(old: Result, new: Result) -> Iterator[str]:
    before, after = edits_by_file(old.patch), edits_by_file(new.patch)
    for path in sorted(before.keys() | after.keys()):
        if path not in after:
            yield f"- {path}: no longer changed"
        elif path not in before:
            yield f"+ {path}: now changed"
        elif before[path] != after[path]:
            yield f"~ {path}"
            matcher = difflib.SequenceMatcher(None, before[path], after[path], autojunk=False)
            for kind, old_start, old_end, new_start, new_end in matcher.get_opcodes():
                if kind != "equal":
                    yield from (f"    old: {line}" for line in before[path][old_start:old_end])
                    yield from (f"    new: {line}" for line in after[path][new_start:new_end])


def differences(old: Result, new: Result, limit: int) -> list[str]:
    """Describe all that differs but the time, in at most `limit` lines for each kind."""
    if old.failure or new.failure:
        return [
            f"  the {side} build {result.failure or 'finished'}"
            for side, result in (("old", old), ("new", new))
        ]
    groups = {
        "targets": list(target_differences(old, new)),
        "findings": list(finding_differences(old, new)),
        "patch": list(patch_differences(old, new)),
    }
    lines = []
    for title, items in groups.items():
        if items:
            lines.append(f"  {title}:")
        for item in items[:limit]:
            lines.append(f"    {item[:WIDTH]}..." if len(item) > WIDTH else f"    {item}")
        if len(items) > limit:
            lines.append(f"    and {len(items) - limit} more lines")
    return lines


def times(old: float, new: float) -> str:
    return f"{old:.2f} s -> {new:.2f} s of CPU ({new / old:.2f}x)"


def compare(old_site: Path, new_site: Path, options: argparse.Namespace) -> int:
    """Print each project as it is done, and return how many differ or fail."""
    differing, old_total, new_total = 0, 0.0, 0.0
    for project in options.projects:
        old = examine(old_site, project, options.flags, options.timeout)
        new = examine(new_site, project, options.flags, options.timeout)
        lines = differences(old, new, options.limit)
        differing += bool(lines)
        if old.failure or new.failure:
            summary = "FAILED"
        else:
            old_total, new_total = old_total + old.seconds, new_total + new.seconds
            counts = ", ".join(
                f"{key} {len(old.report[key])} -> {len(new.report[key])}"
                for key in ("targets", "findings")
            )
            verdict = "differs" if lines else "same"
            summary = f"{verdict}; {counts}; {times(old.seconds, new.seconds)}"
        print(f"{project}: {summary}", *lines, sep="\n", flush=True)
    total = f"; where both finished, {times(old_total, new_total)}" if old_total else ""
    print(f"\n{differing} of {len(options.projects)} projects differ or fail{total}")
    return differing


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("old")
    parser.add_argument("new")
    parser.add_argument("projects", type=Path, nargs="+")
    parser.add_argument("--flags", type=shlex.split, default=[], help="for both builds")
    parser.add_argument("--timeout", type=float, default=600, help="seconds for one run")
    parser.add_argument("--limit", type=int, default=20, help="lines for each kind of difference")
    options = parser.parse_args()
    if refused := REFUSED_FLAGS.intersection(flag.partition("=")[0] for flag in options.flags):
        parser.error(f"--flags cannot hold {', '.join(sorted(refused))}")
    for project in options.projects:
        if not project.exists():
            parser.error(f"{project} does not exist")
    with tempfile.TemporaryDirectory(prefix="migrate-dtypes-compare-") as scratch:
        try:
            old_site = build(options.old, Path(scratch, "old"))
            new_site = build(options.new, Path(scratch, "new"))
        except BuildError as error:
            parser.exit(2, f"{error}\n")
        return 1 if compare(old_site, new_site, options) else 0


if __name__ == "__main__":
    sys.exit(main())
