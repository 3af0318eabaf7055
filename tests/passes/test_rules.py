"""Each rule's own examples, and each hazard's premise on the real compiler."""

import platform
import textwrap

import pytest

import migrator
from migrator.catalog.rules import rule, rule_ids
from tests import support
from tests.passes.sample import program
from tests.support import write

HELPERS = """
from std.memory import bitcast

# migrate-dtypes: v1 target=Odd dtype=float8_e4m3fn encode=odd_pack decode=odd_unpack

def odd_pack(x: Float32) -> Scalar[DType.float8_e4m3fn]:
    return (x / 2).cast[DType.float8_e4m3fn]()

def odd_unpack(value: Scalar[DType.float8_e4m3fn]) -> Float32:
    return value.cast[DType.float32]() * 2
"""
HEAD = """from std.math import atan2, hypot, isnan
from std.memory import bitcast
from std.sys import argv
from dtype_helpers import odd_pack, odd_unpack

comptime FP8 = DType.float8_e4m3fn
comptime FP4 = DType.float4_e2m1fn
comptime E8M0 = DType.float8_e8m0fnu

def main():
    var n = len(argv())
    var x = Float32(n) * 1.1
    var data: List[UInt8] = [0x21, 0x43, UInt8(n)]
    var bytes = data.unsafe_ptr()
"""


def examples(group):
    pairs = [(name, each) for name in rule_ids(group) for each in rule(name).examples]
    return pytest.mark.parametrize(("name", "example"), pairs, ids=[name for name, _ in pairs])


def hazard(root, code, version):
    return write(
        root,
        {"dtype_helpers.mojo": HELPERS, "main.mojo": HEAD + textwrap.indent(code, "    ") + "\n"},
        version,
    )


@pytest.mark.parametrize("name", rule_ids("rewrites") + rule_ids("hazards"))
def test_a_rule_has_examples_of_both_kinds(name):
    assert rule(name).id == name
    assert {bool(each.becomes or each.finds) for each in rule(name).examples} == {True, False}


@examples("rewrites")
def test_rewrites(name, example, tmp_path):
    plan = migrator.plan_migration(write(tmp_path, program(example.code), example.mojo))
    assert support.after(plan, "main.mojo").endswith(
        textwrap.indent(example.becomes or example.code, "    ") + "\n"
    )


@examples("hazards")
def test_hazards(name, example, tmp_path):
    plan = migrator.plan_migration(hazard(tmp_path, example.code, example.mojo))
    assert len(support.found(plan, name)) == example.finds


def is_late_failure(version, root, done):
    """Whether a program is well typed, and fails all the same."""
    return done.returncode != 0 and support.mojo(version, root, "doc", "main.mojo").returncode == 0


@pytest.mark.long
def test_premises_that_give_wrong_numbers(version, tmp_path):
    code = """print(bitcast[DType.uint8](Scalar[E8M0](1.0)) != 127, bitcast[DType.uint8](Scalar[E8M0]()))
print(Scalar[FP8](500.0), Float32(500.0).cast[FP8](), Scalar[FP8](0.001), Float32(0.001).cast[FP8]() .to_bits())
print(isnan(bitcast[DType.float8_e4m3fnuz](UInt8(127 + n))), odd_pack(x).cast[DType.float32](), odd_unpack(odd_pack(x)))"""
    done = support.mojo(version, hazard(tmp_path, code, version), "run", "main.mojo")
    assert done.stdout == "True 0\n256.0 448.0 0.0 1\nFalse 0.5625 1.125\n", done.stderr


@pytest.mark.parametrize(
    "code",
    [
        "print(x.cast[FP8]() == (x * x).cast[FP8]())",
        "print(x.cast[FP8]() + x.cast[FP8]())",
        "print(max(x.cast[FP8](), (x * x).cast[FP8]()))",
        "print(Float32(x.cast[FP4]()))",
    ],
)
@pytest.mark.long
def test_premises_that_do_not_compile(code, version, tmp_path):
    root = hazard(tmp_path, code, version)
    assert is_late_failure(version, root, support.mojo(version, root, "run", "main.mojo"))


def test_premise_of_the_16_bit_library_calls(version, tmp_path):
    code = "var a = Float16(n + 2)\nprint(hypot(a, a + 1) == 5, abs(atan2(a, a + 1) - 0.64) < 0.01)"
    done = support.mojo(version, hazard(tmp_path, code, version), "run", "main.mojo")
    assert done.stdout == ("True True\n" if version == "1.2.0" else "False False\n"), done.stderr


