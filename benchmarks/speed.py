"""CPU time of the command against ast-grep, as ratios of medians of interleaved runs.

    python benchmarks/speed.py PROJECT [--large PROJECT...] [--others PROJECT...] [--old COMMAND]

PROJECT should hold targets that migrate. None of the projects is changed. With `--old`, the cold
runs are also held against that command, which runs another release. A project may be followed by
`@VERSION`, if its manifests do not give its Mojo version.
"""

import argparse
import json
import os
import random
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

TOOLS = Path(sys.executable).parent
GRAMMAR = Path(__file__).resolve().parent.parent / "migrator/mojo/syntax/grammar/src"


def measure(command, cwd):
    """CPU seconds and peak megabytes of a process and its children."""
    quiet = {
        "stdout": subprocess.DEVNULL,
        "stderr": subprocess.DEVNULL,
        "stdin": subprocess.DEVNULL,
    }
    process = subprocess.Popen(command, cwd=cwd, **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        sys.exit(f"{command} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def compare(title, ours, theirs, cwd, runs, prepare=lambda: None):
    samples = [prepare() or (measure(ours, cwd), measure(theirs, cwd)) for _ in range(runs)]
    mine, other = (statistics.median(pair[side][0] for pair in samples) for side in (0, 1))
    peak = max(pair[0][1] for pair in samples)
    print(
        f"{title:48} {mine:5.2f} s against {other:5.2f} s: {mine / other:5.2f}x, {peak:.0f} MB",
        flush=True,
    )


def peer(scratch):
    """ast-grep, doing one rewrite with this project's grammar."""
    library = scratch / "mojo.so"
    sources = [GRAMMAR / "parser.c", GRAMMAR / "scanner.c"]
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-O2", f"-I{GRAMMAR}", *sources, "-o", library], check=True
    )
    language = {"libraryPath": str(library), "extensions": ["mojo"], "expandoChar": "_"}
    config = scratch / "sgconfig.yml"
    config.write_text(json.dumps({"ruleDirs": [], "customLanguages": {"mojo": language}}))
    rewrite = ["-p", "$A.to_float32()", "-r", "decode($A)"]
    return [
        TOOLS / "ast-grep",
        "run",
        "--custom-languages",
        "allow",
        "-c",
        config,
        "-l",
        "mojo",
        *rewrite,
    ]


def checkout(folder):
    identity = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.invalid"]
    for arguments in (["init", "-q"], ["add", "-Af"], ["commit", "-qm", "Add everything"]):
        subprocess.run(["git", *identity, *arguments], cwd=folder, check=True)
    return folder


def copy(source, target):
    return shutil.copytree(
        source, target, symlinks=True, ignore=shutil.ignore_patterns(".git", ".pixi")
    )


def warm(title, check, ast_grep, project, runs):
    """Before each run a function is added: to a random file, or to one that holds a target."""
    chance = random.Random(0)
    said = subprocess.run([*check, "--output-format", "json"], cwd=project, capture_output=True)
    holder = project / json.loads(said.stdout)["targets"][0]["path"]
    groups = {"any file": sorted(project.rglob("*.mojo")), "a target's file": [holder]}
    for which, files in groups.items():

        def edit(files=files):
            with chance.choice(files).open("a") as file:
                file.write(f"\n\ndef added_{chance.getrandbits(32)}():\n    print(1)\n")

        compare(f"warm --check, {title}, {which}", check, ast_grep, project, runs, edit)


def options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("--large", nargs="+", default=[], help="checked cold and warm")
    parser.add_argument("--others", nargs="+", default=[], help="checked cold")
    parser.add_argument("--old", type=shlex.split)
    parser.add_argument("--runs", type=int, default=5)
    return parser.parse_args()


def main():
    given, tool = options(), TOOLS / "migrate-dtypes"
    cold, runs = [tool, "--no-cache"], given.runs
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        os.environ["XDG_CACHE_HOME"] = str(scratch / "cache")
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        ast_grep = peer(scratch)
        before = checkout(copy(given.project, scratch / "before"))
        after = checkout(copy(given.project, scratch / "after"))
        subprocess.run([*cold, "--write", "--quiet"], cwd=after, check=True)
        compare("cold dry run", cold, ast_grep, before, runs)
        for flags in ([], ["--quiet"]) if given.old else ():
            ours, old = [*cold, *flags], [*given.old, "--no-cache", *flags]
            compare(" ".join(["cold dry run, against --old", *flags]), ours, old, before, runs)
        warm("after migration", [tool, "--check"], ast_grep, after, runs)

        for entry in [*given.large, *given.others]:
            path, _, version = entry.partition("@")
            project = checkout(copy(path, scratch / "others" / Path(path).name))
            flags = ["--check", *(["--mojo-version", version] if version else [])]
            title, check = f"cold --check, {project.name}", [*cold, *flags]
            # One run of a very large project takes long enough to be steady.
            own_runs = 1 if len(list(project.rglob("*.mojo"))) > 2000 else runs
            compare(title, check, ast_grep, project, own_runs)
            if entry in given.large:
                warm(project.name, [tool, *flags], ast_grep, project, own_runs)
            elif given.old:
                old = [*given.old, "--no-cache", *flags]
                compare(f"{title}, against --old", check, old, project, runs)

        large = copy(given.project, scratch / "large")
        for number in range(9):
            copy(given.project, large / f"copy{number}")
        compare("ten copies, against one", [*cold, checkout(large)], [*cold, before], scratch, 1)


if __name__ == "__main__":
    main()
