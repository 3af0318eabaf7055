"""--native: the standard numerics, and what follows for tests."""

import textwrap

import pytest

import migrator
from tests import support
from tests.support import (
    BFLOAT16,
    after,
    fixture,
    found,
    migrate,
    quant,
    run,
    source,
    statuses,
    write,
)

EDGES = """
from std.math import inf, nan
from quant.blocks import Nibble, Power

def main():
    var inputs: List[Float32] = [1.0, 1.4, 1.5, 0.0, -2.0, 3.3e38, inf[DType.float32](), nan[DType.float32]()]
    for x in inputs:
        print(Power.pack(x).biased, end=" ")
    print(Power(0).unpack() > 0, Power(255).unpack(), Nibble.pack(2.5, 2).code, Nibble.pack(inputs[7]).code)
"""


@pytest.mark.compiler
@pytest.mark.parametrize(
    ("settings", "printed"),
    [
        ("", "127 127 128 0 0 254 254 0 True inf 2 0\n"),
        ('e8m0-rounding = "up"\ne8m0-edges = "ocp"', "127 128 128 0 0 254 254 255 True nan 2 0\n"),
        (
            'e8m0-rounding = "down"\ne8m0-edges = "zero-inf"',
            "127 127 127 0 0 254 255 0 False inf 2 0\n",
        ),
    ],
)
@pytest.mark.long
def test_e8m0_changes_only_as_configured_and_fp4_keeps_its_nan(settings, printed, tmp_path):
    root = write(fixture("demo", tmp_path), {"main.mojo": EDGES, "migrate-dtypes.toml": settings})
    migrate(root, native=["Power", "Nibble"])
    assert run("1.2", root) == printed


@pytest.mark.long
def test_steps_give_the_same_results_as_one_run(version, tmp_path):
    once, steps = (fixture("demo", tmp_path / name, version) for name in ("once", "steps"))
    migrate(once, native=["all"])
    assert statuses(migrate(steps, only=["Brain"], accept=BFLOAT16)) == {
        "Power": "kept",
        "Nibble": "kept",
        "Brain": "migrated",
        "Mini": "kept",
    }
    assert set(statuses(migrate(steps))) == {"Power", "Nibble", "Mini"}
    assert migrator.plan_migration(steps).targets == ()
    last = migrate(steps, native=["all"])
    assert set(statuses(last).values()) == {"migrated"}
    assert set(support.tree(steps)) == set(support.tree(once))
    assert found(last, "tolerance-widened")
    assert "mini_pack" not in "".join(text.decode() for text in support.tree(steps).values())
    assert run(version, steps) == run(version, once)
    assert migrator.plan_migration(steps, native=["all"]).changes == ()


def test_a_marker_of_format_one_opens(tmp_path):
    helpers = """from std.memory import bitcast

# migrate-dtypes: v1 target=Brain dtype=bfloat16 encode=chop decode=native later=key

def chop(x: Float32) -> Scalar[DType.bfloat16]:
    return bitcast[DType.bfloat16](UInt16(bitcast[DType.uint32](x) >> 16))
"""
    root = write(tmp_path, {"dtype_helpers.mojo": helpers})
    assert migrator.plan_migration(root).findings == ()
    assert after(migrator.plan_migration(root, native=["Brain"]), "dtype_helpers.mojo").endswith(
        "    return x.cast[DType.bfloat16]()\n"
    )
    write(root, {"dtype_helpers.mojo": helpers.replace("v1", "v2")})
    assert found(migrator.plan_migration(root, native=["Brain"]), "unknown-format") == [
        ("dtype_helpers.mojo", 3)
    ]


BOUNDS = [
    ("assert_true(error < x * 0.5)", True),
    ("assert_true(0.75 * abs(x) >= error)", True),
    ("assert_almost_equal(got, x, rtol=0.6)", True),
    ("comptime SLACK = 0.5\nassert_true(abs(got - x) < x * SLACK)", True),
    ("var limit = x * Float32(0.5)\nif error > limit:\n    raise Error()", True),
    ("assert_true(error / x < 0.5)", True),
    ("assert_true(error < x * 0.4)", False),
    ("assert_true(error < 0.5)", False),
    ("var mean_error = error / 64.0\nassert_true(mean_error < 0.5)", False),
    ("assert_true(error > x * 0.5)", False),
    ("assert_true(got < x * 0.5)", False),
    ("assert_almost_equal(got, x, atol=0.5)", False),
    ("var half = 0.5\nassert_true(error < x * half)\ngot *= half", False),
    ("var tol = x * 0.5\nassert_true(error < tol, String(tol))", True),
    (
        "comptime K = 0.5\nassert_almost_equal(got, x, rtol=K)\nassert_almost_equal(x, got, rtol=K)",
        True,
    ),
    ("assert_true(error < x * 0.5 + 1e-6)", True),
    ("var ok = error < x * 0.5\nassert_true(ok)", True),
    ("if x == 0:\n    pass\nelif error > x * 0.5:\n    raise Error()", True),
    ("assert_true(abs(x - 1) < error * 0.5)", False),
]
"""Assertions, each with whether its bound is widened."""


