"""The self-check refuses a result that is faulty, or that it cannot show to be sound."""

import pytest

import migrator
from migrator.plan.rewrite import recheck, steps
from tests import support
from tests.passes.sample import MINI, program
from tests.support import fixture, quant, source, statuses, write

WIDE = """
    def wide(self) -> Float64:
        return Float64(self.unpack())
"""


def planned(root, monkeypatch, path, old, new, **options):
    """A plan in which one file of the result is damaged just before the check."""
    finish = steps.finish
    options["accept"] = support.BFLOAT16

    def damaged(edits):
        files, modules = finish(edits)
        if files.get(path) and old.encode() in files[path]:
            files[path] = files[path].replace(old.encode(), new.encode())
        return files, modules.changed(files)

    assert "blocked" not in statuses(migrator.plan_migration(root, **options)).values()
    monkeypatch.setattr(steps, "finish", damaged)
    return migrator.plan_migration(root, **options)


def project(root):
    files = program("print(a.wide(), b)") | {"brain.mojo": quant("brain")}
    return write(root, files | {"lib/mini.mojo": quant("mini") + WIDE})


def reason(plan, name="Mini"):
    [target] = [each for each in plan.targets if each.name == name]
    assert target.status == "blocked"
    assert target.path not in [each.path for each in plan.changes if each.action == "delete"]
    return target.reason


@pytest.mark.parametrize("native", [[], ["Brain"]])
@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        ("def mini_wide(", "def mini_other(", "`mini_wide`"),
        ("return Float64(", "return 2 * Float64(", "other results"),
        ("return Float64(", "print(1)\n    return Float64(", "cannot be proven"),
        ("return -size if", "return size if", "other results"),
        ("return Float64(", "return Float64((", "would not parse"),
    ],
)
def test_a_damaged_helper_is_refused(old, new, why, native, tmp_path, monkeypatch):
    path = "lib/dtype_helpers.mojo"
    plan = planned(project(tmp_path), monkeypatch, path, old, new, native=native)
    assert why in reason(plan)
    assert statuses(plan)["Brain"] == "migrated"


@pytest.mark.parametrize("native", [[], ["widen"]])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("def widen(", "def gone("),
        ("def widen(", "def widen(h: Int8) -> Int8:\n    return h\n\ndef widen("),
        ("[DType.float16](h)", "[DType.float16](h + 1)"),
        ("[DType.float16](h)", "[DType.float16](h)\n    print(h)"),
    ],
)
def test_a_function_with_no_proof_is_refused(old, new, native, tmp_path, monkeypatch):
    root = write(tmp_path, {"a.mojo": source("codecs/src/wire/halves.mojo")})
    plan = planned(root, monkeypatch, "a.mojo", old, new, native=native, only=["widen"])
    assert "own check" in reason(plan, "widen")


def test_a_missing_verdict_is_no_proof(tmp_path, monkeypatch):
    monkeypatch.setattr(recheck, "_successor", lambda *_: None)
    plan = migrator.plan_migration(fixture("demo", tmp_path), accept=support.BFLOAT16)
    assert (set(statuses(plan).values()), plan.changes) == ({"blocked"}, ())


LEFTOVERS = [
    "def f(x: Mini):\n    pass",
    "def f(x: `Mini`):\n    pass",
    "from lib.mini import Mini",
    "from lib import Mini as Small",
    "from lib import `Mini`",
    "from lib.mini import *",
    "import lib.mini as small",
    "from .lib.mini import *",
    "from lib import mini",
    "import lib\ndef f():\n    _ = lib.Mini(1)",
    "import lib\ndef f():\n    _ = lib.mini.Mini(1)",
    "from lib import *\ndef f():\n    _ = Mini(1)",
    "def f():\n    from lib import Mini",
]


@pytest.mark.parametrize(
    "leftover",
    [
        *LEFTOVERS,
        "def f(x: Scalar[DType.float8_e4m3fn]):\n    _ = x.raw",
        "def f(x: Scalar[DType.float8_e4m3fn]):\n    _ = x.`unpack`()",
        "def f():\n    _ = Scalar[DType.float8_e4m3fn].pack(1)",
        "from lib.dtype_aliases import FP8 as Mini\ndef f():\n    _ = Mini.pack(1)",
    ],
)
def test_a_leftover_in_an_edited_file_is_refused(leftover, tmp_path, monkeypatch):
    plan = planned(project(tmp_path), monkeypatch, "main.mojo", "def main", f"{leftover}\ndef main")
    assert "would not resolve in the new text of main.mojo" in reason(plan)


@pytest.mark.parametrize("leftover", LEFTOVERS[2:])
def test_a_use_in_a_file_that_was_missed_is_refused(leftover, tmp_path, monkeypatch):
    files = {"lib/__init__.mojo": "from .mini import Mini\n", "other.mojo": leftover + "\n"}
    root, finish = write(project(tmp_path), files), steps.finish

    def forgetful(edits):
        files, _ = finish(edits)
        files.pop("other.mojo", None)
        return files, edits.index.modules.changed(files)

    monkeypatch.setattr(steps, "finish", forgetful)
    assert reason(migrator.plan_migration(root)).startswith("other.mojo:")


def test_a_name_that_never_resolved_is_no_leftover(tmp_path):
    files = {"other.mojo": "from elsewhere import Mini\n\ndef f(x: Mini):\n    _ = x.raw\n"}
    plan = migrator.plan_migration(write(project(tmp_path), files), accept=support.BFLOAT16)
    assert set(statuses(plan).values()) == {"migrated"}


def test_a_struct_that_calls_a_native_one_is_said_to_change(tmp_path):
    method = """
    @staticmethod
    def by_brain(x: Float32) -> Self:
        return Self.pack(Brain.pack(x).unpack())
"""
    files = program("print(Mini.by_brain(1.9))")
    files["lib/mini.mojo"] = (
        MINI.replace("from std", "from .brain import Brain\nfrom std", 1) + method
    )
    files["lib/brain.mojo"] = support.quant("brain").replace("0x7FFF", "0")
    root = write(tmp_path, files)
    plan = migrator.plan_migration(root, native=["Brain"])
    assert any(e.message.endswith("changed conversion: by_brain") for e in plan.findings)
    assert set(statuses(migrator.plan_migration(root, native=["all"])).values()) == {"migrated"}


def test_code_that_two_modes_share_is_not_changed_for_one(tmp_path):
    code = """
from std.math import isnan
from std.memory import bitcast

def narrow(x: Float32, unused: Bool = False) -> UInt16:
    if isnan(x):
        return 0x7FFF
    var word = bitcast[DType.uint32](x)
    return UInt16((word + 0x7FFF + ((word >> 16) & 1)) >> 16)

def use(x: Float32, turn: Int):
    print(narrow(x, unused=turn == 1))
"""
    root = support.write(tmp_path, {"a.mojo": code}, "0.26.1.0")
    (target,) = migrator.plan_migration(root, accept=support.BFLOAT16).targets
    assert target.status == "kept" and "has no code of its own" in target.obstacle
