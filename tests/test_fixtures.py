"""Whole migrations of the projects in fixtures/, judged by the real compiler."""

import pytest

import migrator
from migrator.plan.planner import make_plan
from migrator.project.tree import Project
from tests import support
from tests.support import FIXTURES, command, fixture, migrate, run, statuses, tree

CASES = {
    "demo": ("demo", []),
    "demo-native": ("demo", ["--native", "all"]),
    "codecs": ("codecs", []),
    "packed": ("packed", ["--fix-hazards"]),
}


@pytest.mark.parametrize("case", CASES)
def test_the_patch_is_as_expected_and_equals_the_write(case, tmp_path, expect):
    name, flags = CASES[case]
    patched, written = (support.commit(fixture(name, tmp_path / side)) for side in "ab")
    original = tree(patched)
    dry = command(patched, *flags)
    assert (dry.returncode, tree(patched)) == (0, original)
    expect(FIXTURES / f"{case}.patch", dry.stdout.decode())
    support.git(patched, "apply", input=dry.stdout)
    assert command(written, "--write", *flags).returncode == 0
    assert tree(patched) == tree(written) != original
    again = command(written, *flags)
    assert (again.returncode, again.stdout) == (0, b"")


@pytest.mark.parametrize("name", ["demo", "codecs", "packed"])
def test_no_shortcut_changes_a_result(name, tmp_path):
    root = fixture(name, tmp_path)
    for _ in "before", "after":
        quick, slow = (make_plan(Project(root, {}), exhaustive=flag) for flag in (False, True))
        assert quick == slow
        migrator.apply_plan(quick)


@pytest.mark.parametrize("name", ["demo", pytest.param("codecs", marks=pytest.mark.long)])
def test_programs_print_the_same_and_the_compiler_confirms_every_table(name, version, tmp_path):
    root = fixture(name, tmp_path, version)
    report = support.report(root, "--verify", "--write", "--mojo", support.compiler(version))
    checked = report["verification"]
    assert checked["regressions"] == checked["old_failures"] == checked["notes"] == []
    assert "main.mojo" in checked["passed"]
    assert len(checked["tables"]) == {"demo": 6, "codecs": 10}[name]
    assert report["written"]


def test_the_rewrite_ladder(tmp_path):
    plan = migrator.plan_migration(fixture("demo", tmp_path))
    assert {
        each.name: (each.dtype, *(c.rewrite for c in each.conversions)) for each in plan.targets
    } == {
        "Power": ("float8_e8m0fnu", "lifted", "lifted"),
        "Nibble": ("float4_e2m1fn", "lifted", "lifted"),
        "Brain": ("bfloat16", "kept", "kept"),
        "Mini": ("float8_e4m3fn", "lifted", "lifted"),
    }
    assert all(c.original_vs_rewrite.equivalent for each in plan.targets for c in each.conversions)


def test_functions_are_recognised_by_behaviour(tmp_path):
    plan = migrator.plan_migration(fixture("codecs", tmp_path))
    assert {each.name: (each.dtype, each.status) for each in plan.targets} == {
        "to_activation": ("float8_e4m3fn", "kept"),
        "to_gradient": ("float8_e5m2", "kept"),
        "from_activation": ("float8_e4m3fn", "migrated"),
        "level": ("float4_e2m1fn", "kept"),
        "amd": ("float8_e4m3fnuz", "kept"),
        "scale_code": ("float8_e8m0fnu", "kept"),
        "widen": ("float16", "kept"),
        "widen_word": ("float16", "kept"),
        "widen_unmasked": ("float16", "kept"),
        "narrow": ("float16", "kept"),
        "brain_lanes": ("bfloat16", "kept"),
    }
    plan = migrator.plan_migration(tmp_path, native=["to_activation", "to_gradient"])
    assert "_shrink" not in support.after(plan, "src/wire/bytes.mojo")


@pytest.mark.long
def test_native_functions_compile(version, tmp_path):
    root = fixture("codecs", tmp_path, version)
    before = run(version, root)
    changed = statuses(migrate(root, native=["all"]))
    assert [name for name, status in changed.items() if status != "migrated"] == ["level"]
    assert run(version, root) != before
    done = support.mojo(version, root, "doc", "src/wire", "-o", "/dev/null")
    assert (done.returncode, "warning" in done.stderr) == (0, False), done.stderr


@pytest.mark.long
def test_every_bfloat16_code_survives_a_list(version, tmp_path):
    root = fixture("demo", tmp_path, version)
    program = """
from std.memory import bitcast
from quant import Brain

def main():
    var values = List[Brain]()
    for code in range(65536):
        values.append(Brain(UInt16(code)))
    var wrong = 0
    for code in range(65536):
        wrong += Int(Int(bitcast[DType.uint32](values[code].unpack())) != code << 16)
    print(wrong)
"""
    support.write(root, {"main.mojo": program}, version)
    migrate(root)
    assert (root / "main.mojo").read_text().count("Brain") == 3
    assert run(version, root) == "0\n"


def test_the_formatter_leaves_generated_code_alone(version, tmp_path):
    for name, options in (
        ("demo", {"native": ["all"]}),
        ("codecs", {"native": ["all"]}),
        ("packed", {"fix_hazards": True}),
    ):
        migrate(fixture(name, tmp_path / name, version), **options)
    migrate(fixture("demo", tmp_path / "exact", version), only=["Power", "Brain", "Mini"])
    before = {
        path: text for path, text in tree(tmp_path).items() if "dtype_" in path or "wire" in path
    }
    assert support.mojo(version, tmp_path, "format", *before).returncode == 0
    for path, text in before.items():
        assert (tmp_path / path).read_bytes() == text


@pytest.mark.parametrize(
    ("order", "printed"),
    [
        ("low", "-1.0 2.0 0.5 -6.0 -6.0 -2.0 2.0 3.0 \n0.0 1.0 2.0 3.0 4.0 -6.0 \n3\n"),
        ("high", "2.0 -1.0 -6.0 0.5 -2.0 -6.0 3.0 2.0 \n0.0 1.0 2.0 3.0 4.0 -6.0 \n3\n"),
    ],
)
@pytest.mark.long
def test_fixed_packed_fp4_reads_every_value(order, printed, version, tmp_path):
    root = fixture("packed", tmp_path, version)
    (root / "migrate-dtypes.toml").write_text(f'fp4-nibble-order = "{order}"\n')
    migrate(root, fix_hazards=True)
    assert run(version, root) == printed
    assert migrator.plan_migration(root).findings == ()
