"""Structs in everyday Mojo migrate, print the same, and leave a tidy patch."""

import re

import pytest

import migrator
from migrator.catalog.versions import release
from migrator.records import CAUSES
from tests import support
from tests.support import after, migrate, statuses, write

BRAIN = '''"""A shorter Float32."""

from std.memory import bitcast

comptime _SHIFT = 16


@fieldwise_init
struct Brain(Boolable, Comparable, ImplicitlyCopyable, Writable):
    """The top half of a Float32.

    Fields:
        bits: The raw code.

    Example:
        ```mojo
        print(Brain.of(2.5).real())
        ```
    """

    var bits: UInt16

    @staticmethod
    def of(x: Float32) -> Self:
        return Self(UInt16(bitcast[DType.uint32](x) >> _SHIFT))

    @staticmethod
    def huge() -> Self:
        return Self(0x7F80)

    @staticmethod
    def lowest() -> Self:
        return Self(0xFF80)

    @staticmethod
    def missing() -> Self:
        return Self(0x7FC0)

    def real(self) -> Float32:
        return bitcast[DType.float32](UInt32(self.bits) << _SHIFT)

    def is_nan(self) -> Bool:
        return self.bits & 0x7FFF > 0x7F80

    def is_nearly_nan(self) -> Bool:
        return self.bits & 0x7FFF > 0x7F81

    def __neg__(self) -> Self:
        return Self(self.bits ^ 0x8000)

    def __add__(self, other: Self) -> Self:
        return Self.of(self.real() + other.real())

    def __iadd__(mut self, other: Self):
        self = self + other

    def __lt__(self, other: Self) -> Bool:
        return self.real() < other.real()

    def __bool__(self) -> Bool:
        return self.bits != 0
'''
TOP = """from std.testing import assert_equal, assert_not_equal
from std.utils import Variant
from brain import Brain

@fieldwise_init
struct Box[T: Copyable & Deinitable](Copyable):
    var item: Self.T

    def get(self) -> Self.T:
        return self.item.copy()

@fieldwise_init
struct Pair(Copyable, Equatable, Writable):
    var weight: Brain
    var count: Int

struct Row:
    var items: List[Brain]

    def __init__(out self, x: Brain):
        self.items = [x, x]

    def __getitem__(self, i: Int) -> Brain:
        return self.items[i]

    def __setitem__(mut self, i: Int, x: Brain):
        self.items[i] = x

def last[T: Copyable & Deinitable](items: List[T]) -> T:
    return items[len(items) - 1].copy()

def twice(x: Brain) -> Brain:
    return x + x

def apply(f: def(Brain) thin -> Brain, x: Brain) -> Brain:
    return f(x)

def main() raises:
    var a = Brain.of(1.5)
    var b = Brain.of(-3)
    var zero = Brain(0)
    var all: List[Brain] = [a, b, zero, -zero]
"""
USES = """
print(a, a == b, a != b, zero == -zero, b < zero < a, (b <= a <= zero) == False)
print((zero or a).real(), (a and b).real(), not (a and zero), a in all, -a not in all)
print(min(a, b).real(), max(a, b).real(), min(zero, -zero).bits, max(-zero, zero).bits)
for i in range(60):
    all.append(Brain.of(Float32(i * 7 % 5) - 2) if i % 3 else -zero)
sort(all)
for each in all:
    print(each.bits, end=" ")
print(Box(a).get().real(), Box[Brain](b).item.bits, last(all).real(), apply(twice, a).real())
var either = Variant[Brain, Int](a)
print(either.isa[Brain](), either[Brain].real(), Pair(a, 2), Pair(zero, 1) == Pair(-zero, 1))
var row = Row(a)
row[0].bits |= 1
row[1] += b
print(row[0].bits, row[1].real(), Brain.huge().bits, Brain.lowest().bits, Brain.missing().bits)
for code in range(0x7F70, 0x7F90):
    var x = Brain(UInt16(code))
    print(x.is_nan(), x.is_nearly_nan(), x < a, a < x, end=" ")
"""
NEWER = """print(repr(a), all, Optional(a))
assert_equal(a, Brain.of(1.5), "the same")
assert_not_equal(zero, -zero)
"""


SLOW_SHIFT = "(steps + 8) * Int(Float32(2) ** Float32(exponent - 1))"


def project(root, body, version="1.2.0", **more):
    main = TOP + "".join(f"    {each}\n" for each in body.strip().splitlines())
    if release(version) < release("1.0"):
        main = (
            main.replace(" thin", "")
            .replace("def(", "fn(")
            .replace(" & Deinitable", " & Movable & ImplicitlyDestructible")
        )
    settings = {"migrate-dtypes.toml": f"accept = {support.BFLOAT16}\n"}
    return write(root, {"brain.mojo": BRAIN, "main.mojo": main, **settings, **more}, version)


