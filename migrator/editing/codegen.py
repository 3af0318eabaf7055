"""Write Mojo for fitted conversions and native casts, from rules/templates.toml."""

import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, replace
from string import Template

from migrator.catalog.formats import FORMATS, Format
from migrator.catalog.stdlib import spell_scalar
from migrator.catalog.tables import table
from migrator.prover.domains.steps import INFINITY, SIGN, as_float
from migrator.prover.fit import Guard, Shape, increment
from migrator.prover.ir import width
from migrator.prover.verdicts import decimal

Branch = tuple[str, str, list[str]]
"""A condition, its comment and its statements."""

_LOCALS = ("bits", "sign", "magnitude", "code", "odd", "shift", "digits", "size")


def float_literal(value: float) -> str:
    """As the formatter spells it."""
    return decimal(value).replace("e+", "e")


@dataclass(frozen=True)
class Ends:
    """How a conversion's body meets its signature."""

    argument: str
    code_dtype: str
    float_dtype: str = "float32"
    format_name: str = ""
    """The spelling of the format's DType."""
    builtin: str = ""
    """`Int` or `UInt`, where the code is held in one."""
    scale: str = ""
    quotient: str = ""
    """For an encoder with a scale, the expression that applies it to the argument."""
    bitcast: str = "bitcast"
    isinf: str = "isinf"
    isnan: str = "isnan"
    inf: str = "inf"
    nan: str = "nan"
    vector: bool = False
    taken: tuple[str, ...] = ()
    """Other names that a local must not have."""
    float_name: str = ""
    """The project's own name for the DType of the floats, if the old code had one."""

    def free(self, name: str) -> str:
        """Return a name for a local that nothing else in its function has."""
        while name in (self.argument, self.scale, *self.taken):
            name = f"raw_{name}"
        return name

    def unscaled(self, argument: str) -> "Ends":
        """Return the ends of the code that converts a value to which the scale has been applied."""
        taken = (*self.taken, self.argument, self.scale)
        return replace(self, argument=argument, scale="", taken=taken)


def _fill(section: str, key: str, **values: object) -> list[str]:
    return Template(table("templates")[section][key]).substitute(values).splitlines()


def _hex(number: int) -> str:
    return f"0x{number:X}" if number > 1 else str(number)


def partly_scaled(
    write: Callable[[Ends], list[str]], encodes: bool, ends: Ends, skipped_by: tuple[str, ...]
) -> list[str]:
    """The body that `write` gives, with a scale that leaves these kinds of value as they are."""
    local = ends.free("scaled" if encodes else "unscaled")
    value = ends.argument if encodes else local
    tests = (_fill("unscaled", kind, value=value, isinf=ends.isinf)[0] for kind in skipped_by)
    scaled = ends.quotient if encodes else f"{local} * {ends.scale}"
    choice = f"{value} if {' or '.join(tests)} else {scaled}"
    plain = ends.unscaled(local if encodes else ends.argument)
    if encodes:
        return [f"var {local} = {choice}", *write(plain)]
    *lines, last = write(plain)
    return [*lines, f"var {local} = {last.removeprefix('return ')}", f"return {choice}"]


def _times(ends: Ends) -> str:
    return " * %" if ends.scale else ""


def _stored(code: str, form: Format, ends: Ends) -> str:
    if ends.builtin:
        return f"{ends.builtin}({code})"
    if ends.code_dtype in FORMATS:
        return f"{ends.bitcast}[{ends.format_name}]({spell_scalar(form.storage)}({code}))"
    return f"{spell_scalar(ends.code_dtype)}({code})"


def _finish(lines: list[str], ends: Ends) -> list[str]:
    """Put the arguments in for `@` and `%`, and keep the locals out of their way."""
    for name in _LOCALS:
        lines = [re.sub(rf"\b{name}\b", ends.free(name), each) for each in lines]
    return [each.replace("@", ends.argument).replace("%", ends.scale) for each in lines]


def _result(guard: Guard, sign_bit: int, positive_test: str) -> str:
    if guard.negative == guard.positive:
        return _hex(guard.positive)
    if sign_bit and guard.negative == guard.positive | sign_bit:
        return f"sign | {_hex(guard.positive)}" if guard.positive else "sign"
    return f"UInt32({_hex(guard.positive)} if {positive_test} else {_hex(guard.negative)})"


