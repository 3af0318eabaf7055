"""Every ordinary use of a struct prints the same afterwards, or blocks it with a place and a reason."""

import random
import re

import pytest

import migrator
from migrator.plan.planner import make_plan
from migrator.project.tree import Project
from tests import support
from tests.passes.sample import MINI, program
from tests.support import BFLOAT16, migrate, run, statuses, write

TOP = """
comptime Small = Mini

@fieldwise_init
struct Pair(Copyable, Movable):
    var raw: Mini
    var other: Mini

    def unpack(self) -> Float32:
        return self.raw.unpack() - self.other.unpack()

    def __getitem__(self, index: Int) -> Mini:
        return self.other if index else self.raw

def twice(value: Mini = Mini.ONE) -> Mini:
    return value + value

def both(value: Mini) -> Tuple[Mini, Int]:
    return -value, 7

def first(values: List[Mini]) -> Optional[Mini]:
    if len(values) == 0:
        return None
    return values[0]

def clear(mut value: Mini):
    value.raw &= 0xF0

def kind(value: Mini) -> String:
    return "mini"

def kind(value: Float32) -> String:
    return "float"
"""
USES = [
    "a.raw = 0xF3",
    "a.raw = b.raw ^ -a.raw",
    "var made = Mini()\nmade.raw = b.raw + 1\na = made",
    "var made = Mini(number=2.5)\nif a < b:\n    made.raw = 1\nelse:\n    made.raw = 2\na = made",
    "var made = a\nprint(1)\nmade.raw = 3\nprint(made)\nmade = -b\nmade.raw = 4\nprint(made)",
    'try:\n    a = -b\n    a.raw = UInt8(atol("x"))\nexcept:\n    pass',
    "var made = Mini(7)\nif a < b:\n    made.raw = 1\nprint(made)",
    "b.raw ^= a.raw + 1",
    "a.bump()\nb.bump(by=2)",
    "a += b",
    "a = -a + b + Mini.ONE",
    "a = 3 * b",
    "b = a.shifted[1]()",
    "b = Mini(raw=9) + Mini(number=2.5) + Mini(3, 9) + Mini()",
    "print(a == b, a != b, a < b, a.is_large(), Int(a), Bool(b), a[3], Mini.SIGN)",
    "print(Mini.unpack(a), a.__eq__(b), a.copy().raw)",
    "if a:\n    b = -b\nelif not b:\n    a = -a",
    "var chosen = a if a < b else -b\na = chosen",
    "var moved = a^\na = moved",
    "var items: List[Mini] = [a, b, Mini(1)]\nitems.append(-a)\nitems[0].raw += 1\nitems[1] += a\nfor item in items:\n    print(item)\na = items.pop()",
    "var items = [Mini(UInt8(i)) + a for i in range(3)]\nfor ref item in items:\n    item.bump()\nprint(items[2].unpack(), first(items).value())",
    "var items = List[Mini](length=2, fill=b)\nref last = items[1]\nlast.raw = 5\nfor i, item in enumerate(items):\n    print(i, item.raw)",
    "var maybe: Optional[Mini] = None\nif not maybe:\n    maybe = a\nprint(maybe.or_else(b).raw)",
    "var left, count = both(a)\nvar pair = (left, b)\nprint(pair[0].raw, pair[1], count)",
    'var table = Dict[String, Mini]()\ntable["k"] = a\nprint(table["k"].unpack())',
    "var pair = Pair(a, other=b)\npair.raw.raw |= 1\nprint(pair.raw.raw, pair.unpack(), pair[1].raw)",
    "var small: Small = Small.pack(3)\nprint(small, Small(7).raw, twice(small), twice())",
    "clear(a)\nswap(a, b)",
    "print(Mini.ONE.raw, Mini.ONE.unpack(), Mini.ONE < a, Mini.ONE)",
    'var table: Dict[String, Mini] = {"k": a}\nfor entry in table.items():\n    print(entry.key, entry.value.raw, "k" in table)',
    "print(kind(a), kind(a.unpack()))",
    'print(String(a) + "!", String("is ", b), "{}".format(a))',
    "var items = [a, b]\nvar p = items.unsafe_ptr()\np[unsafe_offset=1].bump()\nprint(p.unsafe_bitcast[UInt8]()[unsafe_offset=1], items[0])",
    "a = (\n    a  # first\n    + b  # second\n)\nb.bump(\n    by=3,\n)",
    "var mini_pack = 1\nvar FP8 = 2\nprint(mini_pack + FP8)",
]


