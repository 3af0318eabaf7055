"""Random functions: chains of the listed operations, inside branches, loops and calls."""

import itertools
import random
from collections import defaultdict
from functools import cache

from migrator.graph.library.modelled import PLACEHOLDER, type_name
from tests.differential import samples, sweep
from tests.differential.probes import Probe, Reader, files_of, indented, spell

INTEGERS = "Int uint8 int8 uint16 int16 uint32 int32 uint64 int64".split()
NUMBERS = [*INTEGERS, *["float32"] * 5, *["float64"] * 2]


@cache
def _taking(version):
    """For each type, the forms that take it and the combinations in which they do."""
    found = defaultdict(lambda: defaultdict(list))
    for form, kinds in sweep.offered(version):
        values = [
            k for mark, k in zip(PLACEHOLDER.findall(form), kinds, strict=True) if mark == "_"
        ]
        if "struct" not in kinds and (form, kinds) != sweep.BFLOAT16_CHOICE:
            for kind in dict.fromkeys(values):
                found[kind][form].append(kinds)
    return found


@cache
def _result(form, kinds):
    """The type that the prover gives an operation. The sweep holds it against the compiler."""
    for seed in range(5):
        probe = sweep.probe(form, kinds, seed)
        if result := Reader(files_of({0: probe}, "1.2")[0]).lower(0, probe)[1]:
            return type_name(result)
    return None


