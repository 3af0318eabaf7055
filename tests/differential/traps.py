"""Random functions aimed at where a model of Mojo goes wrong: the optimiser, names and lifetimes.

A side effect prints a word, which spoils the probe's line of results if the prover has missed it.
"""

import random

from migrator.catalog.formats import NATIVE
from migrator.catalog.versions import release
from tests.differential import samples
from tests.differential.probes import Probe, indented, spell
from tests.differential.programs import INTEGERS, NUMBERS

EFFECT = 'print("effect", end=" ")'
NARROW = [dtype for dtype, form in NATIVE.items() if not form.carrier]


def _disguised(rng, value, dtype):
    """The value behind operations that the compiler can see through."""
    name, bits = spell(dtype), f"DType.uint{dtype[-2:]}"
    sign = hex(1 << int(dtype[-2:]) - 1)
    as_bits = f"bitcast[DType.{dtype}](bitcast[{bits}]({{0}}){{{{}}}})"
    disguises = [
        as_bits.replace("{{}}", each)
        for each in ("", " | 0", f" ^ {sign}", f" & ~{sign}", " + 1 - 1")
    ]
    disguises += [
        "{0}",
        "-{0}",
        "abs({0})",
        f"copysign({{0}}, {name}(1))",
        f"{name}(Float64({{0}}))",
    ]
    disguises += [
        "{0} * 1",
        "{0} / -1",
        "{0} * 2",
        "{0} - 0.0",
        "{0} + -0.0",
        "min({0}, {0})",
        "{0}.copy()",
    ]
    disguises += [
        f"max({{0}}, neg_inf[DType.{dtype}]())",
        "{0} if True else 0",
        "same$({0})",
        "({0}, 1)[0]",
    ]
    for _ in range(rng.randint(0, 2)):
        value = rng.choice(disguises).format(f"({value})")
    return f"({value})", f"def same$(x: {name}) -> {name}:\n    return x\n"


def fusing(rng, version):
    dtype = rng.choice(["float32", "float32", "float64"])
    product = rng.choice(["a * b", "a * 0.1", "a * a", "a / 4", "a / 3", "ldexp(a, Int32(-120))"])
    value, same = _disguised(rng, product, dtype)
    other = rng.choice(["b", "a / 10", "floor(a)", "0.5", "b * b", "trunc(a * b)"])
    sides = rng.sample([value, other], 2)
    return {"a": dtype, "b": dtype}, [f"var r = {sides[0]} {rng.choice('+-')} {sides[1]}"], same


def cast_chain(rng, version):
    source = rng.choice(["float64"] * 3 + ["float32", "int64", "uint32", *NARROW[:4]])
    value, same = _disguised(
        rng, f"Float32({rng.choice(['a', 'Float64(a)', 'Float64(a) * 1.000000001'])})", "float32"
    )
    target = (
        source
        if source in NARROW and rng.random() < 0.7
        else rng.choice([*NARROW, "float16", "float64", "int32"])
    )
    return {"a": source}, [f"var near = {value}", f"var r = near.cast[DType.{target}]()"], same


def literals(rng, version):
    kind = rng.choice(NUMBERS)
    value = samples.folded(
        rng, "Float" if "float" in kind and rng.random() < 0.8 else "Int", rng.randint(1, 3)
    )
    body = rng.choice(
        [
            f"var r = {spell(kind)}({value})",
            f"var r: {spell(kind)} = {value}",
            f"var r = a + {value}",
            f"var r = {value}",
            f"var r = a < {value}",
        ]
    )
    return {"a": kind}, [body], ""


def overloads(rng, version):
    kinds = rng.sample(sorted({*NUMBERS, "UInt", "Bool"}), rng.randint(2, 3))
    declared = [
        f"def pick$(x: {spell(kind)}{rng.choice([''] * 4 + [', y: Int = 0'])}) -> Int:\n    return {n}\n"
        for n, kind in enumerate(kinds)
    ]
    if rng.random() < 0.2:
        declared.append("def pick$[dt: DType](x: Scalar[dt]) -> Int:\n    return 9\n")
    argument = rng.choice(["a"] * 4 + ["3", "2.5", "1 if a == a else 2"])
    return (
        {"a": rng.choice([*kinds, *kinds, "Int"])},
        [f"var r = pick$({argument})"],
        "".join(declared),
    )