def _ladder(guards: tuple[Guard, ...], top: int) -> tuple[list[tuple[str, Guard]], int]:
    """A test for each guard, from the top down and then from zero up; and where the core starts."""
    rest, tests, bottom = list(guards), [], 0
    while rest and rest[-1].end == top:
        guard = rest.pop()
        top = guard.start
        tests.append((f"magnitude {'==' if guard.end == top + 1 else '>='} {_hex(top)}", guard))
    for guard in rest:
        if guard.end == guard.start + 1:
            test = f"magnitude == {_hex(guard.start)}"
        else:
            test = (
                "" if guard.start == bottom else f"magnitude >= {_hex(guard.start)} and "
            ) + f"magnitude < {_hex(guard.end)}"
        bottom = guard.end if guard.start == bottom else bottom
        tests.append((test, guard))
    return tests, bottom


def _branches(variable: str, branches: list[Branch], otherwise: list[str]) -> list[str]:
    if not branches:
        return [*otherwise[:-1], f"var {otherwise[-1]}"]
    lines = [f"var {variable}: UInt32"]
    for number, (test, comment, body) in enumerate(branches):
        head = f"{'elif' if number else 'if'} {test}:"
        fits = comment and len(head) + len(comment) <= 72
        lines += [f"{head}  # {comment}" if fits else head, *(f"    {each}" for each in body)]
    return [*lines, "else:", *(f"    {each}" for each in otherwise)]


def _without_twins(branches: list[Branch]) -> list[Branch]:
    merged: list[Branch] = []
    for test, comment, body in branches:
        if merged and merged[-1][2] == body and " and " not in test + merged[-1][0]:
            test, comment = f"{merged.pop()[0]} or {test}", ""
        merged.append((test, comment, body))
    return merged


def _size_test(size: str, way: str, bits: int) -> str:
    """`size >= x` or `size < x`, for the Float32 with these bits, spelled the plainer way."""
    other = {">=": ">", "<": "<="}[way]
    return min(
        (
            f"{size} {w} {float_literal(as_float(b))}"
            for w, b in ((way, bits), (other, bits - 1))
            if b != INFINITY
        ),
        key=len,
    )


def _on_floats(test: str, ends: Ends) -> str:
    """A test on the bits of a magnitude, as one on the number itself."""

    def spelled(found: re.Match[str]) -> str:
        way, bits = found[1], int(found[2], 0)
        if bits == INFINITY:
            return {">": f"{ends.isnan}(@)", "<": f"not {ends.isinf}(@)"}.get(
                way, f"{ends.isinf}(@)"
            )
        if way == "==":
            return f"abs(@) == {float_literal(as_float(bits))}" if bits else "@ == 0"
        return _size_test("abs(@)", way, bits)

    return re.sub(r"magnitude ([<>=]+) (\w+)", spelled, test)


def _signed(shape: Shape, expression: str) -> str:
    return f"sign | ({expression})" if shape.signed else expression


def _encoder_branches(shape: Shape, form: Format, ends: Ends) -> tuple[list[Branch], list[str]]:
    sign_bit, shift = form.sign_bit, 23 - form.mantissa
    branches: list[Branch] = []
    if shape.negative_shape:
        inner, otherwise = _encoder_branches(shape.negative_shape, form, ends)
        body = _branches("code", inner, otherwise)[1:] if inner else otherwise
        branches.append((f"bits >= {_hex(SIGN)}", "negative", body))
    if shape.nan != "core":
        payload = _fill(
            "encoder",
            "payload",
            base=_hex(shape.nan_base),
            shift=shift,
            mask=_hex((1 << form.mantissa) - 1),
        )[0]
        code = (
            _result(shape.nan, sign_bit, "bits < 0x80000000")
            if isinstance(shape.nan, Guard)
            else f"sign | {payload}"
        )
        branches.append((f"magnitude > {_hex(INFINITY)}", "", [f"code = {code}"]))
    if shape.negatives:
        first, code_of_negatives = shape.negatives
        zero = next((each.positive for each in shape.guards if each.start == 0), 0)
        test = "@ < 0" if first > SIGN else "@ <= 0" if zero == code_of_negatives else ""
        test = test if shape.nan != "core" else ""
        by_bits = f"bits {'>=' if first == SIGN else '>'} {_hex(SIGN)}"
        branches.append(
            (test or by_bits, "negative" * (not test), [f"code = {_hex(code_of_negatives)}"])
        )
    tests, bottom = _ladder(shape.guards, INFINITY + 1)
    branches += [
        (test, "", [f"code = {_result(g, sign_bit, 'bits < 0x80000000')}"]) for test, g in tests
    ]
    if form.exponent < 8 and bottom < form.min_normal_bits:
        body = _fill("encoder", "subnormal", top=151 - form.mantissa - form.bias)
        body += table("templates")["encoder"]["subnormal-rounding"][shape.rounding].splitlines()
        branches.append(
            (
                f"magnitude < {_hex(form.min_normal_bits)}",
                "subnormal",
                [*body, f"code = {_signed(shape, 'digits >> shift')}"],
            )
        )
    added = increment(shape.rounding, shift)
    total = (
        "magnitude" + f" - {_rebias(form)}" * (form.bias != 127) + f" + {_hex(added)}" * bool(added)
    )
    core = _fill("encoder", "odd", shift=shift) if shape.rounding == "even" else []
    total += " + odd" * bool(core)
    core.append(
        "code = "
        f"{_signed(shape, f'({total}) >> {shift}' if ' ' in total else f'{total} >> {shift}')}"
    )
    if shape.nan != "core":  # Else a NaN must compare as its bits do.
        branches = [(_on_floats(test, ends), comment, body) for test, comment, body in branches]
    return _without_twins(branches), core


