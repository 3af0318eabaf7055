"""Prove a helper of a 16-bit format equal to one of the language's own operations.

The 8-bit formats have no operators, and Mojo 0.26.1 cannot even build `isnan` for them.
"""

import re
from dataclasses import dataclass

import numpy as np

from migrator.catalog.formats import Format
from migrator.catalog.machines import Machine
from migrator.editing.edit_set import Import
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.types import model as t
from migrator.mojo.types.infer import Index
from migrator.mojo.usage.kernels import kernel_reaching
from migrator.passes.helpers.forms import Form, form_of
from migrator.prover import tabulate
from migrator.prover.domains import standard
from migrator.targets.lowering.functions import lower_functions

_TESTS = {"isnan": np.isnan, "isinf": np.isinf, "isfinite": np.isfinite}


@dataclass(frozen=True)
class Idioms:
    index: Index
    machine: Machine
    form: Format
    decoder: str
    """The name of a helper that reads every code as the cast does, if there is one."""

    def equal_to(self, helper: Symbol, body: str) -> Form | None:
        """`body` is its one statement, less any `return` and with holes; or it is empty."""
        index, native = self.index, t.scalar(self.form.dtype)
        takes = [index.annotated(helper.module, each.annotation) for each in helper.formals]
        if self.form.bits != 16 or any(each != native for each in takes):
            return None
        gives = index.result_of(helper)
        if not takes:
            template = self._constant(body) if gives == native else None
        elif len(takes) == 1:
            template = self._unary(helper) if gives in (native, t.BOOL) else None
        else:
            template = self._binary(body) if gives in (native, t.BOOL, t.NONE) else None
        # What a GPU's own arithmetic does with NaNs, and what it fuses, is not known.
        if template is None or (takes and gives != t.BOOL and kernel_reaching(index, helper)):
            return None
        math = self.machine.mojo.library("math")
        library = {each: Import(each, module=math) for each in (*_TESTS, "nan")}
        form = form_of(template, len(takes), library)
        return form and form._replace(gives_mask=template.startswith(tuple(_TESTS)))

    def _constant(self, body: str) -> str | None:
        found = re.fullmatch(r"\w*bitcast\[(\w+)\]\(UInt16\((0x[0-9A-Fa-f]+|0|[1-9]\d*)\)\)", body)
        if found is None or (code := int(found[2], 0)) >> 16:
            return None
        value, alias = float(standard.values(self.form)[code]), found[1]
        if np.isnan(value):
            is_usual = code == self.form.largest + 1 + (1 << self.form.mantissa - 1)
            return f"nan[{alias}]()" if is_usual else None
        if np.isinf(value):
            return f"Scalar[{alias}](FloatLiteral.{'negative_' * (value < 0)}infinity)"
        return f"Scalar[{alias}]({value!r})" if len(repr(value)) <= 6 else None

    def _unary(self, helper: Symbol) -> str | None:
        codes, values = np.arange(1 << 16), standard.values(self.form)
        known = {f"{name}(__0__)": test(values) for name, test in _TESTS.items()}
        known |= {"-__0__": codes ^ 0x8000, "abs(__0__)": codes & 0x7FFF}
        for code in lower_functions(self.index, [helper]):
            run = tabulate.run_on(code.program, self.machine, codes)
            same = (name for name, each in known.items() if np.array_equal(run.value.lo, each))
            return next(same, None) if run.certain.all() else None
        return None

    def _binary(self, body: str) -> str | None:
        """The compiler also computes in Float32, and rounds after each operation."""
        readers = "|".join(filter(None, ["Float32", re.escape(self.decoder)]))
        bare = re.sub(
            rf"\b(?:{readers})\((__\d__)\)|(__\d__)\.cast\[DType\.float32\]\(\)", r"<\1\2>", body
        )
        if found := re.fullmatch(r"<__0__> (<|<=|>|>=|==|!=) <__1__>", bare):
            return f"__0__ {found[1]} __1__"
        if found := re.fullmatch(r"\(<__0__> ([-+*/]) <__1__>\)\.cast\[\w+\]\(\)", bare):
            return f"__0__ {found[1]} __1__"
        found = re.fullmatch(
            r"__0__ = (?:__0__ ([-+*/]) __1__|\(<__0__> ([-+*/]) <__1__>\)\.cast\[\w+\]\(\))", bare
        )
        return found and f"__0__ {found[1] or found[2]}= __1__"
