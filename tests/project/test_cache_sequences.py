"""After any sequence of edits and changed flags, a cached run gives the answer of a fresh one."""

import random

import pytest

from migrator.plan.planner import make_plan
from migrator.plan.recall import recalled_plan
from migrator.project.cache import Cache
from migrator.project.tree import Project
from tests import support

FP4 = """from kinds import Code

def decode(c: Code) -> Float32:
    var e = Int(c) % 8 // 2
    var m = Float32(Int(c) % 2)
    var v = m * 0.5
    if e > 0:
        v = 1 + m * 0.5
        for _ in range(e - 1):
            v = v * 2
    return -v if c >= 8 else v

def pages(n: Int) -> Float32:
    return Float32(n >> 12)
"""
BITCAST = "from std.memory import bitcast\n"
NARROW = (
    BITCAST
    + "from kinds import SHIFT\n\ndef narrow(x: Float32) -> UInt16:\n    return UInt16(bitcast[DType.uint32](x) >> SHIFT)\n"
)
STORE = """from vendor.half import narrow

def store(xs: List[Float32], mut low: List[UInt32]):
    for i in range(len(xs)):
        low[i] = UInt32(narrow(xs[i])) << 16
"""
WIDEN = (
    BITCAST
    + "\ndef widen[shift: Int](code: UInt16) -> Float32:\n    return bitcast[DType.float32](UInt32(code) << UInt32(shift))\n"
)
PRIVATE = (
    BITCAST
    + "\ndef _top(code: UInt16) -> Float32:\n    return bitcast[DType.float32](UInt32(code) << 16)\n"
)
READER = "struct Reader:\n    var at: Int\n\n    def byte({}self) -> UInt8:\n        return UInt8(self.at)\n"
BYTES = (
    BITCAST
    + """from reader import Reader

def real(mut source: Reader, mut out: List[Float32]):
    out.append(bitcast[DType.float32](UInt32(source.byte()) << 24 | UInt32(source.byte()) << 16))
"""
)

# Each file goes from one of its versions to another. None deletes it.
VERSIONS = {
    "kinds.mojo": [
        "comptime SHIFT = 3\n",
        "comptime SHIFT = 16\n",
        "comptime SHIFT = 16\ncomptime Code = UInt8\n",
        "comptime SHIFT = 16\ncomptime Code = String\n",
        "from more import *\n",
        "def broken(:\n",
        None,
    ],
    "more.mojo": ["comptime SHIFT = 16\ncomptime Code = UInt8\n", "comptime SHIFT = 2\n", None],
    "four.mojo": [FP4, FP4 + "# A remark.\n", None],
    "vendor/half.mojo": [NARROW, NARROW.replace(">> SHIFT", ">> 16"), None],
    "vendor/__init__.mojo": ["", None],
    "app/main.mojo": [STORE, STORE.replace("<< 16", "<< 3"), ""],
    "wide.mojo": [WIDEN, PRIVATE, None],
    "user.mojo": [
        "from wide import widen\n\ndef use() -> Float32:\n    return widen[16](1)\n",
        "from wide import widen\n\ndef use() -> Float32:\n    return widen[3](1)\n",
        "from wide import _top\n\ndef real(code: UInt16) -> Float32:\n    return _top(code)\n",
        "def add(a: Float8_e4m3fn):\n    print(a + a)\n",
        "from std.gpu import thread_idx\nfrom wide import _top\n\ndef kernel():\n    _ = _top(UInt16(thread_idx.x))\n",
        "",
        None,
    ],
    "reader.mojo": [READER.format(""), READER.format("mut "), None],
    "bytes.mojo": [BYTES, None],
    "filler.mojo": ["# In a small project, every file is parsed.\n" * 5000] * 3 + [None],
}
SETTINGS = [
    {},
    {"strict": True},
    {"exclude": ["vendor/"]},
    {"exclude": ["wide.mojo"]},
    {"accept": ["nan-bits", "flush"]},
    {"native": ["all"]},
    {"mojo-version": "0.26.2"},
    {"machines": ["arm64"]},
]  # fmt: skip


def put(root, path, content):
    if content is None:
        (root / path).unlink(missing_ok=True)
    else:
        support.write(root, {path: content})


def assert_same_as_fresh(path, settings, plan_with):
    assert plan_with(Project(path, settings), Cache()) == make_plan(Project(path, settings))


def dry_run(project, cache):
    return make_plan(project, cache=cache)


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return support.write(tmp_path / "project", {"app/main.mojo": ""})


@pytest.mark.parametrize("seed", range(4))
def test_a_seeded_sequence(seed, root):
    chance = random.Random(seed)
    for path, versions in VERSIONS.items():
        put(root, path, chance.choice(versions))
    settings, scope = {}, root
    for _ in range(30):
        if chance.random() < 0.2:
            settings, scope = chance.choice(SETTINGS), chance.choice([root, root, root / "app"])
        else:
            path = chance.choice(list(VERSIONS))
            put(root, path, chance.choice(VERSIONS[path]))
        assert_same_as_fresh(scope, settings, chance.choice([recalled_plan, dry_run]))


def test_a_type_that_an_alias_now_names(root):
    support.write(root, {"four.mojo": FP4, "kinds.mojo": "comptime X = 1\n"})
    assert recalled_plan(Project(root, {}), Cache()).targets[0].kind == "inline"
    support.write(root, {"kinds.mojo": "comptime X = 1\ncomptime Code = UInt8\n"})
    assert recalled_plan(Project(root, {}), Cache()).targets[0].kind == "function"


def test_a_narrower_scope(root):
    half = NARROW.replace(">> SHIFT", ">> 16")
    support.write(root, {"vendor/half.mojo": half, "app/main.mojo": STORE})
    for scope in (root, root / "app"):
        assert_same_as_fresh(scope, {"strict": True}, recalled_plan)
    assert recalled_plan(Project(root / "app", {"strict": True}), Cache()).findings
