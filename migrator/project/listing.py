"""List a folder's files as git would, leaving out environments and nested repositories."""

import os
import subprocess
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_SKIPPED = frozenset(
    {
        ".git",
        ".hg",
        ".pixi",
        ".magic",
        ".venv",
        ".tox",
        ".migrate-dtypes",
        "node_modules",
        "__pycache__",
    }
)
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")


def git_root(folder: Path) -> Path | None:
    return next((above for above in (folder, *folder.parents) if (above / ".git").exists()), None)


def list_paths(root: Path) -> list[str]:
    """Sorted relative paths. Some may be links, pipes or submodules: the reader sorts those out."""
    return sorted(set(_ask_git(root) or _walk(root)))


def _ask_git(root: Path) -> list[str]:
    if git_root(root) is None:
        return []
    # A hook's GIT_DIR is relative to the top of the repository, which root may not be.
    env = {
        k: v
        for k, v in os.environ.items()
        if k not in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    }
    command = ["git", "-c", "core.fsmonitor=false", "ls-files", "-coz", "--exclude-standard"]
    command += [f"--exclude={name}/" for name in sorted(_SKIPPED)]
    try:
        done = subprocess.run(command, cwd=root, env=env, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return []
    paths = [path for path in os.fsdecode(done.stdout).split("\0") if path and path[-1] != "/"]
    environments = tuple(
        {
            path[: path.rindex(mark) + 1]
            for path in paths
            for mark in ("/pyvenv.cfg", "/conda-meta/")
            if mark in path
        }
    )
    return [
        p for p in paths if not p.startswith(environments) and _SKIPPED.isdisjoint(p.split("/"))
    ]


def _walk(root: Path) -> list[str]:
    found: list[str] = []
    pending: list[tuple[str, tuple[tuple[str, GitIgnoreSpec], ...]]] = [("", ())]
    while pending:
        prefix, ignores = pending.pop()
        try:
            entries = {entry.name: entry for entry in os.scandir(root / prefix)}
        except OSError:
            continue
        if prefix and any(mark in entries for mark in (".git", *_ENVIRONMENT_MARKS)):
            continue
        if ".gitignore" in entries and entries[".gitignore"].is_file():
            lines = (root / prefix / ".gitignore").read_text("utf-8-sig", "replace").splitlines()
            ignores = ((prefix, ignore_spec(lines)), *ignores)
        for name, entry in entries.items():
            is_folder = entry.is_dir(follow_symlinks=False)
            path = prefix + name + ("/" if is_folder else "")
            votes = (spec.check_file(path[len(base) :]).include for base, spec in ignores)
            if name in _SKIPPED or next((vote for vote in votes if vote is not None), False):
                continue
            if is_folder:
                pending.append((path, ignores))
            else:
                found.append(path)
    return found


def ignore_spec(lines: list[str]) -> "GitIgnoreSpec":
    """Patterns in git's ignore syntax. As in git, a malformed one matches nothing."""
    from pathspec import GitIgnoreSpec

    spec = GitIgnoreSpec.from_lines([])
    for line in lines:
        try:
            spec += GitIgnoreSpec.from_lines([line])
        except ValueError:
            continue
    return spec
