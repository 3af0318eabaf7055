"""A probe for every combination of rules/operations.toml, and how to spell each form."""

import random
from functools import cache, partial

from migrator.catalog.tables import table
from migrator.catalog.versions import release
from migrator.graph.library.modelled import PLACEHOLDER, combinations
from migrator.prover import ir
from tests.differential import samples
from tests.differential.probes import Probe, dtype_of, spell

FORMS = list(
    dict.fromkeys(form for entry in table("operations")["operations"] for form in entry["forms"])
)
EVERY = [(form, kinds) for form in FORMS for kinds in sorted(combinations(form))]
BFLOAT16_CHOICE = ("_ if ... else _", ("bfloat16", "bfloat16"))
"""The compiler may pass these through Float32, which the manual gives as a limit."""
POINTER = "Pointer(to={0}).unsafe_bitcast[{1}]()"


_CONVERTING = (
    "T(",
    "_.cast",
    "bitcast",
    "_ **",
    "pow",
    "range",
    "table",
    "if",
    "declare",
    "assign",
)
_FAILING_LATE = {
    ("T(_)", ("float32", "Bool")),
    ("T(_)", ("float64", "Bool")),
    ("T(_)", ("Int", "FloatLiteral")),
    ("pow(_, _)", ("float32", "FloatLiteral")),
    ("_ ** _", ("IntLiteral", "float32")),
    ("_ ** _", ("IntLiteral", "float64")),
    ("_ ** _", ("FloatLiteral", "float32")),
}


@cache
def offered(version):
    """The combinations that are worth trying. What 1.0 took away would only cost compilations."""

    def is_gone(form, kinds):
        mixes = {"Int", "IntChoice"} & set(kinds) and set(kinds) - {
            "Int",
            "IntChoice",
            "IntLiteral",
        }
        return (form, kinds) in _FAILING_LATE or (mixes and not form.startswith(_CONVERTING))

    return [each for each in EVERY if release(version) < release("1.0") or not is_gone(*each)]


def label(form, kinds):
    return f"{form} on {' '.join(kinds)}"


def probe(form, kinds, seed):
    rng, inputs = random.Random(f"{seed} {label(form, kinds)}"), {}

    def operand(kind):
        if kind.endswith(("Literal", "Choice")):
            make = partial(samples.literal, kind=kind, short=kinds[0] in ir.HALVES)
            return (
                make(rng)
                if kind.endswith("Literal")
                else f"({make(rng)} if {operand('Bool')} else {make(rng)})"
            )
        name = f"x{len(inputs)}"
        inputs[name] = kind
        return name

    if "struct" in kinds:
        a, b, c = map(operand, ("uint8", "uint8", "Bool"))
        body = [f"var r = (Box$({a}) if {c} else Box$({b})).raw"]
        declarations = "@fieldwise_init\nstruct Box$(ImplicitlyCopyable):\n    var raw: UInt8\n"
    elif (form, kinds) == BFLOAT16_CHOICE:
        normal = "bitcast[DType.bfloat16](({} | 0x0080) & 0xFEFF)"
        body, declarations = statements(
            rng,
            form,
            kinds,
            lambda kind: operand(kind) if kind == "Bool" else normal.format(operand("uint16")),
            "r",
        )
    else:
        body, declarations = statements(rng, form, kinds, operand, "r")
    return Probe(label(form, kinds), inputs, body, rng.choice([2, 4, 16]), declarations)