@pytest.fixture(scope="module")
def bounds_plans(tmp_path_factory):
    """The plans for a project with one test file for each bound, by what they make native."""
    test = "from quant import Block\n\ndef test_it(x: Float32) raises:\n    var got = Block([x]).get(0)\n    var error = abs(got - x)\n"
    files = {
        f"tests/test_{number}.mojo": test + textwrap.indent(code, "    ") + "\n"
        for number, (code, _) in enumerate(BOUNDS)
    }
    root = write(fixture("demo", tmp_path_factory.mktemp("bounds")), files)
    return [migrator.plan_migration(root, native=names) for names in (["Power"], ["Nibble"], [])]


@pytest.mark.parametrize("number", range(len(BOUNDS)))
def test_tolerances(number, bounds_plans):
    (plan, *others), path, widened = bounds_plans, f"tests/test_{number}.mojo", BOUNDS[number][1]
    rules = [finding.rule for finding in plan.findings if finding.path == path]
    assert rules == ["tolerance-widened" if widened else "tolerance-review"]
    assert not widened or after(plan, path).count("1.0") == 1
    assert not any(found(other, "tolerance-widened") for other in others)


def test_only_tests_of_compiler_casts_are_obsolete(tmp_path):
    root = fixture("demo", tmp_path)
    assert found(migrator.plan_migration(root, native=["Mini", "Power"]), "obsolete-test") == [
        ("tests/test_mini.mojo", 6)
    ]
    assert (
        found(migrator.plan_migration(root, native=["all"], keep_tests=True), "obsolete-test") == []
    )
    write(
        root,
        {
            "tests/run_all.mojo": "from test_brain import test_addition\n\ndef main() raises:\n    test_addition()\n"
        },
    )
    kept = after(migrator.plan_migration(root, native=["Brain"]), "tests/test_brain.mojo")
    assert ("test_addition" in kept, "test_round_trip" in kept) == (True, False)


def test_a_further_argument_that_is_no_scale_blocks(tmp_path):
    blocks = quant("blocks").replace("abs(x / scale)", "abs(x + scale - 1)")
    plan = migrator.plan_migration(write(tmp_path, {"blocks.mojo": blocks}), native=["Nibble"])
    assert statuses(plan) == {"Power": "migrated", "Nibble": "blocked"}


def test_a_method_that_reads_changed_bits_gets_a_warning(tmp_path):
    root = fixture("demo", tmp_path)
    write(
        root,
        {
            "quant/mini.mojo": quant("mini").replace("& 0x7F == 0x7F", "& 0x7F >= 0x78")
            + "\n    def is_huge(self) -> Bool:\n        return self.raw & 0x78 == 0x78\n",
            "user.mojo": "from quant import Mini\n\ndef f(m: Mini) -> Bool:\n    return m.is_huge()\n",
        },
    )
    assert found(
        migrator.plan_migration(root, native=["Mini"], keep_tests=True), "changed-bits"
    ) == [("quant/mini.mojo", 46)]
    assert "Warning: a native float8_e4m3fn read takes 14 codes" in after(
        migrator.plan_migration(root), "quant/dtype_helpers.mojo"
    )


def test_versions_that_are_too_old_or_too_new(tmp_path):
    root = fixture("demo", tmp_path)
    old, new = (migrator.plan_migration(root, mojo_version=each) for each in ("25.4", "1.9"))
    assert all("too old" in each.reason for each in old.targets) and old.changes == ()
    assert "native" not in {c.rewrite for each in new.targets for c in each.conversions}
    assert len(found(new, "unmeasured-compiler")) == 4


def test_configuration_names_the_dtype_of_code_that_the_checker_cannot_run(tmp_path):
    mini = quant("mini").replace("Float32(steps) / 512", "Float32(steps) / pow(Float32(8), 3)")
    root = write(tmp_path, {"mini.mojo": mini})
    assert found(migrator.plan_migration(root), "unknown-format") == [("mini.mojo", 9)]
    write(root, {"migrate-dtypes.toml": '[dtypes]\nMini = "float8_e4m3fn"'})
    [target] = migrator.plan_migration(root).targets
    assert [(each.rewrite, each.original_vs_rewrite.verdict) for each in target.conversions] == [
        ("lifted", "equivalent"),
        ("lifted", "unknown"),
    ]


def test_a_test_of_other_code_stays_whatever_that_code_is_called(tmp_path):
    test = source("demo/tests/test_brain.mojo").replace(
        "def test_addition() raises:", "def test_addition() raises:\n    check_header()"
    )
    files = {
        "tests/test_brain.mojo": "from header import check_header\n" + test,
        "header.mojo": "def check_header():\n    pass\n",
    }
    plan = migrator.plan_migration(write(fixture("demo", tmp_path), files), native=["Brain"])
    assert found(plan, "obsolete-test") == [("tests/test_brain.mojo", 7)]


def test_a_file_whose_main_asserts_is_not_deleted(tmp_path):
    test = source("demo/tests/test_brain.mojo") + "    assert_equal(1, 1)\n"
    root = write(fixture("demo", tmp_path), {"tests/test_brain.mojo": test})
    assert "def test_" not in after(
        migrator.plan_migration(root, native=["Brain"]), "tests/test_brain.mojo"
    )
