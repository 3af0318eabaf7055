"""The command line: its flags, its exit statuses, and errors as one line."""

import argparse
import gc
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from migrator import __version__
from migrator.errors import MigrationError, described
from migrator.output.streams import printable, tell
from migrator.records import ACCEPTABLE

FORMATS = ("text", "json", "sarif", "github", "markdown")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise MigrationError(f"{message} (see --help)")


def _names(value: str) -> list[str]:
    return value.split(",")


def parser() -> argparse.ArgumentParser:
    made = _Parser(
        prog="migrate-dtypes",
        description="Move Mojo code from hand-written low-precision floats to the native dtypes. "
        "By default it is a dry run: the patch goes to stdout and the report to stderr.",
        allow_abbrev=False,
    )
    add = made.add_argument
    add(
        "path", nargs="?", default=".", metavar="PATH", help="a project, a folder of one, or a file"
    )
    add("--write", action="store_true", help="apply the migration")
    add(
        "--check",
        action="store_true",
        help="findings only; with --write, fix and fail if anything changed",
    )
    add(
        "--native",
        type=_names,
        action="extend",
        metavar="NAMES",
        help="give these targets, or `all`, the standard numerics",
    )
    add(
        "--accept",
        type=_names,
        action="extend",
        metavar="CAUSES",
        help=f"take the standard behaviour for these causes only: {', '.join(ACCEPTABLE)}",
    )
    add(
        "--retype",
        type=_names,
        action="extend",
        metavar="NAMES",
        help="give these groups of integer storage, or `all`, the native dtype",
    )
    add(
        "--machines",
        type=_names,
        action="extend",
        metavar="LIST",
        help="what the code runs on, such as x86-64,arm64,sm_90; else the manifest's platforms",
    )
    add(
        "--strict",
        action="store_true",
        default=None,
        help="with --check, conversions that are wrong on finite values fail too",
    )
    add(
        "--hook",
        action="store_true",
        help="a quiet --check of tracked files; only errors and what --write clears fail it",
    )
    for flag, does in (("--select", "report only"), ("--ignore", "do not report")):
        add(flag, type=_names, action="extend", metavar="RULES", help=f"{does} these rule ids")
    add("--only", type=_names, action="extend", metavar="NAMES", help="migrate only these targets")
    add(
        "--exclude",
        action="append",
        metavar="GLOB",
        help="leave matching files alone; may be repeated",
    )
    add(
        "--keep-tests",
        action="store_true",
        default=None,
        help="keep tests that --native makes obsolete",
    )
    add(
        "--fit-tests",
        action="store_true",
        default=None,
        help="with --native or --accept, run the affected tests and widen the bounds that fail",
    )
    add(
        "--fix-hazards",
        action="store_true",
        default=None,
        help="also fix packed FP4 indexing, which changes behaviour",
    )
    add("--verify", action="store_true", help="compile and test before and after, in a copy")
    add(
        "--reformat",
        action="store_true",
        help="run `mojo format` on changed files that were formatted before",
    )
    add("--explain", metavar="NAME", help="a target's verdicts in full, or a rule's explanation")
    add("--plot", metavar="FILE", help="with --explain, draw old against native error")
    add(
        "--output-format",
        choices=FORMATS,
        default="text",
        help="anything but text replaces the patch",
    )
    add("--mojo", metavar="PATH", help="the compiler for --verify, --fit-tests and --reformat")
    add(
        "--mojo-args",
        action="append",
        metavar="ARGS",
        help="further compiler arguments for --verify and --fit-tests, such as '-I vendor -D N=1'",
    )
    add("--mojo-version", metavar="V", help="the version to write for, in place of the project's")
    add("--allow-dirty", action="store_true", help="overwrite files that have uncommitted changes")
    add("--tracked-only", action="store_true", help="ignore files that git does not track")
    add("--no-cache", action="store_true", help="neither read nor write the cache")
    add("--quiet", action="store_true", help="no report and no notes")
    add("--version", action="version", version=f"%(prog)s {__version__}")
    return made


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
    # What does not die young lives until the end, so collecting it again only costs time.
    gc.set_threshold(50_000, 10_000)
    status = main()
    # The output is flushed and nothing is left open, so skip freeing every object one by one.
    os._exit(status)
