"""Find where a manifest's tasks call the compiler, and with which `-I` and `-D` flags."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from tree_sitter import Node

from migrator.passes.references.paths.files import MOJO
from migrator.passes.references.scripts.shell import SUBCOMMANDS, parse_script, walk
from migrator.passes.references.scripts.tasks import task_scripts

_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)(?::?-([^{}]*))?\}")
_UNKNOWN = re.compile(r"\$\{[^}]*\}|\$\w+|\{\}")
_SUBSTITUTION = re.compile(r"\$\(|`")


@dataclass(frozen=True)
class Invocation:
    """One call of the compiler. A `$` remains wherever a value is not known."""

    task: str
    folder: str
    """The absolute path of its working directory."""
    includes: tuple[str, ...]
    defines: tuple[str, ...]
    programs: tuple[str, ...]
    """Absolute paths or globs of what it runs or builds."""
    takes_any: bool
    """Whether its program is given when it is run, as in `mojo run -I src $FILE`."""


def invocations(manifest: bytes, folder: str, variables: Mapping[str, str]) -> Iterator[Invocation]:
    """Yield the calls in a manifest that lies in the absolute path `folder`."""
    for task in task_scripts(manifest):
        known = {**variables, "PIXI_PROJECT_ROOT": folder, "MAGIC_PROJECT_ROOT": folder}
        for name, value in task.variables.items():
            known[name] = _expanded(value, known)
        start = _entered(folder, _expanded(task.cwd, known))
        for cwd, words in _commands(task.script, start, known):
            if invocation := _invocation(task.name, cwd, words):
                yield invocation


def split_flags(words: Sequence[str]) -> tuple[list[str], list[str], list[str]]:
    """Sort the compiler's arguments into the values of `-I`, those of `-D`, and the rest.

    A value is the next word or the rest of this one. So `-I=src` names the folder `=src`, as it
    does for the compiler.
    """
    values: dict[str, list[str]] = {"-I": [], "-D": []}
    rest = []
    remaining = iter(words)
    for word in remaining:
        if word[:2] in values:
            if value := word[2:] or next(remaining, ""):
                values[word[:2]].append(value)
        elif word == "-Xlinker":
            rest += [word, next(remaining, "")]
        else:
            rest.append(word)
    return values["-I"], values["-D"], rest


def _invocation(task: str, folder: str, words: list[str]) -> Invocation | None:
    """Read a command that may hand `mojo` to a launcher, such as `pixi run` or `xargs`."""
    starts = [at for at, word in enumerate(words) if posixpath.basename(word) == "mojo"]
    if not starts or words[0] in ("echo", "printf"):
        return None
    action, arguments = "run", words[starts[0] + 1 :]
    if arguments and arguments[0] in SUBCOMMANDS:
        action, arguments = arguments[0], arguments[1:]
    programs = [word for word in split_flags(arguments)[2] if word.endswith(MOJO)]
    if action in ("run", "debug") and programs:
        # What follows the program are its own arguments.
        programs, arguments = programs[:1], arguments[: arguments.index(programs[0])]
    includes, defines, rest = split_flags(arguments)
    runs = action in ("run", "debug", "build", "test")
    if not runs:
        programs = []
    elif action == "test":
        programs = [word for word in rest if not word.startswith(("-", "$"))]
    takes_any = runs and not programs and bool(includes or defines)
    globs = tuple(_entered(folder, _UNKNOWN.sub("*", program)) for program in programs)
    return Invocation(task, folder, tuple(includes), tuple(defines), globs, takes_any)


def _commands(
    script: str, folder: str, variables: Mapping[str, str]
) -> Iterator[tuple[str, list[str]]]:
    """Yield each command's working directory and its words, with known variables filled in."""
    root = parse_script(script.encode())
    if root is None:
        return
    known = dict(variables)
    subshells: list[tuple[int, str]] = []
    for node, _ in walk(root):
        while subshells and subshells[-1][0] <= node.start_byte:
            folder = subshells.pop()[1]
        known["PWD"] = folder
        if node.type in ("subshell", "command_substitution"):
            subshells.append((node.end_byte, folder))
        elif node.type == "variable_assignment":
            name, _, value = " ".join(_words(node, known)).partition("=")
            known[name] = value
        elif node.type == "command":
            parts = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
            words = [word for part in parts for word in _words(part, known)]
            match words:
                case ["cd" | "pushd", target] if target != "-":
                    folder = _entered(folder, target)
                case ["cd" | "pushd" | "popd", *_]:
                    folder = "/$OLDPWD"
                case ["bash" | "sh", option, inner, *_] if re.fullmatch(r"-\w*c", option):
                    yield from _commands(inner, folder, known)
                case _:
                    yield folder, words


def _words(node: Node, variables: Mapping[str, str]) -> list[str]:
    """Give the words that the shell makes of one argument."""
    written = re.sub(r"\$\(pwd\)|`pwd`", "${PWD}", (node.text or b"").decode(errors="replace"))
    if node.type == "raw_string":
        return [written[1:-1]]
    if written.startswith("~/"):
        written = "$HOME" + written[1:]
    if _SUBSTITUTION.search(written) and not written.startswith('"'):
        return [written.replace("`", "$")]
    try:
        value = _expanded(" ".join(shlex.split(written)), variables)
    except ValueError:
        return [written]
    if _VARIABLE.fullmatch(written) and not posixpath.isabs(value):
        return value.split()  # It may hold several flags.
    return [value]


def _expanded(text: str, variables: Mapping[str, str]) -> str:
    def value(match: re.Match[str]) -> str:
        default = match[0] if match[3] is None else match[3]
        return variables.get(match[1] or match[2], default)

    return _VARIABLE.sub(value, text)


def _entered(folder: str, path: str) -> str:
    """Join two paths, but let no `..` cancel a part that is not known."""
    joined = posixpath.join(folder, path)
    return joined if "$" in joined else posixpath.normpath(joined)
