"""The cache saves work, and never changes an answer."""

import json
import os
import pickle
import pty
import time

import pytest

from migrator.output import streams
from migrator.plan import planner
from migrator.plan.planner import make_plan
from migrator.plan.recall import recalled_plan
from migrator.project import cache
from migrator.project.tree import Project
from migrator.prover import memo, tabulate
from migrator.targets import find
from migrator.targets.blocks import quantisers
from tests import support

WIDEN = """
from std.memory import bitcast
IMPORT

def widen(code: UInt16) -> Float32:
    return bitcast[DType.float32](UInt32(code) << SHIFT)
"""
BY_CALLER = """
from std.memory import bitcast

def widen[shift: Int](code: UInt16) -> Float32:
    return bitcast[DType.float32](UInt32(code) << UInt32(shift))
"""
CALLER = "from codec import widen\n\ndef use() -> Float32:\n    return widen[16](1)\n"
FILLER = {"filler.mojo": "# In a small project, every file is parsed.\n" * 5000}
SETTINGS = "pkg/settings.mojo"


def importing(statement, name="SHIFT", init="from .settings import SHIFT\n"):
    codec = WIDEN.replace("SHIFT", name).replace("IMPORT", statement)
    files = {"codec.mojo": codec, "pkg/__init__.mojo": init, SETTINGS: "comptime SHIFT = 3\n"}
    return files, {SETTINGS: "comptime SHIFT = 16\n"}


EDITS = {
    "itself": (
        {"codec.mojo": WIDEN.replace("IMPORT", "comptime SHIFT = 3")},
        {"codec.mojo": WIDEN.replace("IMPORT", "comptime SHIFT = 16")},
    ),
    "import": importing("from pkg.settings import SHIFT"),
    "re-export": importing("from pkg import SHIFT"),
    "wildcard": importing("from pkg import *", init="from .settings import *\n"),
    "submodule": importing("from pkg import settings", "settings.SHIFT", ""),
    "dotted": importing("import pkg.settings", "pkg.settings.SHIFT", ""),
    "new caller": ({"codec.mojo": BY_CALLER, "user.mojo": ""}, {"user.mojo": CALLER}),
    "other caller": (
        {"codec.mojo": BY_CALLER, "user.mojo": CALLER.replace("16", "3")},
        {"user.mojo": CALLER},
    ),
    "new file": ({"codec.mojo": BY_CALLER}, {"user.mojo": CALLER}),
    "new import": (
        {"codec.mojo": WIDEN.replace("IMPORT", "from settings import SHIFT")},
        {"settings.mojo": "comptime SHIFT = 16\n"},
    ),
}


@pytest.fixture
def home(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder))
    return folder


def planned(root):
    return make_plan(Project(root, {}), cache=cache.Cache())


def recalled(root, **settings):
    return recalled_plan(Project(root, settings), cache.Cache())


def stored(home):
    return sorted(each for each in home.rglob("*") if each.is_file())


@pytest.mark.parametrize("planned", [planned, recalled])
@pytest.mark.parametrize("edit", EDITS)
def test_a_change_anywhere_that_matters_is_seen(edit, planned, home, tmp_path):
    first, then = EDITS[edit]
    support.write(tmp_path, first | FILLER)
    make_plan(Project(tmp_path, {}), cache=cache.Cache())
    assert planned(tmp_path).targets == planned(tmp_path).targets == ()
    support.write(tmp_path, then)
    assert [each.name for each in planned(tmp_path).targets] == ["widen"]


@pytest.mark.parametrize("edited", ["other.mojo", "new.mojo"])
def test_a_fruitless_search_is_not_repeated(edited, home, tmp_path, monkeypatch):
    support.write(tmp_path, EDITS["import"][0] | {"other.mojo": ""})
    planned(tmp_path)
    support.write(tmp_path, {edited: "# Edited.\n"})
    monkeypatch.setattr(find, "function_codecs", lambda *_: pytest.fail("searched again"))
    assert planned(tmp_path).targets == ()