def generics(rng, version):
    kind = rng.choice([*NUMBERS, "UInt"])
    dtype = rng.choice([{"Int": "int64", "UInt": "uint64"}.get(kind, kind), "uint8"])
    vector = kind not in ("Int", "UInt") and rng.random() < 0.4
    parameters, of = rng.choice(
        [
            ("dt: DType, w: Int", "SIMD[dt, w]"),
            ("dt: DType, w: Int, //", "SIMD[dt, w]"),
            *[("dt: DType", "Scalar[dt]")] * (not vector),
        ]
    )
    test = rng.choice([f"dt == DType.{dtype}", f"dt != DType.{dtype}"])
    declared = f"def by_type$[{parameters}](x: {of}) -> {of}:\n    comptime if {test}:\n        return x + 1\n    else:\n        return x * 3\n"
    if "w:" in parameters and release(version) >= release("1.1"):
        declared = declared.replace("w: Int", "w: SIMDLength")
    return {"a": kind + "[]" * vector}, ["var r = by_type$(a)"], declared


def tables(rng, version):
    kind = rng.choice(NUMBERS)
    makers = [
        samples.int_literal,
        *[samples.float_literal] * ("float" in kind),
        lambda _: f"{spell(kind)}(3)",
    ]
    styles = rng.sample(makers, rng.randint(1, 2))
    items, name = ", ".join(rng.choice(styles)(rng) for _ in range(4)), spell(kind)
    array = "InlineArray" if release(version) < release("1.1") else "Array"
    made = [
        f"= [{items}]",
        f": List[{name}] = [{items}]",
        f": {array}[{name}, 4] = [{items}]",
        f"= {array}[{name}, 4](fill=7)",
        f"= ({items})",
        "= listed$()",
    ]
    made += [f"= SIMD[DType.{kind}, 4]({items})"] * (kind != "Int")
    chosen, read = rng.choice(made), rng.choice(["t[i & 3]", "t[2]", "len(t)"])
    declared = f"def listed$() -> List[{name}]:\n    return [{items}]\n"
    read = "t[1]" if chosen.startswith("= (") else read
    if rng.random() < 0.25 and "listed" not in chosen:
        return (
            {"i": "Int"},
            ["var t = materialize[T$]()", f"var r = {read}"],
            f"comptime T$ {chosen}\n",
        )
    return {"i": "Int"}, [f"var t {chosen}", f"var r = {read}"], declared * ("listed" in chosen)


def built_tables(rng, version):
    """Tables that a loop fills, in the function itself or in another."""
    kind = rng.choice(NUMBERS)
    name, count = spell(kind), rng.randint(1, 9)
    item = rng.choice([f"{name}(k * k)", "step", f"{name}(k) + step", "3"])
    start, put = rng.choice(
        [
            (f"List[{name}]()", "t.append({})"),
            (f"List[{name}](capacity=4)", "t.append({})"),
            (f"List[{name}](length={count}, fill=1)", "t[k] = {}"),
            (f"List[{name}](length={count}, fill=2)", "t[k // 2] += {}"),
        ]
    )
    test = rng.choice(["k >= 0", "k % 3 != 1", "k > 2"])
    loop = [
        f"if {test}:",
        f"    {put.format(item)}",
        "else:",
        f"    {put.format('step * 2')}",
        "step += step",
    ]
    lines = [
        f"var t = {start}",
        f"var step = {name}(1)",
        f"for k in range({count}):",
        *indented(loop),
    ]
    if rng.random() < 0.5:
        return {"i": "Int"}, [*lines, "var r = t[i & 7]"], ""
    maker = "\n".join([f"def make$() -> List[{name}]:", *indented([*lines, "return t^"]), ""])
    return (
        {"i": "Int"},
        rng.choice([["var t = make$()", "var r = t[i & 7]"], ["var r = make$()[i & 3]"]]),
        maker,
    )


