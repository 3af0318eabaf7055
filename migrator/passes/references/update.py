"""Remove the references to deleted files that can go safely, and report the rest."""

import os
import posixpath
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace

from migrator.passes.references.history import is_history
from migrator.passes.references.paths.edits import Mention, Revision, apply, covered
from migrator.passes.references.paths.files import MOJO, Loss, alternatives, is_glob, resolve
from migrator.passes.references.paths.search import line_at, offsets, word_at
from migrator.passes.references.scripts.ci import revise_workflow
from migrator.passes.references.scripts.tasks import MANIFESTS, revise_tasks
from migrator.passes.references.scripts.workflow import is_workflow
from migrator.records import Change, Finding, Severity, position

_SCRIPTS = (
    *(".py", ".sh", ".bash", ".zsh", ".fish", ".ps1", ".bat", ".cmd", ".yml", ".yaml", ".toml"),
    *(".mk", ".just", ".cmake", ".bazel", ".bzl", ".nix", ".cfg", ".ini"),
)
_SCRIPT_NAMES = (
    *("makefile", "gnumakefile", "justfile", ".justfile", "dockerfile", "containerfile"),
    *("jenkinsfile", "earthfile", "build", "cmakelists.txt"),
)
_NOT_TEXT = (
    *(".png", ".jpg", ".jpeg", ".gif", ".ico", ".webp", ".svg", ".pdf", ".mp4", ".ttf", ".woff2"),
    *(".gz", ".xz", ".zip", ".tar", ".whl", ".conda", ".so", ".dylib", ".a", ".o", ".pyc"),
    *(".bin", ".npy", ".npz", ".pt", ".onnx", ".safetensors", ".gguf", ".mojopkg", ".📦"),
    *(".lock", ".log", ".csv", ".tsv"),
)
_SUBMODULE = re.compile(rb'(?m)^\s*path\s*=\s*"?([^"\r\n]*[^"\s])')
_IN_GLOB = re.compile(rb"[*?\]][\w./-]*\Z")
_OPEN_GLOB = re.compile(rb"\*(?<=[\w.]\*)(?![\w.*])")
_NOT_SEARCHED = (
    "This file is not UTF-8 text (UTF-16, perhaps), so it was not searched for the files that this "
    "migration deletes. Check it by hand, and save it as UTF-8."
)
_UNKNOWN_PREFIX = re.compile(r"^.*[$})][^/]*/|^(?:\.\.?/)+")


def has_script_name(path: str) -> bool:
    name = path.rpartition("/")[2].lower()
    named = name.endswith(_SCRIPTS) or name in _SCRIPT_NAMES or name.startswith("dockerfile.")
    return named and not name.endswith((*MOJO, ".md"))


def _is_script(path: str, source: bytes) -> bool:
    return has_script_name(path) or (source.startswith(b"#!") and not path.endswith((*MOJO, ".md")))


def _tails(word: str) -> list[str]:
    """What is certain of a path, whichever folder or variable it starts from."""
    return [_UNKNOWN_PREFIX.sub("", text) for text in alternatives(word)]


def _needles(loss: Loss) -> dict[bytes, tuple[bytes, ...]]:
    """The names that go, by extension: one pass for each of those is quicker than one a name."""
    needles: dict[bytes, tuple[bytes, ...]] = {}
    for name in map(str.encode, loss.names):
        suffix = name[max(0, name.rfind(b".")) :]
        needles[suffix] = (*needles.get(suffix, (b"}" + suffix,)), name)
    return needles


def _suspects(
    source: bytes, is_script: bool, loss: Loss, needles: dict[bytes, tuple[bytes, ...]]
) -> list[Mention]:
    """The words that would name something deleted if they started from the right folder."""
    places = []
    for suffix, endings in needles.items():
        for offset in offsets(source, suffix) if is_script or b"." in suffix else ():
            is_named = source.endswith(endings, 0, offset + len(suffix))
            if is_named or (is_script and _IN_GLOB.search(source, max(0, offset - 80), offset)):
                places.append(offset)
    if is_script:
        stems = tuple(name.encode().partition(b".")[0] for name in loss.names)
        places += [
            m.start()
            for m in _OPEN_GLOB.finditer(source)
            if source.endswith(stems, 0, m.start() - source.endswith(b".", 0, m.start()))
        ]
    found = {word.start: word for word in (word_at(source, offset) for offset in places)}
    return [
        word
        for _, word in sorted(found.items())
        if any(loss.bases(tail) or _is_rooted(tail, loss) for tail in _tails(word.text))
    ]


def _is_rooted(text: str, loss: Loss) -> bool:
    """Whether a URL or an absolute path ends in the whole path of a deleted file."""
    return text.startswith("/") and any(
        text.endswith("/" + path) for path in loss.deleted if "/" in path
    )


def _is_stale(word: Mention, path: str, source: bytes, loss: Loss) -> bool:
    """Whether a word that no parser resolved has to mean something deleted."""
    for text, tail in zip(alternatives(word.text), _tails(word.text), strict=True):
        if "." not in tail and "/" not in tail.rstrip("*"):
            continue  # A bare word is more likely prose than a folder.
        places = [resolve(base, text) for base in (posixpath.dirname(path), "")]
        known = next((p for p in places if p and loss.before.has(p)), None)
        if loss.takes(known) or _is_rooted(tail, loss):
            return True
        if known is None and (bases := loss.bases(tail)):
            if not loss.after.has(f"**/{tail}"):
                return True
            # Another file has the same name, so the line must also name the folder, as `cd` does.
            line = b"".join(line_at(source, word.start)).decode(errors="replace")
            if {posixpath.normpath(w) for w in re.findall(r"[\w./-]+", line)}.intersection(bases):
                return True
    return False


