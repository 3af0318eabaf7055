"""Write Mojo for the compiler's cast behind guards: as a function's body, or as one expression."""

import math
import re
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from migrator.catalog.formats import FORMATS, Format
from migrator.catalog.stdlib import spell_scalar
from migrator.editing.codegen import Ends, float_literal
from migrator.prover.domains.steps import INFINITY, SIGN, as_float
from migrator.prover.fit import Guard, Shape

_METHODS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq"}
_WIDEST = 72
_TYPED_LITERAL = re.compile(r"^\w+\((-?\d[\w.+-]*)\)$")
NO_GUARDS = Shape((), True)


class _Case(NamedTuple):
    tests: list[str]
    """Any of them is enough."""
    result: str


def guarded_body(shape: Shape, form: Format, encodes: bool, ends: Ends) -> list[str]:
    """Only the bare cast takes a scale."""
    if ends.scale and encodes:
        ends = ends.unscaled(f"({ends.quotient})")
    writer = _Writer(shape, form, ends, has_locals=True)
    cases, core = writer.encoder() if encodes else writer.decoder()
    lines = writer.locals
    if ends.vector and cases:
        name = writer.local("result", core)
        steps = [f"{name} = {_select(each, name)}" for each in cases[::-1]]
        return [*lines, *steps[:-1], f"return {steps[-1].partition(' = ')[2]}"]
    lines += _returns(cases)
    return [*lines, f"return {core}" + f" * {ends.scale}" * bool(ends.scale and not encodes)]


def guard_lines(
    shape: Shape, form: Format, encodes: bool, ends: Ends, *, tests_the_sign: bool
) -> list[str]:
    """Return just the guards, to stand ahead of other code. They declare no variable."""
    writer = _Writer(shape, form, ends, has_locals=False, tests_the_sign=tests_the_sign)
    cases = (writer.encoder() if encodes else writer.decoder())[0]
    plain = (case._replace(result=_TYPED_LITERAL.sub(r"\1", case.result)) for case in cases)
    return _returns(list(plain))


def _returns(cases: list[_Case]) -> list[str]:
    rows = ((f"if {' or '.join(case.tests)}:", f"    return {case.result}") for case in cases)
    return [row for pair in rows for row in pair]


def guarded_expression(shape: Shape, form: Format, encodes: bool, ends: Ends) -> str:
    """With guards, it evaluates the argument more than once."""
    writer = _Writer(shape, form, ends, has_locals=False, is_statement=False)
    cases, whole = writer.encoder() if encodes else writer.decoder()
    for each in cases[::-1]:
        whole = (
            _select(each, whole)
            if ends.vector
            else f"{each.result} if {' or '.join(each.tests)} else {whole}"
        )
    return whole


def _select(case: _Case, otherwise: str) -> str:
    test = case.tests[0] if len(case.tests) == 1 else f"({' | '.join(case.tests)})"
    return f"{test}.select({case.result}, {otherwise})"


def _takes_negatives(shape: Shape) -> bool:
    """Return whether the lowest guard, as `x < bound`, gives negative inputs their code too."""
    if not shape.negatives or not shape.guards:
        return False
    lowest = shape.guards[0]
    is_a_range = lowest.start == 0 and 1 < lowest.end <= INFINITY
    return is_a_range and lowest.positive == lowest.negative == shape.negatives[1]


