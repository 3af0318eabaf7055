"""Projects on disk, the command, and the real compilers."""

import fcntl
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import migrator
from migrator.catalog.versions import release
from migrator.output.outcome import Outcome
from tests import forked

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "fixtures"
CI_VERSIONS = ["0.26.1.0", "1.2.0"]
ALL_VERSIONS = ["0.25.7.0", "0.26.1.0", "0.26.2.0", "1.0.0b1", "1.0.0b2", "1.0.0", "1.1.0", "1.2.0"]
COMPILERS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "migrate-dtypes"
_RESULTS = tempfile.TemporaryDirectory(prefix="migrate-dtypes-cache-")
BFLOAT16 = ["nan-bits", "flush"]
"""What has to be accepted before a native bfloat16 comes in."""
HAS_MOJO = [("Linux", "x86_64"), ("Linux", "aarch64"), ("Darwin", "arm64")]


def compiler(version):
    """The path of a Mojo compiler, which is installed into a cache on first use."""
    if (platform.system(), platform.machine()) not in HAS_MOJO and not os.environ.get("CI"):
        pytest.skip("PyPI has no Mojo package for this platform")
    version = next(each for each in ALL_VERSIONS if release(each) == release(version))
    home = COMPILERS / f"mojo-{version}"
    COMPILERS.mkdir(parents=True, exist_ok=True)
    with open(COMPILERS / f"{version}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (home / "installed").exists():
            # Not through the running virtual environment, which the cache outlives.
            python = os.path.realpath(sys.executable)
            subprocess.run([python, "-m", "venv", "--clear", home], check=True)
            subprocess.run([home / "bin/pip", "install", "-q", f"mojo=={version}"], check=True)
            (home / "installed").touch()
    return home / "bin/mojo"


def mojo(version, root, *arguments):
    path = compiler(version)
    # Formatters of different versions would otherwise load each other's cached grammar.
    env = os.environ | {"MBLACK_CACHE_DIR": str(path.parent.parent / "formatter-cache")}
    if arguments[0] in ("run", "build"):  # The tests fill every core already.
        arguments = (arguments[0], "-j", "1", *arguments[1:])
    return subprocess.run(
        [path, *arguments], cwd=root, env=env, capture_output=True, text=True, timeout=400
    )


def run(version, root, path="main.mojo", *flags):
    """A program's output. It must compile without a warning, and succeed."""
    done = mojo(version, root, "run", "-I", ".", "-I", "src", *flags, path)
    assert done.returncode == 0, done.stderr + done.stdout
    assert "warning:" not in done.stderr, done.stderr
    return done.stdout


def in_dialect(source, version):
    """Code that is written for the newest compiler, as an older one wants it."""
    if release(version) < release("1.0.0"):
        source = re.sub(r"unsafe_(alloc|free|load|store|memcpy)\b", r"\1", source)
        source = source.replace("memory.alloc import", "memory import").replace(
            "unsafe_write", "init_pointee_copy"
        )
        source = source.replace("unsafe_bitcast", "bitcast").replace("[unsafe_offset=", "[")
        source = re.sub(r"\bPointer\(to=", "UnsafePointer(to=", source)
    if release(version) < release("0.26.2"):
        source = re.sub(r"\bdef ", "fn ", source).replace("from std.", "from ")
        source = re.sub(r"(?m)^( *)comptime (if|for) ", r"\1@parameter\n\1\2 ", source)
    if release(version) < release("0.26.1"):
        source = source.replace("Equatable", "EqualityComparable")
        source = re.sub(r"\.format\((\w+)\)", r".format(String(\1))", source)
    return source.replace('mojo = "==1.2.0"', f'mojo = "=={version}"')


def write(root, files, version="1.2.0"):
    for name, content in {"pixi.toml": '[dependencies]\nmojo = "==1.2.0"\n', **files}.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is not None:
            path.write_bytes(
                content if isinstance(content, bytes) else in_dialect(content, version).encode()
            )
    return root


def fixture(name, root, version="1.2.0"):
    return write(
        root, {path: content.decode() for path, content in tree(FIXTURES / name).items()}, version
    )


def source(path):
    return (FIXTURES / path).read_text()


def quant(module):
    """A module of the demo. A path to it in a test would be reported by the README's example."""
    return source(f"demo/quant/{module}.mojo")


def tree(root):
    """Every file's bytes, but for git's and the tool's own."""
    files = (path for path in sorted(root.rglob("*")) if path.is_file())
    return {
        path.relative_to(root).as_posix(): path.read_bytes()
        for path in files
        if {".git", ".migrate-dtypes"}.isdisjoint(path.relative_to(root).parts)
    }


def git(root, *arguments, **options):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    return subprocess.run(
        ["git", *identity, *arguments], cwd=root, capture_output=True, **{"check": True, **options}
    )


def commit(root):
    git(root, "init", "-q")
    git(root, "add", "-A")
    git(root, "commit", "-qm", "Add everything")
    return root


def environment():
    env = os.environ | {"PYTHONPATH": str(ROOT), "XDG_CACHE_HOME": _RESULTS.name}
    env.pop("PYTHONDONTWRITEBYTECODE", None)  # Without bytecode, each start takes a second more.
    return env


def command(*arguments, may_fail=False, **options):
    words = [str(argument) for argument in arguments]
    if options.keys() <= {"cwd", "text"}:
        done = forked.run(words, environment(), **options)
    else:  # Some settings take hold only as Python starts.
        env = environment() | options.pop("env", {})
        done = subprocess.run(
            [sys.executable, "-m", "migrator", *words], capture_output=True, env=env, **options
        )
    failures = re.findall(r"the analysis of this code failed.*", str((done.stdout, done.stderr)))
    assert may_fail or not failures, failures[0][:500]
    return done


def report(root, *flags):
    return json.loads(command(root, "--output-format", "json", *flags).stdout)


def migrate(root, **options):
    plan = migrator.plan_migration(root, **options)
    migrator.apply_plan(plan, allow_dirty=True)
    shutil.rmtree(root / ".migrate-dtypes", ignore_errors=True)
    return plan


def statuses(plan):
    return {target.name: target.status for target in plan.targets}


def after(plan, path):
    return next(change.after for change in plan.changes if change.path == path).decode()


def found(plan, rule):
    return [(each.path, each.line) for each in plan.findings if each.rule == rule]


def outcome(plan):
    return Outcome(plan, plan._project, plan._evidence, plan._closing)
