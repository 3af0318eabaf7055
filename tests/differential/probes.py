"""A probe is a function to compare. This module spells probes, and lowers them with the prover."""

import re
from dataclasses import dataclass, field

from migrator.catalog.stdlib import spell_scalar
from migrator.graph import program
from migrator.graph.builder.functions import Builder
from migrator.graph.builder.graphs import graphs_of
from migrator.graph.builder.state import Facts
from migrator.graph.nodes import argument
from migrator.graph.values import Kind, Value
from migrator.mojo.names.modules import Modules
from migrator.mojo.syntax.nodes import child, statements
from migrator.mojo.types.infer import Index
from migrator.prover import ir
from tests.support import in_dialect

PRELUDE = """\
from std.bit import bit_width, count_leading_zeros
from std.math import ceil, clamp, copysign, exp2, floor, frexp, isfinite, isinf, isnan, ldexp, log, log2, nan, trunc
from std.memory import bitcast, stack_allocation, unsafe_memcpy
from std.memory.alloc import unsafe_alloc
from std.utils.numerics import FPUtils, inf, neg_inf
from tape import Tape
"""
FIRST_SLOT = 1_000_000
BUILTINS = {"Int": "int64", "UInt": "uint64", "Bool": "bool"}


@dataclass(frozen=True)
class Probe:
    """Statements that take `inputs` to the variable `r`. Types are named as in operations.toml.

    `$` in a name becomes the probe's number, and `WIDTH` the width of its vectors.
    """

    label: str
    inputs: dict[str, str]
    body: list[str]
    width: int = 4
    declarations: str = ""
    modules: dict[str, str] = field(default_factory=dict)
    """Files of its own, by their paths."""


def dtype_of(kind):
    return BUILTINS.get(kind, kind.removesuffix("[]"))


def spell(kind):
    if kind.endswith("[]"):
        return f"SIMD[DType.{dtype_of(kind)}, WIDTH]"
    return (
        kind if kind in BUILTINS else "Scalar[DType.bool]" if kind == "bool" else spell_scalar(kind)
    )


def indented(lines):
    return [f"    {each}" for each in lines]


def _read(kind):
    dtype, lanes = dtype_of(kind), "WIDTH" if kind.endswith("[]") else 1
    word = f"tape.read[DType.uint{max(ir.width(dtype), 8)}, {lanes}]()"
    value = f"{word}.ne(0)" if dtype == "bool" else f"bitcast[DType.{dtype}, {lanes}]({word})"
    return f"{kind}({value})" if kind in BUILTINS else value


def _filled(text, number, probe):
    return text.replace("$", str(number)).replace("WIDTH", str(probe.width))


def files_of(probes, version):
    """The sources of a program that runs some numbered probes, and who owns each of its lines."""
    texts, owners = {}, {}

    def add(path, text, number=None):
        if number is not None:
            path, text = (_filled(each, number, probes[number]) for each in (path, text))
        text = in_dialect(text, version)
        texts[path] = texts.get(path, "") + text
        owners.setdefault(path, []).extend([number] * text.count("\n"))

    add("main.mojo", PRELUDE)
    for number, probe in probes.items():
        reads = [f"var {name} = {_read(kind)}" for name, kind in probe.inputs.items()]
        loop = ["while tape.more():", *indented([*reads, *probe.body, "tape.write(r)"])]
        text = "\n".join(
            [probe.declarations, "@no_inline", "def p$(mut tape: Tape):", *indented(loop), ""]
        )
        for path, content in probe.modules.items():
            add(path, content, number)
        add("main.mojo", text, number)
    add("main.mojo", "def main() raises:\n    var tape = Tape()\n")
    for number in probes:
        add("main.mojo", "    p$(tape)\n", number)
    return texts, owners


class Reader:
    """The prover's view of a program's probes."""

    def __init__(self, texts):
        sources = {path: text.encode() for path, text in texts.items()}
        self.index = Index(Modules(sources, {}, ""))
        for module in self.index.modules.all.values():
            line = module.problem and module.source[module.problem[0] :].partition(b"\n")[0]
            assert not line, f"{module.path} does not parse at {line}"

    def lower(self, number, probe):
        """Return the probe's statements as an expression of the slots from `FIRST_SLOT`, and the kind of `r`.

        They are built as the body of a function whose arguments are the probe's inputs.
        """
        module = self.index.modules.all["main.mojo"]
        function = self.index.top(module)[f"p{number}"][0]
        *listed, write = statements(child(statements(function.body)[0], "body"))
        facts, known = Facts(), -1
        while known != len(facts):
            known, slots = len(facts), {}
            builder = Builder(graphs_of(self.index), module, function, facts, hopes=False)
            for declaration, kind in zip(listed, probe.inputs.values(), strict=False):
                given = Value(argument("input", dtype_of(kind)), kind_of(kind))
                builder.declare(child(declaration, "left"), given, given.kind, declaration)
                slots[given.expr] = ir.Var(dtype_of(kind), FIRST_SLOT + len(slots))
            flow = builder.sequence(listed[len(probe.inputs) :])
        result = flow.end.names.get(self.index.lookup(module, "r", write).identifier)
        if flow.exits or not isinstance(result, Value):
            return "no result", None
        slots[builder.start] = ir.Const("bool", 0)
        checks = [flow.end.memory, flow.end.risks]
        return program.expression(result.expr, slots, ir.NOWHERE, checks=checks), result


def kind_of(kind):
    return Kind(dtype_of(kind), builtin=kind in BUILTINS, vector=kind.endswith("[]"))


def shown(probe):
    inputs = ", ".join(f"{name}: {kind}" for name, kind in probe.inputs.items())
    files = "".join(f"# {path}\n{text}" for path, text in probe.modules.items())
    text = "\n".join([files + probe.declarations, f"def p$({inputs}):", *indented(probe.body)])
    return re.sub(r"\n\s*\n", "\n", _filled(text, "", probe)).strip()