SEARCHED = {
    "settings.mojo": "comptime SHIFT = 3\ncomptime OTHER = 1\n",
    "codec.mojo": WIDEN.replace("IMPORT", "from settings import SHIFT, OTHER")
    + "\ndef other(code: UInt16) -> Float32:\n    return Float32(code >> OTHER)\n"
    + "\ndef user(code: UInt16) -> Float32:\n    return other(code)\n",
}


@pytest.mark.parametrize(
    ("path", "old", "new", "again"),
    [
        ("settings.mojo", "SHIFT = 3", "SHIFT = 4", ["widen"]),
        ("settings.mojo", "OTHER = 1", "OTHER = 2", ["other", "user"]),
        ("codec.mojo", "return other(code)", "return 2 * other(code)", ["user"]),
        ("codec.mojo", "from std", "# A remark.\n\nfrom std", []),
        ("codec.mojo", "import bitcast", "import bitcast, memcpy", []),
    ],
)
def test_an_edit_costs_what_depends_on_it(path, old, new, again, home, tmp_path, monkeypatch):
    support.write(tmp_path, SEARCHED)
    planned(tmp_path)
    support.write(tmp_path, {path: SEARCHED[path].replace(old, new)})
    searched = []
    monkeypatch.setattr(find, "function_codecs", lambda *given: searched.append(given[2].name))
    planned(tmp_path)
    assert searched == again


MAKER = "def made() -> {0}:\n    return {0}(1)\n"
SUMS = """from maker import made

def plain(a: Float8_e4m3fn):
    print(Float32(a))

def doubled():
    print(made() + made())
"""
GENERIC = "def twice[dtype: DType](a: Scalar[dtype]):\n    print({})\n"
USES_GENERIC = "from maker import twice\n\ndef use(a: Float8_e4m3fn):\n    twice(a)\n"
BLOCK = """from maker import bigger

def quantise(block: List[Float32], mut out: List[Float8_e4m3fn]):
    var peak = Float32(0)
    for x in block:
        peak = bigger(peak, abs(x))
    for x in block:
        out.append((x / (peak / 448)).cast[DType.float8_e4m3fn]())
"""
BIGGER = "def bigger(a: Float32, b: Float32) -> Float32:\n    return {}\n"
ELSEWHERE = {
    "a new carrier": (SUMS, MAKER.format("Float32"), MAKER.format("Float8_e4m3fn")),
    "a constant": (
        "from maker import BIG\n\ndef top() -> Float8_e4m3fn:\n    return Float8_e4m3fn(BIG)\n",
        "comptime BIG = 400.0\n",
        "comptime BIG = 500.0\n",
    ),
    "a generic callee": (USES_GENERIC, GENERIC.format("a"), GENERIC.format("a + a")),
    "a maximum": (BLOCK, BIGGER.format("a + b"), BIGGER.format("max(a, b)")),
}


@pytest.mark.parametrize("edit", ELSEWHERE)
def test_hazards_and_quantisers_follow_an_edit_elsewhere(edit, home, tmp_path):
    user, first, then = ELSEWHERE[edit]
    support.write(tmp_path, FILLER | {"user.mojo": user, "maker.mojo": first})
    before = planned(tmp_path)
    support.write(tmp_path, {"maker.mojo": then})
    assert before != planned(tmp_path) == make_plan(Project(tmp_path, {}))
    support.write(tmp_path, {"maker.mojo": first})
    assert planned(tmp_path) == before


HELPERS = """# migrate-dtypes: v1 target=Odd dtype=float8_e4m3fn encode=odd_pack decode=odd_unpack

def odd_pack(x: Float32) -> Scalar[DType.float8_e4m3fn]:
    return (x / 2).cast[DType.float8_e4m3fn]()

def odd_unpack(value: Scalar[DType.float8_e4m3fn]) -> Float32:
    return value.cast[DType.float32]() * 2
"""
BOX = """from dtype_helpers import odd_pack

struct Box:
    var code: Float8_e4m3fn

def fill(mut box: Box, x: Float32):
    box.code = {}

def read(box: Box) -> Float32:
    return box.code.cast[DType.float32]()
"""