def _is_called(paths: Sequence[str], read: Callable[[str], bytes], task: str) -> bool:
    """Whether a CI file or a script runs a task by name, or may do so through a matrix."""
    name = re.escape(task.encode())
    call = re.compile(rb"\b(?:run|poe|task)\b[^\n&;]{0,80}[\s\"']%s(?![\w./-])" % name)
    listed = re.compile(rb"(?<![\w./-])%s(?![\w./-])" % name)
    for path in paths:
        if posixpath.basename(path) in MANIFESTS or path.endswith((*_NOT_TEXT, *MOJO)):
            continue
        source = read(path)
        if task.encode() in source and _is_script(path, source):
            is_indirect = re.search(rb"\b(?:run|poe|task) +[\"']?\$", source)
            if call.search(source) or (is_indirect and listed.search(source)):
                return True
    return False


def _revise(
    path: str, source: bytes, suspects: list[Mention], loss: Loss, is_called: Callable[[str], bool]
) -> Revision:
    folder, name = posixpath.split(path)
    if is_workflow(path):
        texts = sorted({re.escape(word.text.encode()) for word in suspects})
        return revise_workflow(source, loss, re.compile(b"|".join(texts)))
    if name in MANIFESTS:
        return revise_tasks(source, folder, loss, is_called)
    if name.endswith(".py") and any(source[w.end : w.end + 1] in b"'\"" for w in suspects):
        from migrator.passes.references.scripts.python import revise_python

        return revise_python(source, folder, loss)
    return Revision()


def _describe(word: Mention) -> str:
    if is_glob(word.text):
        return f"`{word.text}`, which matches only files that this migration deletes"
    return f"`{word.text}`, which this migration deletes"


def _findings(
    path: str, source: bytes, named: list[Mention], revision: Revision, why: str
) -> Iterator[Finding]:
    def finding(word: Mention, rule: str, severity: Severity, message: str) -> Finding:
        start, end = position(source, word.start), position(source, word.end)
        return Finding(path, *start, rule, severity, message, end=end)

    for task in revision.tasks:
        message = f"Removed the task `{task.text}`, which ran only files that are deleted."
        yield finding(task, "reference-removed", "note", message)
    is_script = _is_script(path, source)
    for word in named:
        if covered(revision.edits, word.start):
            yield finding(word, "reference-removed", "note", f"Removed {_describe(word)}.")
        elif not is_script or _is_comment(source, word.start):
            message = f"This text mentions {_describe(word)}. Update it."
            yield finding(word, "stale-reference", "note", message)
        else:
            message = f"This names {_describe(word)}. {why}, so update it by hand."
            yield finding(word, "stale-reference", "warning", message)


def _why_by_hand(source: bytes, revision: Revision, is_editable: bool) -> str:
    if not is_editable:
        return "This run may not edit this file"
    try:
        source.decode()
    except UnicodeDecodeError:
        return "This file is not UTF-8"
    return "It cannot be removed safely" if revision.parsed else "This file does not parse"


def _is_comment(source: bytes, offset: int) -> bool:
    before = line_at(source, offset)[0]
    comment = re.search(rb"(?:^|\s)#", before)
    code = before[: comment.start()] if comment else b"'"
    return code.count(b"'") % 2 == 0 and code.count(b'"') % 2 == 0


def _named(
    path: str, source: bytes, suspects: list[Mention], revision: Revision, loss: Loss
) -> list[Mention]:
    """The mentions of what goes: the parser's word where it has one, and otherwise a judgement."""
    named = {m.start: m for m in revision.mentions if loss.takes(m.path)}
    # A path that led nowhere was probably resolved against the wrong folder, and settles nothing.
    settled = [
        m for m in revision.mentions if m.path and "{" not in m.path and loss.before.has(m.path)
    ]
    settled += named.values()
    for word in suspects:
        is_settled = any(m.start <= word.start < m.end for m in settled)
        if not is_settled and _is_stale(word, path, source, loss):
            named[word.start] = word
    return list(named.values())


def update_references(
    paths: Sequence[str],
    read: Callable[[str], bytes],
    deleted: Collection[str],
    created: Collection[str],
    editable: Callable[[str], bool],
    among: Collection[str] | None = None,
) -> tuple[list[Change], list[Finding]]:
    """The edits that deleting some files calls for, and findings placed in the text before them.

    `among` has the files to search, where that is not all of them.
    """
    if not deleted:
        return [], []
    listed = read(".gitmodules") if ".gitmodules" in paths else b""
    loss = Loss(paths, deleted, created, [*map(os.fsdecode, _SUBMODULE.findall(listed))])
    needles = _needles(loss)
    changes: list[Change] = []
    findings: list[Finding] = []
    for path in sorted(paths if among is None else among):
        if path in loss.deleted or path.lower().endswith(_NOT_TEXT):
            continue
        source = read(path)
        if b"\0" in source:
            if has_script_name(path) and posixpath.basename(path).lower() != "build":
                findings.append(Finding(path, 1, 1, "stale-reference", "warning", _NOT_SEARCHED))
            continue
        is_script = _is_script(path, source)
        suspects = _suspects(source, is_script, loss, needles)
        if not is_script:
            suspects = [word for word in suspects if not is_history(path, source, word.start)]
        if not suspects:
            continue
        try:
            revision = _revise(path, source, suspects, loss, lambda t: _is_called(paths, read, t))
        except RecursionError:
            revision = Revision()
        is_editable = editable(path)
        if not is_editable:
            revision = replace(revision, edits=(), tasks=())
        if revision.edits:
            changes.append(Change(path, source, apply(source, revision.edits)))
        named = _named(path, source, suspects, revision, loss)
        findings += _findings(
            path, source, named, revision, _why_by_hand(source, revision, is_editable)
        )
    return changes, sorted(findings)