def test_everyday_uses_print_the_same(version, tmp_path):
    root = project(tmp_path, USES + NEWER * (release(version) >= release("1.0")), version)
    before = support.run(version, root)
    assert statuses(migrate(root)) == {"Brain": "migrated"}
    assert support.run(version, root) == before
    generated = {path: path.read_text() for path in root.glob("dtype_*")}
    support.mojo(version, root, "format", *generated)
    assert {path: path.read_text() for path in generated} == generated


def test_helpers_that_the_language_has_vanish(tmp_path):
    plan = migrator.plan_migration(project(tmp_path, USES))
    helpers = set(re.findall(r"(?m)^def brain_(\w+)", after(plan, "dtype_helpers.mojo")))
    assert helpers.isdisjoint({"is_nan", "neg", "huge", "lowest", "missing", "ne"})
    assert {"is_nearly_nan", "eq", "add"} <= helpers
    assert all(each in after(plan, "main.mojo") for each in ("isnan(x)", "b < zero and zero < a"))


def test_a_negated_comparison_keeps_its_parentheses(tmp_path):
    plan = migrator.plan_migration(project(tmp_path, "print(not (a < b))"))
    assert "print(not (a < b))" in after(plan, "main.mojo")


@pytest.mark.long
def test_no_operator_is_wrapped_under_native(version, tmp_path):
    root = project(tmp_path, "a += b + -a\nprint(twice(a).real(), a < b, len(all))", version)
    text = after(migrate(root, native=["all"]), "main.mojo")
    assert "    a += b + -a\n" in text
    assert "brain_add" not in (root / "dtype_helpers.mojo").read_text()
    assert support.run(version, root) == "-6.0 False 4\n"


def test_private_declarations_and_the_account_of_the_format_move_along(tmp_path):
    plan = migrator.plan_migration(project(tmp_path, "print(len(all))"))
    helpers = after(plan, "dtype_helpers.mojo")
    assert (
        "# A shorter Float32.\n#\n# The top half of a Float32.\n\n\ncomptime _SHIFT = 16\n"
        in helpers
    )
    assert ("brain.mojo", "delete") in [(each.path, each.action) for each in plan.changes]


@pytest.mark.parametrize(
    ("native", "line"),
    [
        ([], "print(brain_real(-brain_of(2.5)))"),
        (["all"], "print(Float32(-Float32(2.5).cast[BF16]()))"),
    ],
)
def test_examples_are_rewritten_where_they_can_be(native, line, tmp_path):
    code = "from brain import Brain\nprint((-Brain.of(2.5)).real())"
    fenced = "1. Use it:\n\n   ```mojo\n   " + code.replace("\n", "\n   ") + "\n   ```\n"
    stale = "```mojo\nprint(hash(Brain.of(1)))\n```\n"
    docstring = f'"""Notes.\n\nExample:\n    {code.partition(chr(10))[2]}\n"""\n'
    files = {"README.md": (fenced + stale).encode(), "notes.mojo": docstring}
    plan = migrator.plan_migration(project(tmp_path, "print(a.real())", **files), native=native)
    page = after(plan, "README.md")
    assert f"\n   {line}\n   ```\n{stale}" in page
    assert "from brain" not in page and "\n   from dtype_" in page
    assert f"Example:\n    {line}\n" in after(plan, "notes.mojo")
    assert ("README.md", "stale-doc") in {(each.path, each.rule) for each in plan.findings}


@pytest.mark.parametrize("name", ["demo", "everyday"])
@pytest.mark.parametrize(
    "options", [{"native": ["all"]}, {"accept": [*CAUSES]}], ids=["native", "accept"]
)
def test_two_steps_equal_one(name, options, tmp_path):
    one, two = (
        support.fixture(name, tmp_path / each) if name == "demo" else project(tmp_path / each, USES)
        for each in "ab"
    )
    migrate(one, **options)
    migrate(two)
    assert migrate(two, **options).changes
    assert support.tree(one) == support.tree(two)


def test_a_migrated_tree_can_be_explained(tmp_path):
    migrate(project(tmp_path, "print(a.real())"))
    done = support.command(tmp_path, "--explain", "Brain", text=True)
    assert (done.returncode, "rounding" in done.stdout) == (0, True), done.stderr


