"""The examples in docstrings and Markdown, as modules that the rules can run on."""

import re
import textwrap
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from migrator.mojo.names.modules import Module
from migrator.mojo.syntax.identifiers import spell
from migrator.mojo.syntax.nodes import vocabulary, words

_FENCED = (
    rb"^(?P<margin>[ \t]*)(?P<fence>```+|~~~+)[ \t]*(?:%s)[ \t\r]*\n(?P<code>.*?)^[ \t]*(?P=fence)"
)
_IN_MARKDOWN = [re.compile(rb"(?msi)" + _FENCED % "mojo|🔥".encode())]
_IN_MOJO = [
    re.compile(rb"(?ms)" + _FENCED % rb"mojo"),
    re.compile(
        rb"(?m)^(?P<margin>[ \t]*)(?:Examples?|Usage):\r?\n"
        rb"(?P<code>(?:(?P=margin)[ \t]+[^\s`][^\n`]*\n|\r?\n)+)(?!\s*`)"
    ),
]
_HEADER = "def _example() raises:\n"


class Example(NamedTuple):
    path: str
    start: int
    end: int
    margin: str
    module: Module
    """The example as a function's body, below imports of what it takes for granted."""


def examples_in(
    path: str, source: bytes, offered: Mapping[bytes, Module], *, is_mojo: bool
) -> Iterator[Example]:
    """Those that name something which these modules offer, and that parse."""
    present = vocabulary(source)
    if not any(b" %s " % name in present or name.startswith(b"`") for name in offered):
        return
    patterns = _IN_MOJO if is_mojo else _IN_MARKDOWN
    for found in (each for pattern in patterns for each in pattern.finditer(source)):
        names = sorted(words(found["code"]) & offered.keys())
        folders = {offered[each].folder for each in names}
        written = found["code"].decode(errors="surrogateescape").replace("\r\n", "\n").rstrip()
        if len(folders) != 1 or '"""' in written:
            continue
        code = textwrap.dedent(written)
        margin = written.rpartition("\n")[2].removesuffix(code.rpartition("\n")[2])
        head = "".join(f"from .{spell(offered[e].stem)} import {e.decode()}\n" for e in names)
        text = f"{head}{_HEADER}{textwrap.indent(code, '    ')}\n"
        name = re.sub(r"\W", "_", f"_example_{path}_{found.start()}")
        module = Module(
            f"{folders.pop()}/{name}.mojo".lstrip("/"), text.encode(errors="surrogateescape")
        )
        if not module.problem:
            start = found.start("code")
            yield Example(path, start, start + len(found["code"].rstrip()), margin, module)


def shown(example: Example, new: bytes) -> str:
    """What takes an example's place, given its module's new text."""
    body = new.decode(errors="surrogateescape").partition(_HEADER)[2]
    return textwrap.indent(re.sub(r"(?m)^    ", "", body), example.margin).rstrip()