@dataclass
class _Writer:
    shape: Shape
    form: Format
    ends: Ends
    has_locals: bool
    tests_the_sign: bool = True
    is_statement: bool = True
    """Whether each guard becomes an `if`, and no part of one expression."""
    locals: list[str] = field(default_factory=list)

    def local(self, name: str, value: str) -> str:
        if not self.has_locals:
            return value
        name = self.ends.free(name)
        self.locals += [each for each in [f"var {name} = {value}"] if each not in self.locals]
        return name

    def _compare(self, value: str, operator: str, bound: str) -> str:
        if self.ends.vector:
            return f"{value}.{_METHODS[operator]}({bound})"
        return f"{value} {operator} {bound}"

    def _all(self, tests: list[str]) -> str:
        if self.ends.vector and tests[1:]:
            return f"({' & '.join(tests)})"
        return " and ".join(tests)

    def _hex(self, code: int) -> str:
        return f"0x{code:0{self.form.bits // 4}X}" if code else "0"

    def _typed(self, literal: str, dtype: str) -> str:
        """A `return` gives a literal its type. Elsewhere it needs one."""
        is_plain = self.has_locals and not self.ends.vector
        return literal if is_plain else f"{self.ends.builtin or spell_scalar(dtype)}({literal})"

    def encoder(self) -> tuple[list[_Case], str]:
        shape, ends, value = self.shape, self.ends, self.ends.argument
        found: list[tuple[str, str]] = []
        if isinstance(shape.nan, Guard):
            found.append((f"{ends.isnan}({value})", self._code(shape.nan)))
        if shape.negatives and self.tests_the_sign and not _takes_negatives(shape):
            first, code = shape.negatives
            test = self._compare(value, "<=" if first == SIGN else "<", "0")
            found.append((test, self._code(Guard(0, 0, code, code))))
        found += [(self._range(each), self._code(each)) for each in shape.guards]
        cases: list[_Case] = []
        for test, result in found:
            if cases and cases[-1].result == result:
                cases[-1].tests.append(test)
            else:
                cases.append(_Case([test], result))
        cast = f"{value if shape.signed else f'abs({value})'}.cast[{ends.format_name}]()"
        if ends.code_dtype in FORMATS:
            return cases, cast
        bits = f"{ends.bitcast}[DType.{self.form.storage}]({cast})"
        stored = self._stored(bits)
        if len(stored) > _WIDEST - len("return ") and stored != bits:
            stored = self._stored(self.local("code", bits))
        return cases, stored

    def _range(self, guard: Guard) -> str:
        value = self.ends.argument
        if (guard.start, guard.end) == (0, 1):
            return self._compare(value, "==", "0")
        if guard.start == INFINITY:
            return f"{self.ends.isinf}({value})"
        size = value if self.shape.negatives else f"abs({value})"
        if guard.end == guard.start + 1:
            return self._compare(size, "==", float_literal(as_float(guard.start)))
        low = [(">=", guard.start), (">", guard.start - 1)] * (guard.start > 0)
        high = [("<", guard.end), ("<=", guard.end - 1)] * (guard.end <= INFINITY)
        spelled = (
            [
                self._compare(size, way, float_literal(as_float(bits)))
                for way, bits in each
                if bits != INFINITY
            ]
            for each in (low, high)
        )
        return self._all([min(each, key=len) for each in spelled if each])

    def _code(self, guard: Guard) -> str:
        form, ends, code = self.form, self.ends, self._hex(guard.positive)
        if guard.negative == guard.positive:
            if ends.code_dtype == form.storage or ends.code_dtype[0] == "u" or ends.builtin:
                return self._typed(code, ends.code_dtype)
            return self._stored(f"{spell_scalar(form.storage)}({code})")
        top = f"{ends.bitcast}[DType.uint32]({ends.argument}) >> {32 - form.bits}"
        narrow = (
            f"({top}).cast[DType.{form.storage}]()"
            if ends.vector
            else f"{spell_scalar(form.storage)}({top})"
        )
        sign = self.local("sign", f"{narrow} & {self._hex(form.sign_bit)}")
        sign = f"({sign})" if " " in sign and guard.positive else sign
        return self._stored(f"{sign} | {code}" if guard.positive else sign)

    def _stored(self, bits: str) -> str:
        """A code in its own storage type, as the type that the conversion gives."""
        ends = self.ends
        if ends.code_dtype in FORMATS:
            return f"{ends.bitcast}[{ends.format_name}]({bits})"
        if ends.code_dtype == self.form.storage:
            return bits
        if ends.vector:
            return f"{f'({bits})' if ' ' in bits else bits}.cast[DType.{ends.code_dtype}]()"
        return f"{ends.builtin or spell_scalar(ends.code_dtype)}({bits})"

    def decoder(self) -> tuple[list[_Case], str]:
        form, ends, given = self.form, self.ends, self.ends.argument
        if ends.code_dtype in FORMATS:
            code = f"{ends.bitcast}[DType.{form.storage}]({given})"
        elif ends.code_dtype == form.storage:
            code = given
        elif ends.vector:
            code = f"{given}.cast[DType.{form.storage}]()"
        else:
            code = f"{spell_scalar(form.storage)}({given})"
        if code != given and self.shape.guards:
            code = self.local("code", code)
        cases: dict[str, _Case] = {}
        twins = {g: twin for g in self.shape.guards if (twin := self._twin(g))}
        for each in (guard for guard in self.shape.guards if guard not in twins.values()):
            top = form.sign_bit - 1 if each in twins else 2**form.bits - 1
            masked = code if ends.code_dtype in FORMATS or self.has_locals else given
            tested = f"({masked} & {self._hex(top)})" if each in twins else code
            ends_at = ((">=", each.start), ("<=", each.end - 1))
            bounds = [("==", each.start)] if each.end == each.start + 1 else ends_at
            needed = [bound for bound in bounds if bound not in ((">=", 0), ("<=", top))]
            test = self._all([self._compare(tested, way, self._hex(at)) for way, at in needed])
            result = self._number(as_float(each.positive))
            if ends.scale and each.positive & ~SIGN <= INFINITY:
                result = _TYPED_LITERAL.sub(r"\1", result) + f" * {ends.scale}"
            if each in twins and twins[each].positive != each.positive:
                result = f"-{result} if {masked} & {self._hex(form.sign_bit)} != 0 else {result}"
            cases.setdefault(result, _Case([], result)).tests.append(test)
        native = (
            given if ends.code_dtype in FORMATS else f"{ends.bitcast}[{ends.format_name}]({code})"
        )
        if ends.float_dtype == form.dtype:
            return [*cases.values()], native
        if ends.vector:
            dtype = ends.float_name or f"DType.{ends.float_dtype}"
            return [*cases.values()], f"{native}.cast[{dtype}]()"
        return [*cases.values()], f"{spell_scalar(ends.float_dtype)}({native})"

    def _twin(self, guard: Guard) -> Guard | None:
        """Return the guard for the same codes with the sign set, if one test can serve both."""
        sign = self.form.sign_bit
        same = replace(guard, start=guard.start + sign, end=guard.end + sign)
        wanted = [same]
        # A choice between two bare literals would be a Float64.
        is_typed = guard.positive == INFINITY or (
            0 < guard.positive < INFINITY and not self.has_locals
        )
        if is_typed and not self.ends.vector and self.is_statement:
            negated = guard.positive | SIGN
            wanted.append(replace(same, positive=negated, negative=negated))
        return next((twin for twin in wanted if sign and twin in self.shape.guards), None)

    def _number(self, value: float) -> str:
        ends, dtype = self.ends, self.ends.float_dtype
        if value != value or abs(value) == float("inf"):
            sign = "-" if math.copysign(1, value) < 0 else ""
            return f"{sign}{ends.inf if value == value else ends.nan}[DType.{dtype}]()"
        literal = float_literal(value) if dtype == "float32" else repr(value)
        is_plain = self.has_locals and not ends.vector
        return literal if is_plain else f"{spell_scalar(dtype)}({literal})"