class Function:
    """Writes one function's body. Each step builds on the last, so that little of it is dead."""

    def __init__(self, rng, version, names, declarations, given=None):
        self.rng, self.version, self.names, self.declarations = rng, version, names, declarations
        self.inputs, self.is_open = dict(given or {}), given is None
        self.visible, self.mutable = dict(self.inputs), {}
        self.lines, self.depth = [], 0
        self.last = next(iter(self.inputs.items()), None)
        """The latest expression, and its type."""

    def name(self):
        return f"v{next(self.names)}"

    def literal(self, kind):
        return samples.literal(self.rng, kind)

    def operand(self, kind):
        rng = self.rng
        if kind.endswith("Choice"):
            return f"({self.literal(kind)} if {self.condition()} else {self.literal(kind)})"
        if kind.endswith("Literal"):
            return self.literal(kind)
        known = [name for name, each in self.visible.items() if each == kind]
        if known and rng.random() < 0.7:
            return rng.choice(known)
        if kind in NUMBERS and rng.random() < 0.3:
            return f"{spell(kind)}({self.literal('Float' if 'float' in kind else 'Int')})"
        if self.is_open:
            self.inputs[name := self.name()] = self.visible[name] = kind
            return name
        if known:
            return rng.choice(known)
        if kind in ("Bool", "bool"):
            return self.condition() if kind == "Bool" else f"{self.operand('uint8')}.gt(3)"
        scalars = [name for name, each in self.visible.items() if each in NUMBERS]
        source = f"Float32({rng.choice(scalars)})" if "float" in kind else rng.choice(scalars)
        if kind.endswith("[]"):
            return (
                f"SIMD[DType.float32, WIDTH]({self.operand('float32')}).cast[DType.{kind[:-2]}]()"
            )
        return f"{spell(kind)}({source})"

    def condition(self):
        rng = self.rng
        kinds = [each for each in self.visible.values() if each in NUMBERS]
        kind = rng.choice(kinds or NUMBERS)
        a, b, c = (self.operand(each) for each in (kind, rng.choice([kind, "IntLiteral"]), kind))
        symbol = rng.choice(["<", "<=", ">", ">=", "==", "!="])
        plain = f"{a} {symbol} {b}"
        return "({})".format(
            rng.choice(
                [plain] * 4
                + [
                    f"{a} {symbol} {c} <= {b}",
                    f"not {plain}",
                    f"{plain} or {c} > 2",
                    f"{plain} and {c} != {a}",
                ]
            )
        )

    def take(self, kind=None):
        """The latest expression, as some number's type."""
        text, own = self.last
        if own.endswith("[]"):
            return self.operand(kind)
        if own == "Bool":
            text, own = f"Int({text})", "Int"
        elif own not in (*NUMBERS, "UInt", "bool"):
            text, own = f"Float32({text})", "float32"
        return text if own == kind else f"{spell(kind)}({text})"

    def bind(self, text=None, kind=None):
        text, kind = (text, kind) if text else self.last
        self.lines.append(f"var {(name := self.name())} = {text}")
        self.visible[name] = self.mutable[name] = kind
        self.last = name, kind
        return name

    def apply(self):
        rng, (text, kind) = self.rng, self.last
        forms = _taking(self.version)[kind]
        form = rng.choice(list(forms))
        kinds, unused = rng.choice(forms[form]), [text]
        result = _result(form, kinds)

        def operand(wanted):
            return unused.pop() if wanted == kind and unused else self.operand(wanted)

        if result is None:
            return
        if value := sweep.expression(rng, form, kinds, operand):
            self.last = value, result
            return
        lines, declarations = sweep.statements(rng, form, kinds, operand, name := self.name())
        self.lines += lines
        self.declarations.append(declarations)
        self.visible[name], self.last = result, (name, result)

    def steps(self, count):
        rng = self.rng
        for _ in range(count):
            roll = rng.random()
            if roll < 0.62 or self.depth > 1 or self.last[1].endswith("[]"):
                self.apply()
            elif roll < 0.72:
                self.bind()
            else:
                rng.choice(
                    [self.branch, self.branch, self.loop, self.call, self.call, self.constant]
                )()

    def nested(self, header, finish, before=()):
        """A block of more steps. `finish` gives its last lines."""
        saved = self.lines, dict(self.visible), dict(self.mutable), self.last
        self.lines, self.depth = list(before), self.depth + 1
        self.steps(self.rng.randint(0, 1))
        ending = finish()
        block = [header, *indented([*self.lines, *ending])]
        self.lines, visible, self.mutable, self.last = saved
        self.visible, self.depth = visible | self.inputs, self.depth - 1
        self.lines += block

    def _variable(self):
        kind = self.last[1] if self.last[1] in NUMBERS else self.rng.choice(NUMBERS)
        return self.bind(self.take(kind), kind), kind

    def branch(self):
        name, kind = self._variable()
        headers = [f"if {self.condition()}:", f"elif {self.condition()}:", "else:"]
        for header in headers[:1] + [each for each in headers[1:] if self.rng.random() < 0.5]:
            self.nested(header, lambda: [f"{name} = {self.take(kind)}"])

    def loop(self):
        rng, (name, kind), turn = self.rng, self._variable(), self.name()
        leave = [
            f"if {self.condition()}:",
            f"    {rng.choice(['break', 'continue'])}",
        ] * rng.randint(0, 1)
        style, before = rng.choice(["while", "range", "table", "unrolled"]), []
        if style == "while":
            self.lines.append(f"var {turn} = 0")
            header, before = (
                f"while {turn} < {rng.randint(1, 5)} and {self.condition()}:",
                [f"{turn} += 1"],
            )
        elif style == "table":
            self.lines += [
                f"var {turn}_all: List[Int] = [3, 1, 4]",
                f"{turn}_all.append(7)",
                f"{turn}_all[1] = 2",
            ]
            header = f"for {turn} in {turn}_all:"
        else:
            header = f"{'comptime ' * (style == 'unrolled')}for {turn} in range({rng.choice(['3', '1, 4', '5, 0, -2'])}):"
        self.visible[turn] = "Int"
        # Mojo 0.26.1 never finishes compiling some loops over a list that only assign.
        updates = ["+=", "*="] + ["="] * (style != "table")
        self.nested(
            header,
            lambda: [f"{name} {rng.choice(updates)} {self.take(kind)}"],
            before + leave,
        )
        del self.visible[turn]

    def helper(self, kinds, result):
        """A new function's name, the names of its arguments, and its body."""
        rng, name = self.rng, f"{self.name()}_$"
        given = {self.name(): kind for kind in kinds}
        inner = Function(rng, self.version, self.names, self.declarations, given)
        inner.depth = self.depth + 1
        if rng.random() < 0.4:
            inner.nested(f"if {inner.condition()}:", lambda: [f"return {inner.take(result)}"])
        inner.steps(rng.randint(1, 2))
        return name, list(given), [*inner.lines, f"return {inner.take(result)}"]

    def call(self):
        rng = self.rng
        first = self.last[1] if self.last[1] in NUMBERS else rng.choice(NUMBERS)
        second, result = rng.choice(NUMBERS), rng.choice(NUMBERS)
        name, (a, b), body = self.helper([first, second], result)
        one, other, default = self.take(first), self.operand(second), rng.randint(0, 9)
        formals = [f"{a}: {spell(first)}", f"{b}: {spell(second)} = {default}"]
        style = rng.choice(["plain", "keywords", "default", "parameter", "tuple", "out"])
        head, call = f"({', '.join(formals)}) -> {spell(result)}", f"({one}, {other})"
        if style == "keywords":
            call = f"({b}={other}, {a}={one})"
        elif style == "default":
            call = f"({one})"
        elif style == "parameter":
            head, call = (
                f"[{formals[1]}]({formals[0]}) -> {spell(result)}",
                f"{rng.choice(['', '[5]', f'[{b}=2]'])}({one})",
            )
        elif style == "out":
            head = f"(var {', '.join(formals)}, out result: {spell(result)})"
            body = [line for each in body for line in _to_result(each)]
        elif style == "tuple":
            head = f"({', '.join(formals)}) -> Tuple[{spell(result)}, {spell(second)}]"
            body = [f"{each}, {b}" if each.lstrip().startswith("return") else each for each in body]
        decorator = rng.choice(["", "@always_inline\n", "@no_inline\n"])
        self.declarations.append("\n".join([f"{decorator}def {name}{head}:", *indented(body), ""]))
        self.last = name + call, result
        if style == "tuple":
            x, y = self.name(), self.name()
            self.lines.append(f"var {x}, {y} = {name}{call}")
            self.visible |= {x: result, y: second}
            self.last = x, result

    def constant(self):
        """Bring in a value that the compiler's interpreter computes, here or at the top of the file."""
        rng, (variable, kind), name = self.rng, self._variable(), f"C{self.name()}_$"
        literal = self.literal("Float" if "float" in kind else "Int")
        value = rng.choice([f" = {literal}", f": {spell(kind)} = {literal}", None])
        if value is None:
            function, (a,), body = self.helper([kind], kind)
            self.declarations.append(
                "\n".join(
                    [f"def {function}({a}: {spell(kind)}) -> {spell(kind)}:", *indented(body), ""]
                )
            )
            value = f" = {function}({literal})"
        (self.lines if rng.random() < 0.3 else self.declarations).append(f"comptime {name}{value}")
        self.last = f"({variable} {rng.choice('+-*')} {name})", kind


def _to_result(line):
    margin, found, value = line.partition("return ")
    return [f"{margin}result = {value}", f"{margin}return"] if found else [line]


def probe(seed, version):
    rng = random.Random(seed)
    function = Function(rng, version, itertools.count(), [])
    kind = rng.choice(NUMBERS) + "[]" * (rng.random() < 0.12)
    kind = "Int" if kind == "Int[]" else kind
    function.inputs["x"] = function.visible["x"] = kind
    function.last = "x", kind
    function.steps(rng.randint(2, 4))
    body = [*function.lines, f"var r = {function.last[0]}"]
    return Probe(
        f"program {seed}",
        function.inputs,
        body,
        rng.choice([2, 4, 16]),
        "\n".join(function.declarations),
    )
