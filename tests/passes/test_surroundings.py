"""A rewrite means the same where it stands: beside other casts, later operands, `ref` and comments."""

import re

import pytest

import migrator
from migrator.catalog.formats import FORMATS
from migrator.catalog.machines import Machine
from migrator.catalog.versions import Mojo, release
from tests import support
from tests.passes.sample import MINI, program
from tests.passes.test_uses import scoped
from tests.support import after, migrate, run, statuses, write

HALF_BODY = """
    var u = bitcast[DType.uint32](x)
    var sign = UInt16(u >> 16) & 0x8000
    if isnan(x):
        return sign | 0x7E00 | UInt16((u >> 13) & 0x3FF)
    var a = abs(x)
    if a >= 65520:
        return sign | 0x7C00
    if a < 0.00006103515625:
        return sign | UInt16(Int(round(a * 16777216)))
    var m = bitcast[DType.uint32](a)
    m += 0xFFF + ((m >> 13) & 1)
    return sign | UInt16((m >> 13) - (112 << 10))
"""
HALF = """
@fieldwise_init
struct NAME(ImplicitlyCopyable, Movable):
    var raw: UInt16

    @staticmethod
    def of(x: Float32) -> Self:
        ENCODE

    def value(self) -> Float32:
        var sign = UInt32(self.raw & 0x8000) << 16
        var rest = UInt32(self.raw & 0x7FFF)
        if rest >= 0x7C00:
            return bitcast[DType.float32](sign | 0x7F800000 | (rest << 13))
        if rest < 0x400:
            var a = Float32(rest) / 16777216
            return -a if sign != 0 else a
        return bitcast[DType.float32](sign | ((rest + (112 << 10)) << 13))
"""
ENCODERS = {
    "Half": "return Self(to_half(x))",
    "Signalling": "if isnan(x):\n            var u = bitcast[DType.uint32](x)\n"
    "            return Self(UInt16((u >> 16) & 0x8000) | 0x7C00 | max(UInt16((u >> 13) & 0x3FF), 1))\n"
    "        return Self(to_half(x))",
    "Wrapper": "return Self(bitcast[DType.uint16](x.cast[DType.float16]()))",
}
HALVES = {
    "halves.mojo": "from std.math import isnan\nfrom std.memory import bitcast\n\n"
    f"def to_half(x: Float32) -> UInt16:{HALF_BODY}"
    + "".join(HALF.replace("NAME", name).replace("ENCODE", e) for name, e in ENCODERS.items()),
    "main.mojo": f"""from std.sys import argv
from halves import to_half, {", ".join(ENCODERS)}

def main():
    var wide = Float64(len(argv())) + 1.0 / 2048 + 1.0 / 1099511627776
    var narrow = Float32(wide)
    var nan = UInt16(0x7C00 + len(argv()))
    print(hex(to_half(narrow)))
"""
    + "".join(
        f"    print(hex({n}.of(Float32(wide)).raw), hex({n}.of({n}(nan).value()).raw))\n"
        for n in ENCODERS
    ),
}


@pytest.mark.long
def test_a_callers_cast_is_not_merged_with_new_code(version, tmp_path):
    root = write(tmp_path, HALVES, version)
    before = run(version, root)
    assert before.splitlines()[:3] == ["0x3c00", "0x3c00 0x7e01", "0x3c00 0x7c01"]
    plan = migrate(root)
    assert statuses(plan) == {"to_half": "kept"} | dict.fromkeys(ENCODERS, "migrated")
    assert "merges a cast to float16" in plan.targets[0].reason
    assert run(version, root) == before


MERGES = """
from std.memory import bitcast
from std.sys import argv

@no_inline
def apart(x: Float32) -> Float32:
    return bitcast[DType.float32](bitcast[DType.uint32](x) ^ UInt32(len(argv()) - 1))

@no_inline
def single[S: DType](x: Scalar[S]) -> Float32:
    return x.cast[DType.float32]()

def differs[T: DType, U: DType, S: DType](x: Scalar[S]) -> Bool:
    var twice = apart(single(x)).cast[T]()
    return bitcast[U](x.cast[DType.float32]().cast[T]()) != bitcast[U](twice)

def merges[T: DType, U: DType](count: Int):
    var wide = False
    var other = False
    for code in range(count - 1):
        var low = bitcast[T](Scalar[U](code)).cast[DType.float32]()
        var high = bitcast[T](Scalar[U](code + 1)).cast[DType.float32]()
        var middle = (Float64(apart(low)) + Float64(apart(high))) / 2 * (1 + 1e-11)
        if 1e-30 < middle < 1e18:
            wide |= differs[T, U](middle)
            other |= differs[T, U](Int64(middle) + 1)
            other |= differs[T, U](apart(low) * 1.37)
    print(T, wide, other)

def main():
"""