def modes(rng, version):
    """Strings and structs that name a mode, and types that are taken from values."""
    kind, (one, other) = rng.choice(INTEGERS[1:]), rng.choices(["up", "down"], k=2)
    symbol = rng.choice(["==", "!="])
    by_struct = (
        "@fieldwise_init\nstruct Mode$(ImplicitlyCopyable):\n    var n: Int\n    comptime up = Self(0)\n    comptime down = Self(1)\n"
        "    def __eq__(self, other: Self) -> Bool:\n        return self.n == other.n\n"
        "    def __ne__(self, other: Self) -> Bool:\n        return self.n > other.n\n"
    )
    name, body = (
        spell(kind),
        "        return type_of(x)(3) + x\n    return x.cast[type_of(x).dtype]()\n",
    )
    declared, call = rng.choice(
        [
            (
                f'def by$[m: StaticString](x: {name}) -> {name}:\n    comptime if m {symbol} "{one}":\n',
                f'by$["{other}"](a)',
            ),
            (
                f'def by$(x: {name}, m: String) -> {name}:\n    if m {symbol} "{one}":\n',
                f'by$(a, "{other}")',
            ),
            (
                f"{by_struct}def by$(x: {name}, m: Mode$) -> {name}:\n    if m {symbol} Mode$.{one}:\n",
                f"by$(a, Mode$.{other})",
            ),
        ]
    )
    return {"a": kind}, [f"var r = {call}"], declared + body


def effects(rng, version):
    """A call whose value is not needed still runs."""
    body = [EFFECT] if rng.random() < 0.4 else ["if x > 4:", f"    {EFFECT}"]
    declared = "\n".join(["def loud$(x: UInt8) -> UInt8:", *indented([*body, "return x"]), ""])
    declared += "def second$(x: UInt8, y: UInt8) -> UInt8:\n    return y\n"
    statement = rng.choice(
        [
            "_ = loud$(a)",
            "var unused = loud$(a)",
            'debug_assert(a <= 255, "bad ", loud$(a))',
            'debug_assert(a <= 255, "bad " + String(loud$(a)))',
            'debug_assert(a < 9, "bad ", a)',
            "r = (loud$(a), a)[1]",
            "r = second$(loud$(a), a)",
            "r += UInt8(len((loud$(a), a)))",
            "r = loud$(a) * 0",
            "r = a if True else loud$(a)",
            "r = a if a > 4 else loud$(a)",
            "r = a.gt(4).select(a, loud$(a))",
            "r += UInt8(a > 4 or loud$(a) > 1)",
            "r += UInt8(a in [a, loud$(a)])",
            "r += UInt8(1 < loud$(a) < 3)",
            "r += UInt8(a < 5 < loud$(a))",
            "var both = (a, loud$(a))",
        ]
    )
    return {"a": "uint8"}, ["var r = a", statement], declared


def structs(rng, version):
    kind, old = rng.choice(INTEGERS), release(version) < release("0.26.2")
    name, members = spell(kind), []
    extra = rng.choice([[], [], [EFFECT], ["self.raw += 1"]])
    if rng.random() < 0.4:
        head = "__copyinit__(out self, copy: Self)" if old else "__init__(out self, *, copy: Self)"
        members += [f"def {head}:", *indented(["self.raw = copy.raw", *extra])]
    if rng.random() < 0.3:
        members += [
            f"def {'__del__' if release(version) < release('1.1') else '__deinit__'}(deinit self):",
            f"    {rng.choice([EFFECT, 'pass'])}",
        ]
    fieldwise = rng.random() < 0.5
    if not fieldwise:
        members += [
            "@implicit",
            f"def __init__(out self, raw: {name} = 5):",
            f"    self.raw = raw{rng.choice(['', ' & 15'])}",
        ]
    members += [
        f"def twice(self) -> {name}:",
        "    return self.raw * Self.TWO",
        "@staticmethod",
        f"def of(x: {name}) -> Self:",
        "    return Self(x + 1)",
    ]
    declared = "\n".join(
        [
            *["@fieldwise_init"] * fieldwise,
            "struct Box$(ImplicitlyCopyable, Movable):",
            *indented([f"comptime TWO: {name} = 2", f"var raw: {name}", *members]),
            "",
        ]
    )
    made = rng.choice(
        [
            "= Box$(a)",
            "= Box$.of(a)",
            "= Box$(raw=a)",
            "= Box$(3)",
            "= Box$(a) if a > 3 else Box$.of(a)",
            *["= Box$()", ": Box$ = a"] * (not fieldwise),
        ]
    )
    copy = rng.choice(["var other = box", "var other = box.copy()", "var other = Box$(box.raw)"])
    return (
        {"a": kind},
        [f"var box {made}", copy, "other.raw ^= 1", "var r = other.twice() + box.raw"],
        declared,
    )


