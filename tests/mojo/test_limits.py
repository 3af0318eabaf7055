"""Below the stated limits cost is linear, and past them a refusal names the file and the limit."""

import sys

import pytest

import migrator
from migrator.mojo.syntax import limits
from migrator.mojo.syntax.limits import MAX_FILE_BYTES
from migrator.mojo.syntax.nodes import MAX_DEPTH
from tests.mojo.sample import HALF
from tests.support import BFLOAT16, statuses, write

COUNTED = tuple(f"migrator.{each}" for each in ("mojo", "editing", "passes", "plan"))
IMPORT = "from half import Half\n"
USE = "def f(x: Float32) -> Float32:\n    return Half.pack(x).unpack()\n"


def lines(template, count):
    return "".join(template.format(i=i, j=i + 1) + "\n" for i in range(count))


def in_main(body):
    return {"main.mojo": f"{IMPORT}def main():\n    var h0 = Half.pack(1.5)\n{body}"}


def chain(n, imported, more=""):
    files = {f"m{i}.mojo": f"from m{i + 1} import {imported}\n{more}" for i in range(n)}
    return files | {f"m{n}.mojo": IMPORT, "main.mojo": "from m0 import Half\n" + USE}


def wildcards(n, others):
    starred = ("".join(f"from m{j} import *\n" for j in others(i)) for i in range(n))
    return {f"m{i}.mojo": stars + IMPORT + USE for i, stars in enumerate(starred)}


SHAPES = {
    "files": lambda n: {f"m{i}.mojo": IMPORT + USE for i in range(n)},
    "statements": lambda n: in_main(lines("    print(Half.pack({i}).unpack())", n)),
    "variables": lambda n: in_main(lines("    var h{j} = h{i}", n)),
    "raw writes": lambda n: in_main(lines("    h0.raw = {i}\n    print(h0.raw)", n)),
    "elements": lambda n: in_main(f"    var t: List[Half] = [\n{lines('Half({i}),', n)}]\n"),
    "branches": lambda n: in_main("    if a: pass\n" + lines("    elif b: print(h0.raw)", n)),
    "re-exports": lambda n: chain(n, "Half"),
    "wildcard chain": lambda n: chain(n, "*"),
    "wildcard cycles": lambda n: chain(n, "*", "from m0 import *\n"),
    "wildcard package": lambda n: (
        {f"lib/m{i}.mojo": "from lib import *\n" + IMPORT + USE for i in range(n)}
        | {"lib/__init__.mojo": lines("from .m{i} import *", n)}
    ),
}


def plan_of(root, files):
    return migrator.plan_migration(write(root, {"half.mojo": HALF} | files), accept=BFLOAT16)


def work(root, files):
    """How many lines of Python a plan runs, outside the prover and the libraries."""
    count = 0

    def trace(frame, event, _):
        nonlocal count
        count += 1
        stage = frame.f_globals.get("__name__", "")
        return trace if stage.startswith(COUNTED) else None

    plan_of(root, files)  # Imports and caches fill on the first run.
    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        plan = migrator.plan_migration(root, accept=BFLOAT16)
    finally:
        sys.settrace(previous)
    assert statuses(plan) == {"Half": "migrated"}
    return count


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.long
def test_each_further_part_costs_the_same(shape, tmp_path):
    a, b, c = (work(tmp_path / str(n), SHAPES[shape](n)) for n in (10, 50, 90))
    assert 0 < c - b < 1.02 * (b - a)


@pytest.mark.parametrize("others", [range, lambda i: range(24)], ids=["layers", "mesh"])
def test_wildcards_cost_by_their_number(others, tmp_path):
    def cost_of_each(n):
        files = wildcards(n, lambda i: [j for j in others(i) if j < n])
        return work(tmp_path / str(n), files) / "".join(files.values()).count("*")

    assert cost_of_each(24) < cost_of_each(12)


def nested_blocks(n):
    opened = "".join("    " * level + "if True:\n" for level in range(1, n))
    return in_main(opened + ("    " * n + "print(h0.unpack())\n") * 2)


def of_size(n):
    main = IMPORT + USE
    return {"main.mojo": main + "#" * (n - len(main) - 1) + "\n"}


def aliases(n, first):
    declared = f"{IMPORT}comptime A0 = {first}\n" + lines("comptime A{j} = A{i}", n)
    return {"main.mojo": f"{declared}def f(h: Half, code: UInt8) -> A{n}:\n    return h.unpack()\n"}


@pytest.mark.parametrize(
    "make",
    [
        lambda: nested_blocks(limits.MAX_BLOCKS),
        lambda: of_size(MAX_FILE_BYTES),
        lambda: in_main("    print(" + " + ".join(["h0.unpack()"] * (MAX_DEPTH - 10)) + ")\n"),
        lambda: chain(1100, "Half"),
        lambda: chain(1100, "*"),
        lambda: aliases(1100, "Float32"),
        lambda: aliases(1100, "A1100"),
    ],
    ids=["blocks", "bytes", "terms", "re-exports", "wildcards", "aliases", "circle"],
)
def test_within_the_limits(make, tmp_path):
    assert statuses(plan_of(tmp_path, make())) == {"Half": "migrated"}


@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (lambda: nested_blocks(limits.MAX_BLOCKS + 1), "250 deep"),
        (lambda: of_size(MAX_FILE_BYTES + 1), "8 MiB"),
        (
            lambda: in_main("    _ = [" + "1," * (limits.MAX_TOKENS // 2) + "]\n"),
            "1,000,000 tokens",
        ),
        (lambda: in_main("    print(" + " + ".join(["h0.unpack()"] * 2000) + ")\n"), "120 deep"),
        (lambda: in_main("    _ = " + "(" * 150 + "h0" + ")" * 150 + "\n"), "120 deep"),
    ],
    ids=["blocks", "bytes", "tokens", "terms", "parentheses"],
)
def test_past_a_limit(make, limit, tmp_path):
    plan = plan_of(tmp_path, make())
    assert all(change.path == "half.mojo" for change in plan.changes)
    assert plan.targets[0].reason.startswith("main.mojo:") and limit in plan.targets[0].reason


def test_a_comment_or_a_string_is_one_token():
    prose = b"word " * (limits.MAX_TOKENS + 1)
    assert limits.too_large(prose)
    assert not any(limits.too_large(each % prose) for each in (b"# %s", b'"%s"', b'"""\n%s"""'))


def test_a_type_that_doubles_with_each_line_is_given_up(tmp_path):
    body = "    var t0 = (h0, h0)\n" + lines("    var t{j} = (t{i}, t{i})", 60)
    [target] = plan_of(tmp_path, in_main(body)).targets
    assert target.status == "blocked" and target.reason.startswith("main.mojo:")