def test_the_recorded_merges_are_the_compilers(version, tmp_path):
    machine = Machine(Mojo(release(version)))
    forms = [each for each in FORMATS.values() if machine.cast(each)]
    calls = "".join(
        f"    merges[DType.{each.dtype}, DType.{each.storage}](len(argv()) << {each.bits})\n"
        for each in forms
    )
    assert run(version, write(tmp_path, {"main.mojo": MERGES + calls}, version)).splitlines() == [
        f"{each.dtype} {bool(machine.hazards(each, 'merge'))} False" for each in forms
    ]


TOP = """
def step(mut x: Mini) -> UInt8:
    x.bump()
    return 1

def grow(mut n: Int) -> Mini:
    n += 1
    return Mini(0x38)

def look(x: Mini) -> UInt8:
    return x.raw

struct Codes(Movable):
    var items: List[Mini]

    def __init__(out self, x: Mini):
        self.items = [x, x]

    def __getitem__(self, i: Int) -> Mini:
        return self.items[i]

    def __setitem__(mut self, i: Int, x: Mini):
        self.items[i] = x

    def advance(mut self) -> Int:
        self.items[0].bump()
        return 0

def shown(x: Mini, flag: Bool) -> UInt8:
    ref y = x
    ref z = (x if flag else x)
    return y.raw + z.raw
"""
ADVICE = [
    # What blocks, the advice that it gets, and the same code with that advice taken.
    ("print(a, step(a))", "statement of its own", "var n = step(a)\nprint(a, n)"),
    ("print(a.raw + step(a))", "statement of its own", "var n = step(a)\nprint(a.raw + n)"),
    ("a.raw += step(a)", "statement of its own", "var n = step(a)\na.raw += n"),
    (
        "var items = [a]\nitems[len(items) - 1].raw += 1",
        "with `ref` first",
        "var items = [a]\nref last = items[len(items) - 1]\nlast.raw += 1\nprint(items[0])",
    ),
    (
        "var codes = Codes(a)\ncodes[len(codes.items) - 1].raw += 1",
        "store it back",
        "var codes = Codes(a)\nvar one = codes[1]\none.raw += 1\ncodes[1] = one\nprint(codes[1])",
    ),
    (
        "var n = 1\nprint((n + 1) * grow(n))",
        "left one in a variable",
        "var n = 1\nvar left = n + 1\nprint(left * grow(n))",
    ),
    ("print(a < -b < a)", "in a variable", "var middle = -b\nprint(a < middle < a)"),
    ("var c: Mini = {1}", "name the constructor", "var c: Mini = Mini(1)\nprint(c)"),
    ("var n: UInt8\nn = a.raw = 3", "split it in two", "var n: UInt8\na.raw = 3\nn = 3\nprint(n)"),
    ("print((-a).pack(2))", "on the type", "print(Mini.pack(2))"),
]
SAME = [
    "print(a, a.raw, look(a), b)",
    "print(a, step(b), a.raw + step(b))",
    "print(step(a), a.unpack(), step(a), a)",
    "print(a + Mini(step(a)), a.__add__(Mini(step(a))))",
    "var n = 2\nprint(n * grow(n), (n + 1) * a)",
    "var codes = Codes(a)\nref x = codes[1]\nref y = -a\nprint(x, y.raw, shown(a, True))",
    "var codes = Codes(a)\nref x = codes.items[1]\nx.bump()\nprint(codes[1], first(b))",
    "print(either(a, b, a, a))",
    "ref c = Held(a).m\nref d = a.copy()\nref e = Mini(3)\nprint(first(-a), c, d, e)",
    "var held: Held = same(Held(a))\nprint(held.m.raw, kind(Float32(1.5)))",
]
TAKEN = """
def first(ref x: Mini) -> ref [x] Mini:
    comptime origin = origin_of(x)
    return x

def either(x: Mini, mut y: Mini, *rest: Mini) -> UInt8:
    var z = x if y else y
    var total = Pointer(to=x)[].raw
    for ref each in rest:
        total += each.raw
    ref head = rest[0]
    return z.raw + total + head.raw

@fieldwise_init
struct Held(Copyable, Movable):
    var m: Mini

def same[T: Copyable](x: T) -> T:
    return x.copy()

def kind(x: Mini) -> Int:
    return 1

def kind(x: Float32) -> Int:
    return 2
"""