def test_a_field_that_another_function_now_fills(home, tmp_path):
    files = {"dtype_helpers.mojo": HELPERS, "box.mojo": BOX.format("Float8_e4m3fn(x)")}
    assert support.found(planned(support.write(tmp_path, files)), "nonstandard-read") == []
    support.write(tmp_path, {"box.mojo": BOX.format("odd_pack(x)")})
    assert support.found(planned(tmp_path), "nonstandard-read") == [("box.mojo", 10)]


def test_a_name_that_a_package_gives_its_modules(home, tmp_path):
    files = {
        "pkg/codec.mojo": WIDEN.replace("IMPORT", ""),
        "pkg/__init__.mojo": "comptime SHIFT = 3\n",
    }
    assert planned(support.write(tmp_path, files)).targets == ()
    assert planned(support.write(tmp_path, {"pkg/__init__.mojo": "comptime SHIFT = 16\n"})).targets


PLAIN = "def count(items: List[Int]) -> Int:\n    return len(items)\n"
WORKFLOW = "jobs:\n  test:\n    steps:\n      - run: mojo run %s.mojo\n"
PROJECT = FILLER | {
    "codec.mojo": WIDEN.replace("IMPORT", "comptime SHIFT = 16"),
    "plain.mojo": PLAIN,
    "aliased.mojo": "from plain import Code\n\ndef wide(a: Code, b: Code):\n    print(a + b)\n",
    ".github/workflows/ci.yml": WORKFLOW % "plain",
}
TELLING = {
    "conversion": {"plain.mojo": WIDEN.replace("IMPORT", "comptime SHIFT = 16")},
    "hazard": {"plain.mojo": "def add(a: Float8_e4m3fn):\n    print(a + a)\n"},
    "alias": {"plain.mojo": PLAIN + "comptime Code = Float8_e4m3fn\n"},
    "suppression": {"plain.mojo": PLAIN + "# migrate-dtypes: ignore[no-such-rule]\n"},
    "marker": {"plain.mojo": PLAIN + "# migrate-dtypes: v9 target=Old\n"},
    "kernel": {
        "plain.mojo": "from std.gpu import thread_idx\nfrom codec import widen\n\n"
        "def kernel():\n    _ = widen(UInt16(thread_idx.x))\n"
    },
    "workflow": {".github/workflows/ci.yml": WORKFLOW % "gone"},
    "settings": {"migrate-dtypes.toml": 'exclude = ["codec.mojo"]\n'},
    "version": {".mojo-version": "0.26.1\n"},
}


@pytest.mark.parametrize("edit", TELLING)
def test_a_plan_is_not_recalled_after_an_edit_that_changes_it(edit, home, tmp_path):
    support.write(tmp_path, PROJECT | {"migrate-dtypes.toml": "", ".mojo-version": "1.2.0\n"})
    before = recalled(tmp_path, accept=["nan", "subnormals"])
    support.write(tmp_path, TELLING[edit])
    fresh = make_plan(Project(tmp_path, {"accept": ["nan", "subnormals"]}))
    assert before != fresh == recalled(tmp_path, accept=["nan", "subnormals"])


def test_a_plan_is_recalled_after_an_ordinary_edit(home, tmp_path, monkeypatch):
    support.write(tmp_path, PROJECT)
    before = recalled(tmp_path)
    more = "\ncomptime LIMIT = 7\n\ndef greet(name: String):\n    print(name, LIMIT)\n"
    support.write(tmp_path, {"plain.mojo": PLAIN + more})
    with monkeypatch.context() as patch:
        patch.setattr(planner, "make_plan", lambda *_, **__: pytest.fail("planned again"))
        after = recalled(tmp_path)
    assert after.targets and after == before == make_plan(Project(tmp_path, {}))
    assert [each.name for each in after._evidence().candidates] == ["widen"]


def test_a_stored_plan_cannot_run_code(home, tmp_path):
    class Intruder:
        def __reduce__(self):
            return os.mkdir, (str(home / "ran"),)

    support.write(tmp_path, PROJECT)
    cache.Cache().put(Project(tmp_path, {}).fingerprint, pickle.dumps(Intruder()))
    assert recalled(tmp_path).targets and not (home / "ran").exists()


