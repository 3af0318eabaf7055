"""The commands that reports print, spelled so that any POSIX shell runs them as meant."""

import os
import posixpath
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from migrator.mojo.markers import is_generated
from migrator.output.outcome import Outcome
from migrator.output.streams import printable
from migrator.project.git import git_root


def git_apply(folder: Path) -> str:
    return f"git -C {_folder(folder)} apply"


def own_command(run: Outcome, flags: Sequence[str]) -> str:
    """Return a run on the same project with these flags."""
    path = os.path.relpath(run.project.path)
    shown = min(f"./{path}" if path.startswith("-") else path, str(run.project.path), key=len)
    return " ".join(["migrate-dtypes", *map(_word, [*([] if path == "." else [shown]), *flags])])


def git_add(run: Outcome) -> str | None:
    """What stages a written migration and nothing else; None where git has no part in it."""
    project = run.project
    if project.repository is None or not project.listing.from_git:
        return None
    tracked = project.listing.tracked
    # Git fails on a deleted file that it never knew.
    paths = {
        each.path for each in run.plan.changes if each.after is not None or each.path in tracked
    }
    # A run that was rolled back leaves its new files, and this one builds on them as they are.
    folders = {posixpath.dirname(each.path) for each in run.plan.changes}
    paths.update(
        path
        for path in project.sources
        if is_generated(path) and path not in tracked and posixpath.dirname(path) in folders
    )
    is_here = git_root(Path.cwd()) == project.repository
    base = Path.cwd() if is_here else project.repository
    names = (_pathspec(os.path.relpath(run.plan.root / path, base)) for path in sorted(paths))
    git = "git" if is_here else f"git -C {_folder(base)}"
    return f"{git} add -- {' '.join(map(_word, names))}"


def _pathspec(path: str) -> str:
    """Git itself reads wildcards and a leading colon, whatever the shell's quoting."""
    return f":(literal){path}" if re.search(r"^:|[*?\[\\]", path) else path


def _folder(folder: Path) -> str:
    # The shell would drop a final line break from what `printf` gives.
    return _word(str(folder) + "/" * folder.name.endswith("\n"))


def _word(text: str) -> str:
    if text.isprintable() and printable(text) == text:
        # zsh expands a bare word that starts with `=`.
        return f"'{text}'" if text[0] == "=" and shlex.quote(text) == text else shlex.quote(text)
    # Unlike $'...', this works in every POSIX shell.
    octal = re.sub(rb"[^\w./]", lambda match: b"\\%03o" % match[0][0], os.fsencode(text))
    return f"\"$(printf '{octal.decode()}')\""
