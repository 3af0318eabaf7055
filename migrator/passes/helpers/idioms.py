"""Prove a helper of a 16-bit format equal to one of the language's own operations.

The 8-bit formats have no operators, and Mojo 0.26.1 cannot even build `isnan` for them.
"""

from dataclasses import dataclass

import numpy as np

from migrator.catalog.formats import Format
from migrator.catalog.machines import Machine
from migrator.editing.edit_set import Import
from migrator.graph.builder.graphs import graph_of
from migrator.graph.memory import CELL
from migrator.graph.nodes import Node, in_order, make, rebuilt
from migrator.graph.values import Cell, Value
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import arguments, text
from migrator.mojo.types import model as t
from migrator.mojo.types.infer import Index
from migrator.mojo.usage.kernels import kernel_reaching
from migrator.passes.helpers.forms import Form, form_of
from migrator.prover import tabulate
from migrator.prover.domains import standard
from migrator.targets.lowering import lower_functions

_SIGNS = {"add": "+", "sub": "-", "mul": "*", "truediv": "/"}
_TESTS = {"isnan": np.isnan, "isinf": np.isinf, "isfinite": np.isfinite}


@dataclass(frozen=True)
class Idioms:
    index: Index
    machine: Machine
    form: Format
    decoder: str
    """The name of a helper that reads every code as the cast does, if there is one."""

    def equal_to(self, helper: Symbol) -> Form | None:
        index, native = self.index, t.scalar(self.form.dtype)
        takes = [index.annotated(helper.module, each.annotation) for each in helper.formals]
        if self.form.bits != 16 or any(each != native for each in takes):
            return None
        gives = index.result_of(helper)
        if not takes:
            template = self._constant(helper) if gives == native else None
        elif len(takes) == 1:
            template = self._unary(helper) if gives in (native, t.BOOL) else None
        else:
            template = self._binary(helper) if gives in (native, t.BOOL, t.NONE) else None
        # What a GPU's own arithmetic does with NaNs, and what it fuses, is not known.
        if template is None or (takes and gives != t.BOOL and kernel_reaching(index, helper)):
            return None
        math = self.machine.mojo.library("math")
        library = {each: Import(each, module=math) for each in (*_TESTS, "nan")}
        form = form_of(template, len(takes), library)
        return form and form._replace(gives_mask=template.startswith(tuple(_TESTS)))

    def _constant(self, helper: Symbol) -> str | None:
        graph, written = graph_of(self.index, helper), helper.result
        result = graph.results[0]
        is_plain = (
            graph.memory is graph.risks and result.op == "bitcast" and result.args[0].op == "const"
        )
        if not is_plain or written is None or written.type != "subscript":
            return None
        code, alias = result.args[0].value, text(arguments(written)[0][1])
        value = float(standard.values(self.form)[code])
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

    def _binary(self, helper: Symbol) -> str | None:
        """The compiler also computes in Float32, and rounds after each operation."""
        graph = graph_of(self.index, helper)
        given = [graph.inputs.get(formal.name) for formal in helper.formals]
        if len(given) != 2 or not isinstance(given[1], Value):
            return None
        if isinstance(given[0], Value) and graph.memory is graph.risks:
            return (
                self._operator(graph.results[0], given[0].expr, given[1].expr)
                if graph.results
                else None
            )

        store = graph.memory
        if (
            not isinstance(given[0], Cell)
            or store.op != "store"
            or store.args[0] is not graph.start
        ):
            return None
        old = make("load", self.form.dtype, graph.start, given[0].address, value=CELL)
        spelled = self._operator(store.args[-1], old, given[1].expr)
        is_update = (
            spelled and store.args[1] is given[0].address and spelled.split()[1] in _SIGNS.values()
        )
        return spelled.replace(" __1__", "= __1__") if spelled and is_update else None

    def _operator(self, result: Node, left: Node, right: Node) -> str | None:
        """Spell a node that applies one operator to two values, each widened to a Float32."""
        for _ in range(2):  # An update calls the operator's helper, and that the encoder.
            result = _inlined(result)
        is_negated = result.op == "not"
        if is_negated or result.op in ("encode", "exact"):
            result = result.args[0]
        operands = [self._narrow(arg) for arg in result.args]
        signs = {"eq": "!="} if is_negated else _SIGNS | {"lt": "<", "le": "<=", "eq": "=="}
        if operands == [right, left] and not is_negated:
            signs = {"lt": ">", "le": ">="}
        elif operands != [left, right]:
            return None
        return f"__0__ {signs[result.op]} __1__" if result.op in signs else None

    def _narrow(self, wide: Node) -> Node | None:
        is_decoder = wide.op == "call" and wide.value.name == self.decoder and len(wide.args) == 1
        return wide.args[0] if is_decoder or wide.op == "decode" else None


def _inlined(node: Node) -> Node:
    """Return what a call computes, if its callee has no effect. Any other node stays."""
    if node.op != "call" or node.value.graph.memory is not node.value.graph.start:
        return node
    graph, made = node.value.graph, {}
    for name, arg in zip(node.value.names, node.args, strict=False):
        if isinstance(inside := graph.inputs.get(name), Value):
            made[inside.expr] = arg
    for inner in in_order(graph.results):
        made.setdefault(inner, rebuilt(inner, [made[arg] for arg in inner.args]))
    return made[graph.results[node.value.part]]
