"""The command line: its flags, its exit statuses, and errors as one line."""

import argparse
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NoReturn

from migrator import __version__
from migrator.errors import MigrationError, described
from migrator.output.streams import printable, tell
from migrator.plan.garbage import collect_seldom
from migrator.records import ACCEPTABLE

FORMATS = ("text", "json", "sarif", "github", "markdown")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise MigrationError(f"{message} (see --help)")


def _names(value: str) -> list[str]:
    return value.split(",")


_LIST: dict[str, Any] = {"type": _names, "action": "extend"}
_SWITCH: dict[str, Any] = {"action": "store_true", "default": None}
"""A switch that is not given leaves its setting to the configuration."""


def parser() -> argparse.ArgumentParser:
    made = _Parser(
        prog="migrate-dtypes",
        description="Find the hand-written low-precision floats in Mojo code, and move them to the "
        "native dtypes. With no flags it changes no file and no result: it prints a patch on "
        "stdout, and on stderr a report that ends with what to run next.",
        epilog="A target is a struct, a function or some lines that implement such a format. Name "
        "one as NAME, PATH:NAME or PATH:LINE. Lists take commas.",
        allow_abbrev=False,
    )
    add = made.add_argument
    add("path", nargs="?", default=".", metavar="PATH", help="a project, a folder or a file")
    add("--version", action="version", version=f"%(prog)s {__version__}")
    _add_changes(made.add_argument_group("what to change").add_argument)
    _add_writing(made.add_argument_group("applying a patch").add_argument)
    _add_checking(made.add_argument_group("checking and output").add_argument)
    _add_project(made.add_argument_group("the project").add_argument)
    return made


def _add_changes(add: Callable[..., object]) -> None:
    takes = f"take the standard's results for these causes only: {', '.join(ACCEPTABLE)}"
    add("--accept", **_LIST, metavar="CAUSES", help=takes)
    native = "give these targets, or `all`, the standard's results throughout, even if slower"
    add("--native", **_LIST, metavar="NAMES", help=native)
    retypes = "give these groups of integer storage, or `all`, the native dtype"
    add("--retype", **_LIST, metavar="NAMES", help=retypes)
    add("--only", **_LIST, metavar="NAMES", help="migrate only these targets")
    add("--fix-hazards", **_SWITCH, help="also fix packed FP4 indexing, which changes behaviour")
    add("--keep-tests", **_SWITCH, help="keep tests that --native makes obsolete")
    fits = "with --native or --accept, run the affected tests and widen the bounds that fail"
    add("--fit-tests", **_SWITCH, help=fits)


def _add_writing(add: Callable[..., object]) -> None:
    add("--write", action="store_true", help="apply the patch")
    add("--verify", action="store_true", help="compile and test before and after, in a copy")
    formats = "run `mojo format` on changed files that were formatted before"
    add("--reformat", action="store_true", help=formats)
    add("--allow-dirty", action="store_true", help="overwrite files that have uncommitted changes")


def _add_checking(add: Callable[..., object]) -> None:
    checks = "print findings only; with --write, fix them and fail if anything changed"
    add("--check", action="store_true", help=checks)
    hooks = "check tracked files quietly, and fail only on errors and on what --write would fix"
    add("--hook", action="store_true", help=hooks)
    add("--strict", **_SWITCH, help="with --check, fail on wrong conversions and quantisers too")
    add("--select", **_LIST, metavar="RULES", help="report only these rule ids")
    add("--ignore", **_LIST, metavar="RULES", help="do not report these rule ids")
    add("--explain", metavar="NAME", help="all about a target, a quantiser, some storage or a rule")
    add("--plot", metavar="FILE", help="with --explain, draw the old error against the native one")
    add("--output-format", choices=FORMATS, default="text", help="all but text replace the patch")
    add("--quiet", action="store_true", help="print no report and no notes")


def _add_project(add: Callable[..., object]) -> None:
    runs_on = "such as x86-64,arm64,sm_90; if no CPU is named, the manifest's platforms count"
    add("--machines", **_LIST, metavar="LIST", help=runs_on)
    add("--mojo-version", metavar="V", help="the version to write for, in place of the project's")
    add("--mojo", metavar="PATH", help="the compiler for --verify, --fit-tests and --reformat")
    further = "further compiler arguments for --verify and --fit-tests, such as '-I vendor -D N=1'"
    add("--mojo-args", action="append", metavar="ARGS", help=further)
    leaves = "leave matching files alone; may be repeated"
    add("--exclude", action="append", metavar="GLOB", help=leaves)
    add("--tracked-only", action="store_true", help="ignore files that git does not track")
    add("--no-cache", action="store_true", help="neither read nor write the cache")


def main(argv: Sequence[str] | None = None) -> int:
    try:
        options = parser().parse_args(argv)
        if options.hook:
            options.check = options.tracked_only = options.quiet = True
        if options.plot and not options.explain:
            raise MigrationError("--plot needs --explain NAME")
        if options.explain and (options.write or options.check or options.verify):
            raise MigrationError("--explain goes without --write, --check and --verify")

        from migrator.command import execute

        return execute(options)
    except KeyboardInterrupt as interrupt:
        status, words = 130, ["interrupted", *getattr(interrupt, "__notes__", ())]
    except Exception as error:
        status, words = 2, [f"error: {_reason(error)}", *getattr(error, "__notes__", ())]
    # Out here the traceback is gone, and with it the memory that the run held.
    with suppress(OSError):
        tell(f"migrate-dtypes: {printable('; '.join(words))}\n")
    return status


def _reason(error: Exception) -> str:
    if isinstance(error, MigrationError | OSError):
        return str(error)
    if isinstance(error, MemoryError):
        return "out of memory"
    if isinstance(error, RecursionError):
        return "a chain of imports or declarations is too long to follow"
    # Short of memory or threads, libraries fail to load or start with errors of any kind.
    return (
        f"{described(error)}; unless the machine is short of memory or processes, please report "
        "this as a bug"
    )


def run() -> NoReturn:
    # No linear algebra is done, and starting its threads is half of numpy's import time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    collect_seldom()
    status = main()
    # The output is flushed and nothing is left open, so skip freeing every object one by one.
    os._exit(status)