@pytest.mark.long
def test_a_struct_that_must_stay_has_its_conversions_rewritten(version, tmp_path):
    main = """from mini import Mini

trait Readable:
    def unpack(self) -> Float32:
        ...

def read[T: Readable](x: T) -> Float32:
    return x.unpack()

def main():
    print(read(Mini.pack(1.1)))
"""
    trait, rest = main.split("def read")
    mini = (
        support.quant("mini")
        .replace("(steps + 8) << (exponent - 1)", SLOW_SHIFT)
        .replace("struct Mini(", trait.partition("\n\n")[2] + "\nstruct Mini(Readable, ")
    )
    files = {"mini.mojo": mini, "main.mojo": f"from mini import Mini, Readable\n\ndef read{rest}"}
    write(tmp_path, files, version)
    (target,) = migrate(tmp_path).targets
    assert (target.status, [e.rewrite for e in target.conversions]) == (
        "blocked",
        ["kept", "native"],
    )
    assert (support.run(version, tmp_path), migrate(tmp_path).changes) == ("1.0\n", ())
    migrate(tmp_path, native=["Mini"])
    assert support.run(version, tmp_path) == "1.125\n"


PARAMETRIC = """from std.memory import bitcast

@fieldwise_init
struct Tiny[E: Int, M: Int](ImplicitlyCopyable):
    var bits: UInt8

    def real(self) -> Float32:
        var body = UInt32(self.bits & 0x7F) << UInt32(23 - Self.M)
        var size = bitcast[DType.float32](body + UInt32((128 - (1 << Self.E - 1)) << 23))
        return -size if self.bits >= 0x80 else size

@fieldwise_init
struct Lanes[width: Int](ImplicitlyCopyable):
    var bits: SIMD[DType.uint16, Self.width]

    def real(self) -> SIMD[DType.float32, Self.width]:
        return bitcast[DType.float32, Self.width](self.bits.cast[DType.uint32]() << 16)

comptime Weight = Tiny[4, 3]

def main():
    print(Weight(1).real(), Tiny[5, 2](1).real(), Lanes[2](0x3F80).real())
"""


def test_a_struct_with_parameters_is_judged_and_mended_for_each_use(version, tmp_path):
    write(tmp_path, {"main.mojo": PARAMETRIC}, version)
    plan = migrate(tmp_path, native=["Weight"])
    assert {each.name: (each.dtype, each.status) for each in plan.targets} == {
        "Weight": ("float8_e4m3fn", "blocked"),
        "Tiny[5, 2]": ("float8_e5m2", "blocked"),
        "Lanes": ("bfloat16", "blocked"),
    }
    assert support.run(version, tmp_path) == "0.001953125 3.8146973e-05 [1.0, 1.0]\n"


def test_removed_tests_leave_no_empty_banners(tmp_path):
    test = """from std.testing import assert_true
from brain import Brain

# ===== Conversions =====


def test_round_trip() raises:
    assert_true(Brain.of(1).real() == 1, "no truncation")


# ===== Sums =====


def test_sum() raises:
    assert_true(1 + 1 == 2)


def main() raises:
    print("-- Conversions --")
    test_round_trip()

    # The rest
    test_sum()
"""
    root = write(tmp_path, {"brain.mojo": BRAIN, "test_brain.mojo": test})
    plan = migrator.plan_migration(root, native=["all"])
    kept = test[test.index("# ===== Sums") :].replace(
        '    print("-- Conversions --")\n    test_round_trip()\n\n', ""
    )
    assert after(plan, "test_brain.mojo").endswith(kept)
    assert "Conversions" not in after(plan, "test_brain.mojo")
    (note,) = (each for each in plan.findings if each.rule == "obsolete-test")
    assert "records behaviour that changes: 1.007 gives" in note.message


LOOSE = """
from std.memory import bitcast

@fieldwise_init
struct Half(ImplicitlyCopyable):
    var raw: UInt16

    def real(self) -> Float32:
        var size = bitcast[DType.float32](UInt32(self.raw & 0x7FFF) << 13) * Float32(2.0**112)
        return -size if self.raw >> 15 else size if self.raw else 0

def main():
    print(Half(0x3C00).real())
"""


@pytest.mark.long
def test_a_warning_stays_the_docstring_when_a_local_is_added(version, tmp_path):
    migrate(support.write(tmp_path, {"main.mojo": LOOSE}, version))
    helpers = (tmp_path / "dtype_helpers.mojo").read_text()
    assert helpers.index("Warning:") < helpers.index("var raw")
    assert support.run(version, tmp_path) == "1.0\n"


def test_a_struct_that_free_functions_convert_is_named_with_advice_that_works(tmp_path):
    head = "from std.memory import bitcast\n@fieldwise_init\nstruct Top:\n    var raw: UInt16\n"
    body = "return bitcast[DType.float32](UInt32(self.raw) << 16)\n"
    free = f"def real(top: Top) -> Float32:\n    {body.replace('self', 'top')}"
    plan = migrator.plan_migration(support.write(tmp_path, {"top.mojo": head + free}))
    assert sum("make its decoder a method" in each.message for each in plan.findings) == 1
    method = f"    def real(self) -> Float32:\n        {body}"
    plan = migrator.plan_migration(
        support.write(tmp_path, {"top.mojo": head + method}), accept=support.BFLOAT16
    )
    assert support.statuses(plan) == {"Top": "migrated"}