def _rebias(form: Format) -> str:
    return f"((127 - {form.bias}) << 23)"


def encoder_body(shape: Shape, form: Format, ends: Ends) -> list[str]:
    if ends.scale:
        name = ends.free("scaled")
        return [f"var {name} = {ends.quotient}", *encoder_body(shape, form, ends.unscaled(name))]
    ladder = _branches("code", *_encoder_branches(shape, form, ends))
    lines = _fill("encoder", "bits", bitcast=ends.bitcast)
    if any(re.search(r"\bsign\b", each) for each in ladder):
        lines += _fill("encoder", "sign", distance=32 - form.bits, sign_bit=_hex(form.sign_bit))
    return _finish(
        [*lines, *_fill("encoder", "magnitude"), *ladder, f"return {_stored('code', form, ends)}"],
        ends,
    )


def decoder_body(shape: Shape, form: Format, ends: Ends) -> list[str]:
    shift = 23 - form.mantissa
    if ends.code_dtype in FORMATS:
        lines = [f"var code = UInt32({ends.bitcast}[DType.{form.storage}](@))"]
    else:
        lines = ["var code = UInt32(@)"]
    tests, bottom = _ladder(shape.guards, form.magnitudes)
    positive = f"code & {_hex(form.sign_bit)} == 0"
    branches: list[Branch] = [
        (
            test,
            float_literal(as_float(g.positive)).replace("inf", "infinity").replace("nan", "NaN"),
            [f"bits = {_result(g, SIGN * form.signed, positive)}"],
        )
        for test, g in tests
    ]
    if shape.nan == "payload":
        special = _signed(shape, f"{_hex(INFINITY)} | (magnitude << {shift})")
        top = f"magnitude >= {_hex(form.largest + 1)}"
        branches.append((top, "infinity or NaN", [f"bits = {special}"]))
    if form.exponent < 8 and bottom < 1 << form.mantissa:
        body = _fill("decoder", "subnormal", unit=repr(2.0 ** (1 - form.bias - form.mantissa)))
        body.append(f"bits = {'sign | ' * shape.signed}{ends.bitcast}[DType.uint32](size)")
        branches.append((f"magnitude < {_hex(1 << form.mantissa)}", "subnormal", body))
    core = (
        f"(magnitude << {shift}) + {_rebias(form)}" if form.bias != 127 else f"magnitude << {shift}"
    )
    if not branches and shape.signed and width(ends.code_dtype) == form.bits:
        lines.append(f"var bits = code << {shift}")
    else:
        ladder = _branches("bits", _without_twins(branches), [f"bits = {_signed(shape, core)}"])
        if any(re.search(r"\bsign\b", each) for each in ladder):
            lines += _fill("decoder", "sign", sign_bit=_hex(form.sign_bit), distance=32 - form.bits)
        if form.signed or width(ends.code_dtype) > form.bits:
            lines += [*_fill("decoder", "magnitude", mask=_hex(form.magnitudes - 1)), *ladder]
        else:
            lines += [each.replace("magnitude", "code") for each in ladder]
    widened = f".cast[DType.{ends.float_dtype}]()" * (ends.float_dtype != "float32")
    return _finish(
        [*lines, f"return {ends.bitcast}[DType.float32](bits){widened}{_times(ends)}"], ends
    )


def docstring(paragraphs: list[str]) -> str:
    prose = "\n\n".join(
        textwrap.fill(each, 76 if number else 73) for number, each in enumerate(paragraphs)
    )
    return f'"""{prose}\n"""' if "\n" in prose or len(prose) > 70 else f'"""{prose}"""'


def function(header: str, doc: list[str], body: list[str]) -> str:
    """A whole function. Each item of `doc` is a paragraph."""
    return f"{header}:\n" + textwrap.indent("\n".join([docstring(doc), *body]), "    ") + "\n"