def test_premise_of_fp4_storage(version, tmp_path):
    code = "var items = List[Scalar[FP4]](length=n, fill=1.5)\nprint(len(items))"
    done = support.mojo(version, hazard(tmp_path, code, version), "run", "main.mojo")
    if version.startswith("1."):
        assert done.stdout == "1\n"
    else:
        assert is_late_failure(version, tmp_path, done)


def test_premise_of_the_e8m0_cast(version, tmp_path):
    done = support.mojo(
        version,
        hazard(tmp_path, "print(bitcast[DType.uint8]((-x).cast[E8M0]()))", version),
        "run",
        "main.mojo",
    )
    if version.startswith("0.25"):
        assert is_late_failure(version, tmp_path, done)
    else:
        assert done.stdout == "128\n"


def test_premise_of_the_alias_keyword(version, tmp_path):
    root = write(tmp_path, {"main.mojo": "alias Half = DType.bfloat16\n"})
    assert (
        "alias" in support.mojo(version, root, "doc", "main.mojo").stderr
    ) != version.startswith("0.25")
    support.migrate(root)
    assert (root / "main.mojo").read_text() == "comptime Half = DType.bfloat16\n"


@pytest.mark.compiler
@pytest.mark.long
def test_premise_of_packed_fp4_and_the_fix_that_keeps_the_type(tmp_path):
    code = """var p = bytes.unsafe_bitcast[Scalar[FP4]]()
p[unsafe_offset=0] = p[unsafe_offset=n]
print(hex(data[0]), hex(data[1]))"""
    root = hazard(tmp_path, code, "1.2.0")
    assert support.mojo("1.2", root, "run", "main.mojo").stdout in ("0x43 0x43\n", "0x3 0x43\n")
    support.migrate(root, fix_hazards=True)
    assert support.mojo("1.2", root, "run", "main.mojo").stdout == "0x22 0x43\n"


def test_a_pointer_that_escapes_is_reported_and_not_fixed(tmp_path):
    root = hazard(tmp_path, "var p = bytes.bitcast[Scalar[FP4]]()\n_ = p[n]\nprint(p)", "1.2.0")
    plan = migrator.plan_migration(root, fix_hazards=True)
    assert (plan.changes, support.found(plan, "fp4-pointer-index")) == ((), [("main.mojo", 16)])


def test_suppressions_cover_a_line_or_a_declaration_and_unused_ones_are_reported(tmp_path):
    main = """
comptime E8M0 = DType.float8_e8m0fnu
comptime A = Scalar[E8M0](1.0)  # migrate-dtypes: ignore[e8m0-literal]
comptime B = Scalar[E8M0](1.0)  # migrate-dtypes: ignore[fp4-cast, no-such-rule]

# migrate-dtypes: ignore[e8m0-literal]
@always_inline
def f():
    _ = Scalar[E8M0](1.0)
    print("# migrate-dtypes: ignore[fp4-cast]")

comptime C = Scalar[E8M0](1.0)
"""
    plan = migrator.plan_migration(write(tmp_path, {"main.mojo": main}))
    assert [(each.line, each.rule) for each in plan.findings] == [
        (4, "e8m0-literal"),
        (4, "unused-suppression"),
        (4, "unused-suppression"),
        (12, "e8m0-literal"),
    ]


def test_premise_of_native_moves(version, tmp_path):
    main = """
from std.memory import bitcast
from std.sys import argv

@no_inline
def choose(xs: List[BFloat16], y: BFloat16) -> BFloat16:
    var kept = y
    for x in xs:
        if len(argv()) > 0:
            kept = x
    return kept

def main():
    for code in range(65536):
        if Int(bitcast[DType.uint16](choose([bitcast[DType.bfloat16](UInt16(code))], 0))) != code:
            print((code >> 7) & 255)
    print("end")
"""
    # Whether it shows depends on the instructions that the compiler may use.
    cpu = ["--target-cpu", "x86-64-v3"] * (platform.machine() == "x86_64")
    root = write(tmp_path, {"main.mojo": main}, version)
    *exponents, last = support.run(version, root, "main.mojo", *cpu).split()
    assert last == "end" and "255" in exponents
    assert set(exponents) <= {"0", "255"}, "only subnormals and NaNs are on record as changing"