def statements(rng, form, kinds, operand, r):
    """Statements that apply a form and leave the result in a new variable, and what they call."""
    value = expression(rng, form, kinds, operand)
    if value is not None:
        return [f"var {r} = {value}"], ""
    word, kind = form.split()[0], kinds[0]
    if word == "declare":
        return [f"var {r}: {spell(kind)} = {operand(kinds[1])}"], ""
    if word == "assign":
        return [f"var {r} = {operand(kind)}", f"{r} = {operand(kinds[1])}"], ""
    if word == "element":
        items = f"[{operand(kinds[1])}, {operand(kinds[1])}]"
        return [
            f"var {r}_items: List[{spell(kind)}] = {items}",
            f"var {r} = {r}_items[{rng.randint(0, 1)}]",
        ], ""
    if word == "pass":
        return [
            f"var {r} = {r}_$({operand(kinds[1])})"
        ], f"def {r}_$(x: {spell(kind)}) -> {spell(kind)}:\n    return x\n"
    if word == "return":
        is_literal = kinds[1].endswith(("Literal", "Choice"))
        given = "Bool" if is_literal else kinds[1]
        make = partial(samples.literal, kind=kinds[1], short=kind in ir.HALVES)
        result = (
            "x"
            if not is_literal
            else make(rng)
            if "Literal" in kinds[1]
            else f"{make(rng)} if x else {make(rng)}"
        )
        return [
            f"var {r} = {r}_$({operand(given)})"
        ], f"def {r}_$(x: {spell(given)}) -> {spell(kind)}:\n    return {result}\n"
    if word == "if":
        return [f"var {r} = 1", f"if {operand(kind)}:", f"    {r} = 2"], ""
    if word == "table[_]":
        items = ", ".join(
            samples.float_literal(rng) if rng.random() < 0.05 else str(n * n) for n in range(9)
        )
        at = str(rng.randint(0, 8)) if kind == "IntLiteral" else operand(kind)
        return [f"var {r}_items: List[Float64] = [{items}]", f"var {r} = {r}_items[{at}]"], ""
    if word.startswith("range"):
        bounds = [
            str(rng.randint(-9, 40)) if each == "IntLiteral" else operand(each) for each in kinds
        ]
        bounds[2:] = [str(rng.choice([1, 2, 7, -1, -3])) for _ in bounds[2:]]
        step = "i" if set(kinds) <= {"Int", "IntLiteral"} else "1"
        loop = [
            f"for i in range({', '.join(bounds)}):",
            f"    {r} = {r} * 3 + {step}",
            f"    {r}_turns += 1",
        ]
        return [
            f"var {r} = 0",
            f"var {r}_turns = 0",
            *loop,
            f"    if {r}_turns > 40:",
            "        break",
        ], ""
    if word.startswith("alloc"):
        store = rng.choice(["{}[] = {}", "{}.unsafe_write({})", "{}.unsafe_store({})"])
        cell = rng.choice(["unsafe_alloc[{}](1)", "stack_allocation[1, {}]()"]).format(spell(kind))
        read = f"{r}_cell.unsafe_bitcast[UInt{ir.width(kind)}]()" + rng.choice(
            ["[]", ".unsafe_load()"]
        )
        lines = [
            f"var {r}_cell = {cell}",
            store.format(f"{r}_cell", operand(kind)),
            f"var {r} = {read}",
        ]
        return lines + [f"{r}_cell.unsafe_free()"] * ("unsafe" in cell), ""
    if word.startswith("memcpy"):
        lane, count = rng.choice([("UInt8", ir.width(kind) // 8), (spell(kind), 1)])
        ends = [POINTER.format(each, lane) for each in (r, f"{r}_held")]
        lines = [f"var {r} = {operand(kind)}", f"var {r}_held = {operand(kinds[1])}"]
        return [*lines, f"unsafe_memcpy(dest={ends[0]}, src={ends[1]}, count={count})"], ""
    if word.startswith("Pointer"):
        at = rng.randrange(ir.width(kind) // ir.width(kinds[1]))
        pointer = POINTER.format(r if "=" in form.split() else f"{r}_held", spell(kinds[1]))
        if "=" in form.split():
            return [
                f"var {r} = {operand(kind)}",
                f"{pointer}[unsafe_offset={at}] = {operand(kinds[1])}",
            ], ""
        read = f"[unsafe_offset={at}]" if at else rng.choice(["[]", "[unsafe_offset=0]", ".load()"])
        return [f"var {r}_held = {operand(kind)}", f"var {r} = {pointer}{read}"], ""
    symbol = form.split()[1]
    is_distance = symbol in ("<<=", ">>=") and kinds[1] == "IntLiteral"
    right = _distance(rng, kind) if is_distance else operand(kinds[1])
    return [f"var {r} = {operand(kind)}", f"{r} {symbol} {right}"], ""


def _distance(rng, kind):
    return str(rng.randrange(70 if kind.startswith("Int") else ir.width(dtype_of(kind))))


def is_expression(form):
    first, *rest = form.split()
    is_update = len(rest) == 2 and rest[0].endswith("=") and rest[0] not in ("==", "!=", "<=", ">=")
    is_word = first in ("declare", "assign", "element", "pass", "return", "if")
    return not (
        is_update or is_word or first.startswith(("table", "range", "Pointer", "alloc", "memcpy"))
    )


def expression(rng, form, kinds, operand):
    """A form as one expression, where it is one. `operand` gives an expression of a type."""
    if not is_expression(form):
        return None
    if form == "bitcast[D](_)":
        return _bitcast(rng, *kinds, operand)
    if " in " in form:
        items = ", ".join(operand(kinds[1][1:-1]) for _ in range(3))
        return f"({operand(kinds[0])}{form[1:-1]}{rng.choice(['[{}]', '({})']).format(items)})"
    values = []
    for at, (mark, kind) in enumerate(zip(PLACEHOLDER.findall(form), kinds, strict=True)):
        if mark != "_":
            values.append(spell(kind) if mark == "T" else f"DType.{dtype_of(kind)}")
        elif form in ("_ ** _", "pow(_, _)") and at == 0:
            values.append(
                {"IntLiteral": "2", "FloatLiteral": "2.0"}.get(kind) or f"{spell(kind)}(2)"
            )
        elif (
            at
            and kind.endswith("Literal")
            and form.startswith(("_ **", "pow", "ldexp"))
            and rng.random() < 0.9
        ):
            values.append(
                f"({rng.randint(-130, 130) if rng.random() < 0.5 else rng.randint(0, 62)}{'.0' * ('Float' in kind)})"
            )
        elif at and kind == "IntLiteral" and ("<<" in form or ">>" in form):
            values.append(_distance(rng, kinds[0]))
        else:
            values.append(operand(kind))
    if "..." in form:
        form = form.replace("...", operand("Bool"))
    filled = iter(values)
    text = PLACEHOLDER.sub(lambda _: next(filled), form)
    if form.startswith(("frexp", "divmod")):
        return f"{text}[{rng.randint(0, 1)}]"
    return (
        text
        if text.endswith((")", "]")) and " " not in form.partition("(")[0] and form[0] not in "+-~"
        else f"({text})"
    )


def _bitcast(rng, dtype, source, operand):
    head = f"bitcast[DType.{dtype}"
    if source.startswith("["):
        lane = source[1:-1]
        lanes = [operand(lane) for _ in range(ir.width(dtype) // ir.width(lane))]
        return f"{head}, 1](SIMD[DType.{lane}, {len(lanes)}]({', '.join(lanes)}))"
    count = ir.width(dtype_of(source)) // ir.width(dtype)
    if count > 1:
        return f"{head}, {count}]({operand(source)})[{rng.randrange(count)}]"
    return f"{head}{rng.choice(['', ', WIDTH' if source.endswith('[]') else ', 1'])}]({operand(source)})"