def renamed(files, rng):
    names = {
        "Mini": rng.choice(["Tiny8", "FP8", "BFloat16", "Q"]),
        "raw": rng.choice(["value", "bits", "code"]),
    }
    names |= {
        "pack": rng.choice(["from_f32", "encode"]),
        "unpack": rng.choice(["to_f32", "get"]),
        "FP8": "BF8",
    }
    return {
        path: re.sub(r"\w+", lambda word: names.get(word[0], word[0]), text)
        for path, text in files.items()
    }


def scoped(use):
    return (
        "for _ in range(1):\n"
        + "".join(f"    {line}\n" for line in use.splitlines())
        + "print(a, b.raw)\n"
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.long
def test_seeded_programs_print_the_same(seed, version, tmp_path):
    rng = random.Random(seed)
    files = program("".join(map(scoped, rng.sample(USES, len(USES)))), TOP)
    if seed == 1:  # One script with everything in it.
        files = {"main.mojo": files["main.mojo"].replace("from lib.mini import Mini", MINI)}
    root = write(tmp_path, renamed(files, rng) if seed else files, version)
    before = run(version, root)
    exhaustive = make_plan(Project(root, {}), exhaustive=True)
    plan = migrate(root)
    assert plan == exhaustive
    assert [(each.status, each.reason) for each in plan.targets] == [("migrated", None)]
    assert run(version, root) == before
    assert migrator.plan_migration(root).changes == ()


def test_lifted_code_drops_a_value_that_a_raw_write_replaces(tmp_path):
    methods = """
    @staticmethod
    def of(bits: UInt8) -> Self:
        var made = Self(number=1.5)
        made.raw = bits
        return made

    @staticmethod
    def either(bits: UInt8) -> Self:
        var made = Self(7)
        if bits > 3:
            made.raw = bits
        else:
            made.raw = 0
        return made
"""
    files = program("print(Mini.of(3), Mini.either(5))")
    files["lib/mini.mojo"] += methods
    text = support.after(migrator.plan_migration(write(tmp_path, files)), "lib/dtype_helpers.mojo")
    assert "(number=1.5)\n    var made = bitcast[FP8](bits)\n    return made" in text
    assert ":\n    var made: Scalar[FP8]\n    if bits > 3:" in text


def test_a_native_value_is_not_cast_to_its_bits_and_back(tmp_path):
    code = "a.raw = bitcast[DType.uint8](Float32(3).cast[DType.float8_e4m3fn]())"
    files = program(code, "from std.memory import bitcast")
    text = support.after(migrator.plan_migration(write(tmp_path, files)), "main.mojo")
    assert "    a = Float32(3).cast[DType.float8_e4m3fn]()\n" in text


BLOCKED = [
    ("var pair: Pair = {a, b}", TOP, "write the type's name"),
    ("show(a)", "def show[T: Writable](value: T):\n    print(value)", "flows into a generic"),
    ("print(a in (b, b))", "", "cannot tell what `in` comes to"),
    ("print([a] == [b])", "", "no rule understands"),
    ("print((a, b))", "", "passed to `print`"),
    ("var items = [a]\nprint(items.count(b))", "", "List.count"),
    ("var seen = Dict[Mini, Int]()", "", "parameter of `Dict`"),
    (
        "var boxed = Box[Mini](a)",
        "@fieldwise_init\nstruct Box[T: Copyable & Writable]:\n    var item: Self.T",
        "parameter of `Box`",
    ),
    ("print(a < -b < a)", "", "computed twice"),
    ("print(-a or b)", "", "computed twice"),
    ("show([a])", "def show[T: Copyable](all: List[T]):\n    print(all)", "flows into `show`"),
    (
        "show(a)",
        "def show[T: AnyType](x: T):\n    print(conforms_to(T, Intable))",
        "flows into `show`",
    ),
    ("_ = Variant[Mini, Float8_e4m3fn](a)", "from std.utils import Variant", "Variant twice"),
    ("swap(a.raw, b.raw)", "", "used as a place"),
    ("ref bits = a.raw", "", "used as a place"),
    ("grow(a.raw)", "def grow(mut n: UInt8):\n    n += 1", "used as a place"),
    ("a.raw, b.raw = b.raw, a.raw", "", "used as a place"),
    ("var items = [a]\nitems[len(items) - 1].raw += 1", "", "twice"),
    ("var c: Mini = {1}", "", "initialiser list"),
    ("print(hash(a))", "", "passed to `hash`"),
    ("f(a)", "def f(x: Mini):\n    pass\ndef f(x: Float8_e4m3fn):\n    pass", "collapse into one"),
    ("f(1.5)", "def f(x: Mini):\n    pass\ndef f(x: Float32):\n    pass", "another overload"),
    ("apply[f]()", "def f(x: Mini):\n    pass", "passed as a value"),
    ("pass", "trait Has:\n    def get(self) -> Mini: ...", "through the trait Has"),
    ("pass", "@fieldwise_init\nstruct Held(Hashable):\n    var m: Mini", "derives `__hash__`"),
    (
        "print(same(Held(a)).m.raw)",
        "@fieldwise_init\nstruct Held(Copyable):\n    var m: Mini\ndef same[T: Copyable & Defaultable](x: T) -> T:\n    return x.copy()",
        "holder's type is unknown",
    ),
    (
        "_ = Held(2.5)",
        "@fieldwise_init\nstruct Held:\n    var m: Mini\n    def __init__(out self, x: Float32):\n        pass",
        "another constructor",
    ),
    (
        'print("{!r}".format(Held(a)))',
        "@fieldwise_init\nstruct Held(Writable):\n    var m: Mini\n    def write_to(self): ...",
        "derived `repr`",
    ),
    ("pass", "struct Cursor:\n    def __next__(mut self) -> Mini: ...", "Cursor.__next__"),
    ("var c: Mini = a", "struct Scalar:\n    pass", "meaning of its own"),
    ("print(a.raw)  # migrate-dtypes: ignore[legacy-dtype]", "", "suppressed"),
    ("print(" + "(" * 300 + "a.raw" + ")" * 300 + ")", "", "nested more than"),
    ("print(a.raw" + " + Mini(1).raw" * 10000 + ")", "", "nested more than"),
    ("print(a.raw", "", "does not parse"),
]


@pytest.mark.parametrize(("body", "top", "reason"), BLOCKED, ids=[each[0][:30] for each in BLOCKED])
def test_a_use_that_no_rule_understands_blocks(body, top, reason, tmp_path):
    plan = migrator.plan_migration(write(tmp_path, program(body, top)))
    [target] = plan.targets
    assert target.status == "blocked"
    assert not plan.changes
    assert re.match(r"main\.mojo:\d+: ", target.reason)
    assert any(reason in each.message for each in plan.findings if each.rule == "blocked-target"), (
        plan.findings
    )


@pytest.mark.parametrize(
    "change",
    [
        ("struct Mini(", "struct Mini[tag: Int]("),
        ("    def __neg__", "    def __del__(deinit self):\n        print(1)\n\n    def __neg__"),
        ("var raw: UInt8", "var raw: UInt16"),
    ],
)
def test_a_struct_that_is_more_than_its_bits_is_blocked(change, tmp_path):
    plan = migrator.plan_migration(
        write(
            tmp_path, {"mini.mojo": MINI.replace(*change).replace("raw: UInt8 = 0", "raw: Int = 0")}
        )
    )
    assert statuses(plan) == {"Mini": "blocked"}


def test_code_that_was_broken_stays_broken_and_does_not_block(version, tmp_path):
    root = write(
        tmp_path, program("var x = Float32(2.5)\nprint(a.missing)\n_ = Mini(x)\nb = 0.5"), version
    )
    plan = migrate(root)
    assert statuses(plan) == {"Mini": "migrated"}
    assert [line for _, line in support.found(plan, "already-broken")] == [8, 9, 10]
    (root / "main.mojo").write_text((root / "main.mojo").read_text().replace("a.missing", "1"))
    assert re.search(
        r"main.mojo:\d+:\d+: error: .*mini_from_bits",
        support.mojo(version, root, "doc", "main.mojo").stderr,
    )


@pytest.mark.long
def test_implicit_and_fieldwise_constructors_and_masks(version, tmp_path):
    blocks = support.quant("blocks")
    blocks = blocks.replace(
        "    def __init__(out self, code", "    @implicit\n    def __init__(out self, code"
    )
    blocks = blocks.replace("struct Power", "@fieldwise_init\nstruct Power")
    blocks = re.sub(r"    def __init__\(out self, biased.*\n.*\n\n", "", blocks)
    main = """
from blocks import Nibble, Power

def same(n: Nibble) -> Nibble:
    return n

def made(n: UInt8) -> Nibble:
    return n + 16

def fixed[n: Nibble]() -> UInt8:
    return n.code

def main() raises:
    var n: Nibble = UInt8(0xF3)
    print(n.code, same(UInt8(0x2A)).code, made(5).unpack(2), Power(biased=130).unpack())
    n.code = 0xFF
    var copy = Nibble(n.code)
    n.code -= 1
    print(n.code, copy.code, n.unpack())
    var table: Dict[String, Nibble] = {"k": UInt8(0x11)}
    var items: List[Nibble] = [copy]
    items.append(UInt8(0x12))
    print(table["k"].code, items[1].code, fixed[UInt8(0x13)]())
"""
    root = write(tmp_path, {"blocks.mojo": blocks, "main.mojo": main}, version)
    before = run(version, root)
    assert statuses(migrate(root)) == {"Power": "migrated", "Nibble": "migrated"}
    assert run(version, root) == before == "3 10 6.0 8.0\n254 15 -4.0\n1 2 3\n"


@pytest.mark.long
def test_imports_of_every_kind_and_two_structs_of_one_name(version, tmp_path):
    brain = support.quant("brain").replace("Brain", "Mini")
    files = {
        "src/one/__init__.mojo": "from .deep.mini import Mini as Eight\n",
        "src/one/deep/__init__.mojo": "",
        "src/one/deep/mini.mojo": support.quant("mini"),
        "src/one/user.mojo": "from .deep.mini import *\n\ndef made() -> Mini:\n    return Mini(3)\n",
        "src/two/__init__.mojo": "",
        "src/two/mini.mojo": brain,
        "main.mojo": """
import two.mini as wide
from one import Eight
from one.user import made

def bitcast(n: Int) -> Int:
    return n

def inner() -> UInt16:
    from two.mini import Mini
    return Mini.pack(3).raw

def main():
    print(Eight.pack(1.1).raw, wide.Mini.pack(1.1).raw, made().raw, inner(), bitcast(1))
""",
    }
    root = write(tmp_path, files, version)
    before = run(version, root)
    assert [each.status for each in migrate(root, accept=BFLOAT16).targets] == ["migrated"] * 2
    assert run(version, root) == before
    assert not [path for path in support.tree(root) if path.endswith("mini.mojo")]


def test_a_blocked_struct_does_not_hold_up_the_others(tmp_path):
    root = support.fixture("demo", tmp_path)
    write(root, {"extra.mojo": "from quant import Mini\n\ndef f(m: Mini):\n    print(hash(m))\n"})
    assert statuses(migrate(root, accept=support.BFLOAT16)) == {
        "Power": "migrated",
        "Nibble": "migrated",
        "Brain": "migrated",
        "Mini": "blocked",
    }
    assert (root / "quant/mini.mojo").read_text().count("struct Mini(") == 1


@pytest.mark.parametrize(
    ("method", "use"), [("__ge__", "a >= b"), ("__sub__", "a - b"), ("half", "a.half()")]
)
def test_a_method_that_a_trait_of_the_project_supplies_blocks(method, use, tmp_path):
    files = program(f"_ = {use}")
    files["lib/mini.mojo"] = (
        MINI.replace("Boolable", "Extra, Boolable")
        + f"\ntrait Extra:\n    def {method}(self): ...\n"
    )
    assert statuses(migrator.plan_migration(write(tmp_path, files), accept=BFLOAT16)) == {
        "Mini": "blocked"
    }


@pytest.mark.compiler
def test_lifted_code_keeps_its_own_meaning_of_a_name_and_loose_folders_do_not_collide(tmp_path):
    method = "\n    def near(self) -> Float32:\n        return round(self.unpack())\n"
    mini, brain = (support.quant(f"{name}") + method for name in ("mini", "brain"))
    main = "\ndef main():\n    print(Mini.pack(1.5).near(), Brain.pack(1.5).near(), Power(128).unpack())\n"
    files = {
        "src/mini.mojo": mini + "\ndef round(x: Float32) -> Float32:\n    return 7\n",
        "src/brain.mojo": brain,
        "main.mojo": "from mini import Mini\nfrom brain import Brain\n"
        + support.quant("blocks").partition("\n")[2]
        + main,
    }
    assert set(statuses(migrate(write(tmp_path, files), accept=BFLOAT16)).values()) == {"migrated"}
    assert run("1.2", tmp_path) == "7.0 2.0 2.0\n"


def test_a_value_is_followed_through_a_holders_own_alias(tmp_path):
    top = "struct Held:\n    comptime Item = Mini\n    def get(self) -> Self.Item: ...\n\ndef f(held: Held):\n    _ = held.get().raw"
    plan = migrator.plan_migration(write(tmp_path, program("pass", top), "0.26.1"))
    assert "_ = bitcast[DType.uint8](held.get())" in support.after(plan, "main.mojo")