@pytest.mark.long
def test_advice_that_is_taken_works_and_harmless_code_moves(version, tmp_path):
    top = TOP + TAKEN
    kept = ['var s = String(t"{a}")\na.bump()\nprint(s)'] * (release(version) >= release("1.0"))
    body = "".join(map(scoped, [*SAME, *kept, *(fixed for _, _, fixed in ADVICE)]))
    root = write(tmp_path, program(body, top), version)
    before = run(version, root)
    assert [(each.status, each.reason) for each in migrate(root).targets] == [("migrated", None)]
    assert run(version, root) == before


ROW = """
@fieldwise_init
struct Row:
    var p: UnsafePointer[Mini, MutAnyOrigin]

    def __itruediv__(mut self, by: Mini):
        for i in range(2):
            self.p[i] = Mini.pack(self.p[i].unpack() / by.unpack())
"""
SHARING = """
    def spread(self, p: UnsafePointer[Self, MutAnyOrigin]):
        p[0].bump()
        p[1] = self

    def twice(mut self, other: Self):
        self.raw += other.raw
        self.raw += other.raw
"""
EARLY = "before it is read"
BLOCKED = [
    *((code, advice) for code, advice, _ in ADVICE),
    ('_ = String(a, " ", step(a))', EARLY),
    ('_ = "{} {}".format(a, step(a))', EARLY),
    ("var s = String()\ns.write((a), step(a))", EARLY),
    ('print(t"{a} {step(a)}")', EARLY),
    ('print(t"{a}", step(a))', EARLY),
    ('var s = t"{a}"\na.bump()\nprint(s)', "t-string that is kept"),
    ("print(a if b else b, step(a))", EARLY),
    ("print(a, end=String(step(a)))", EARLY),
    ("print(a, (a := b).raw)", EARLY),
    ("_ = (a.raw, step(a))", EARLY),
    ("_ = [a.raw, step(a)]", EARLY),
    ("_ = a.raw == step(a)", EARLY),
    ("_ = a.raw.__add__(step(a))", EARLY),
    ("_ = a.raw[Int(step(a)) - 1]", EARLY),
    ("var codes = Codes(a)\nprint(codes.items[0], codes.advance())", EARLY),
    ("var items = [a, b]\nprint(items[0], items.pop(0))", EARLY),
    ("ref c = a\nprint(c, step(a))", EARLY),
    ("var p = Pointer(to=a)\nprint(a, step(p[]))", EARLY),
    ("var items = [a]\nfor item in items:\n    print(item, step(items[0]))", EARLY),
    ("@parameter\ndef inner() -> Int:\n    a.bump()\n    return 0\nprint(a, inner())", EARLY),
    ("def same(x: Mini) -> ref [x] Mini:\n    return x", "declare the argument `ref`"),
    ("def f(x: Mini):\n    comptime o = origin_of(x)", "declare the argument `ref`"),
    ("def f(x: Mini):\n    def g() {ref x}:\n        print(x)", "declare the argument `ref`"),
    ("def f(x: Mini):\n    def g() {ref}:\n        print(x)", "declare the argument `ref`"),
    ("def f(x: Mini, mut y: Mini):\n    ref z = x if y else y", "use `var`"),
    (
        "def f(p: UnsafePointer[Mini], x: Mini):\n    pass\nvar items = [a]\nvar p = items.unsafe_ptr()\nf(p, p[0])",
        "passed as a copy",
    ),
    (
        "var items = [a]\nvar row = Row(items.unsafe_ptr())\nrow /= row.p[0]",
        "passed as a copy",
    ),
    ("var items = [a]\nvar p = items.unsafe_ptr()\np[0].spread(p)", "passed as a copy"),
    ("var items = [a]\nvar p = items.unsafe_ptr()\np[0].twice(p[0])", "passed as a copy"),
]


