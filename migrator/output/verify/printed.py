"""Read what a program printed, less the parts that differ between two runs of the same code."""

import re
from pathlib import Path

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_SUITE_PATH = re.compile(r"(?m)(Running \d+ tests for) .*")
_SUITE_TIME = re.compile(r"(?m)^( *(?:PASS|FAIL|SKIP|Summary)) \[ [\d.e+-]+ \]")
_SOURCE_PLACE = re.compile(r"(?<![\w./-])(?:[\w./-]*/)?([\w.-]+\.(?:mojo|🔥))(?::\d+:\d+)?(?!\w)")
_FAILED_TEST = re.compile(r"(?m)^ *FAIL (\S+)")
_COMPILERS_WORDS = re.compile(
    r"(?m)^(?:.*\b(?:warning|note|error): |Included from |Imported from |.*[Cc]rashpad).*\n"
    r"(?:.*\n[ \t~]*\^[ ~]*\n(?:[ \t].*\n)?)?"
)
"""A diagnostic, with the line of code that it shows, the marks under that, and any suggestion."""


def without_compilers_words(stderr: str) -> str:
    return _COMPILERS_WORDS.sub("", stderr)


def without_times(output: str) -> str:
    """Take out the times in a report of `TestSuite`, and the colours that Mojo 0.25.7 gives it."""
    return _SUITE_TIME.sub(r"\1", _COLOUR.sub("", output))


def comparable_lines(output: str, root: Path) -> list[str]:
    """Give the lines without `TestSuite`'s times, and with each Mojo file reduced to its name.

    A file's folder is that of whichever copy the compile cache saw first, which may be the project
    at `root` itself. A place in the file goes too, because edits move its lines.
    """
    lines = []
    for line in output.replace(f"{root}/", "").splitlines():
        steady = _SUITE_PATH.sub(r"\1", without_times(line))
        # A program's own colours count, so only a line of the report is taken without them.
        kept = line if steady == _COLOUR.sub("", line) else steady
        lines.append(_SOURCE_PLACE.sub(r"\1", kept))
    return lines


def failed_tests(output: str) -> set[str]:
    """Give the names of the tests that `TestSuite` reports as failing."""
    return set(_FAILED_TEST.findall(without_times(output)))