def scopes(rng, version):
    """Locals, arguments and the project's own functions that hide other names."""
    hidden = rng.choice(["min", "abs", "K$", "floor"])
    declared = "comptime K$ = 3\ndef inner$(K$: Int) -> Int:\n    return K$ + 1\n"
    body = rng.choice(
        [
            [f"var {hidden} = a + 1", f"var r = {hidden} * 2"],
            ["var r = inner$(a) + K$"],
            [
                "var r = a",
                "if a > 3:",
                f"    var {hidden} = a * 5",
                f"    r = {hidden}",
                "r = min(r, K$ * 9)",
            ],
            ["var r = a", "for a in range(3):", "    r += a", "r *= a"],
            ["var k = a", "var r = 0", "if a > 2:", "    var k = 7", "    r = k", "r += k"],
        ]
    )
    return {"a": "Int"}, body, declared


def imports(rng, version):
    """Modules that offer the same names, reached in every way."""
    name = rng.choice(["K", "K", "_K", "f", "f", "round", "floor"])
    is_function = name not in ("K", "_K")

    def definition(n):
        kind = rng.choice(["Float32"] * 6 + ["Float64"])
        return (
            f"def {name}(x: {kind}) -> {kind}:\n    return x + {n}\n"
            if is_function
            else f"comptime {name} = {n}\n"
        )

    modules = {
        "one$.mojo": definition(1),
        "two$.mojo": definition(2),
        "pack$/deep.mojo": definition(3),
    }
    modules["pack$/__init__.mojo"] = rng.choice(
        [f"from .deep import {name}\n", "from .deep import *\n", definition(4)]
    )
    modules["relay$.mojo"] = "".join(
        rng.sample(
            ["from one$ import *\n", "from two$ import *\n", f"from pack$ import {name}\n"],
            rng.randint(1, 2),
        )
    )
    homes = ["one$", "two$", "pack$", "pack$.deep", "relay$"]
    lines = [
        f"from {home} import {rng.choice(['*', '*', name])}"
        for home in rng.sample(homes, rng.randint(1, 3))
    ]
    lines += [definition(5)] * (rng.random() < 0.15)
    spelled, roll = name, rng.random()
    if roll < 0.15:
        lines, spelled = [*lines, f"import {rng.choice(homes)} as near"], f"near.{name}"
    elif roll < 0.3:
        lines, spelled = [*lines, f"from {rng.choice(homes)} import {name} as other"], "other"
    local = [f"from {rng.choice(homes)} import {rng.choice(['*', name, name])}"] * (
        0.3 < roll < 0.5
    )
    use = f"return {spelled}(a)" if is_function else f"return a + {spelled}"
    user = ["def use$(a: Float32) -> Float32:", *indented([*local, use])]
    modules["user$.mojo"] = "\n".join([*lines, *user, ""])
    return {"a": "float32"}, ["var r = use$(a)"], "from user$ import use$", modules


TRAPS = [
    fusing,
    fusing,
    cast_chain,
    cast_chain,
    literals,
    literals,
    literals,
    overloads,
    generics,
    tables,
    built_tables,
    modes,
    effects,
    structs,
    scopes,
    imports,
]


def probe(seed, version):
    rng = random.Random(seed)
    trap = rng.choice(TRAPS)
    inputs, body, declarations, *modules = trap(rng, version)
    return Probe(
        f"{trap.__name__} {seed}", inputs, body, rng.choice([2, 16]), declarations, *modules
    )