def test_a_proof_is_not_repeated(home, tmp_path, monkeypatch):
    monkeypatch.setattr(memo, "_WORTH", -1)
    tabulate.survey.cache_clear()
    root = support.fixture("demo", tmp_path)
    cold = planned(root)
    tabulate.survey.cache_clear()
    monkeypatch.setattr(tabulate, "_round", lambda *_: pytest.fail("proven again"))
    assert planned(root).targets == cold.targets


@pytest.mark.long
def test_cold_warm_and_damaged_agree(home, tmp_path):
    root = support.fixture("demo", tmp_path)

    def said(*flags, folder=home):
        env = {"XDG_CACHE_HOME": str(folder)}
        return json.loads(support.command(root, "--output-format", "json", *flags, env=env).stdout)

    fresh = said("--no-cache")
    assert fresh["targets"] and not stored(home)
    assert said() == said() == fresh
    first, *others = stored(home)
    for number, each in enumerate(others):
        whole = each.read_bytes()
        each.write_bytes(
            [whole[:-9], whole[:20] + b"x" + whole[21:], first.read_bytes()][number % 3]
        )
    assert others and said() == fresh
    assert said(folder=first) == fresh  # A file, so nothing can be written below it.


def test_a_write_proves_afresh(home, tmp_path):
    root = support.fixture("demo", tmp_path)
    done = support.command(root, "--write", env={"XDG_CACHE_HOME": str(home)})
    assert (done.returncode, stored(home)) == (0, [])


def test_the_oldest_entries_go(home, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 20_000)
    kept = cache.Cache()
    for number in range(20):
        kept.put(bytes([number]), b"value")
        os.utime(kept._path(bytes([number])), (number, number))
    kept.get(b"\0")
    kept.trim()
    assert [each for each in range(20) if kept.get(bytes([each]))] == [0, 17, 18, 19]


@pytest.mark.parametrize(("quiet", "is_shown"), [(False, True), (True, False)])
def test_long_work_shows_on_a_terminal(quiet, is_shown, monkeypatch):
    ours, theirs = pty.openpty()
    monkeypatch.setattr(streams, "_PATIENCE", 0)
    monkeypatch.setenv("TERM", "xterm")
    with open(theirs, "w") as terminal, monkeypatch.context() as patch:
        patch.setattr("sys.stderr", terminal)
        with streams.busy("Proving", quiet=quiet):
            time.sleep(0.3)
        print("done", file=terminal, flush=True)
        said = b""
        while b"done" not in said:
            said += os.read(ours, 4096)
    os.close(ours)
    assert (b"Proving" in said) == is_shown


UNFOLLOWED = BLOCK.replace("(peak / 448)", "looked_up(peak)").replace(
    "bigger\n", "bigger, looked_up\n"
)
MAXIMUM = BIGGER.format("max(a, b)") + "\ndef looked_up(a: Float32) -> Float32:\n    return {}\n"


@pytest.mark.parametrize(
    ("edit", "is_searched"),
    [
        ({"other.mojo": "def other():\n    pass\n"}, False),
        ({"user.mojo": "\n\n" + UNFOLLOWED}, True),
        ({"maker.mojo": MAXIMUM.format("a / 448")}, True),
    ],
)
def test_a_quantiser_that_cannot_be_judged_is_recalled(
    edit, is_searched, home, tmp_path, monkeypatch
):
    files = {"user.mojo": UNFOLLOWED, "maker.mojo": MAXIMUM.format("external(a)"), "other.mojo": ""}
    assert len(planned(support.write(tmp_path, FILLER | files)).quantisers) == 1
    cold = make_plan(Project(support.write(tmp_path, edit), {}))
    searched, run = [], quantisers._Search.run
    monkeypatch.setattr(quantisers._Search, "run", lambda own: searched.append(run(own)))
    assert (planned(tmp_path), bool(searched)) == (cold, is_searched)