@pytest.mark.parametrize(("body", "reason"), BLOCKED, ids=[each[0][-30:] for each in BLOCKED])
def test_a_use_that_would_change_blocks(body, reason, tmp_path):
    files = program(body, TOP + ROW)
    files["lib/mini.mojo"] += SHARING
    [target] = migrator.plan_migration(write(tmp_path, files)).targets
    assert target.status == "blocked" and reason in target.reason


def test_an_implicit_constructor_reads_its_argument_late(tmp_path):
    top = (
        "def f(x: Mini, y: Int):\n    pass\ndef up(mut n: UInt8) -> Int:\n    n += 1\n    return 0"
    )
    files = program("var n = UInt8(1)\nf(n, up(n))", top)
    files["lib/mini.mojo"] = MINI.replace("    def __init__", "    @implicit\n    def __init__", 1)
    assert EARLY in migrator.plan_migration(write(tmp_path, files)).targets[0].reason


COMMENTED = """
var c = Mini.pack(  # c01
    # c02
    1.3  # c03
    # c04
)  # c05
var d = (
    Mini  # c06
    .pack(2.0)  # c07
    .unpack(  # c08
    )  # c09
)
var e = (
    a  # c10
    +  # c11
    # c12
    a  # c13
)
var f = Mini(  # c14
    raw=  # c15
    0x38,  # c16
)
var g = (-  # c17
    f)
var h = Mini(
    # c18
)
if d > 100:
    pass
elif (f  # c19
        .raw) > 1: print(String(  # c20
    g))
(h  # c21
    ).raw = (  # c22
    1)
var i = (2  # c23
    * a); print(c, e, h, i, a.odd(), (Mini  # c24
    .ONE), Mini.TWO)
print(a  # c35
    ^)
"""
COMMENTED_MEMBERS = """
    comptime TWO = Self(  # c25
        0x40)

    # c26
    @always_inline  # c27
    def odd(self, other: Self = Self(  # c28
    )) -> Bool:
        return (self  # c29
            .raw) & 1 == Self.one().raw + other.raw

    @staticmethod  # c30
    def one() -> Self:
        return Self(  # c31
            flag=True)

    def __init__(
        out self,  # c32
        *,
        flag: Bool,
    ):
        self.raw = (  # c33
            1 if flag else 0
        )  # c34
"""


@pytest.mark.compiler
@pytest.mark.parametrize("native", [[], ["Mini"]])
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_no_comment_is_lost_or_repeated(native, newline, tmp_path):
    files = program(COMMENTED)
    files["lib/mini.mojo"] += COMMENTED_MEMBERS
    root = write(tmp_path, {p: text.encode().replace(b"\n", newline) for p, text in files.items()})
    plan = migrate(root, native=native)
    new = after(plan, "main.mojo") + after(plan, "lib/dtype_helpers.mojo")
    assert sorted(re.findall(r"# c(\d\d)", new)) == [f"{n:02}" for n in range(1, 36)]
    assert new.count("\n") == new.count(newline.decode())
    if newline == b"\n":
        checked = support.mojo("1.2", root, "doc", "-I", ".", "main.mojo", "-o", "doc.json")
        assert checked.returncode == 0, checked.stderr


def test_comments_survive_when_a_later_run_inlines_a_helper(tmp_path):
    main = "from quant import Mini\n\ndef main():\n    print(Mini.pack(  # why\n    1.5\n).raw)\n"
    root = write(support.fixture("demo", tmp_path), {"main.mojo": main})
    migrate(root)
    assert "    # why\n    print(" in after(migrate(root, native=["Mini"]), "main.mojo")


@pytest.mark.compiler
@pytest.mark.parametrize("traits", ["Stringable", "Stringable, Representable"])
@pytest.mark.long
def test_format_keeps_the_method_that_an_older_compiler_chose(traits, tmp_path):
    files = program('print("{} {!s}".format(a, b), String(a))')
    files["lib/mini.mojo"] = MINI.replace("Writable", f"Writable, {traits}", 1) + "".join(
        f'\n    def __{name}__(self) -> String:\n        return "{name}"\n'
        for name in ("str", "repr")
    )
    root = write(tmp_path, files, "0.26.1.0")
    before = run("0.26.1.0", root)
    assert statuses(migrate(root)) == {"Mini": "migrated"}
    assert run("0.26.1.0", root) == before
