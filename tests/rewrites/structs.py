"""A one-field struct around an encoder and a decoder. It gains the members that its uses ask for."""

from tests.rewrites.formats import FP4
from tests.rewrites.program import ALIASES, Scope, indented

ARITHMETIC = {"+": "add", "-": "sub", "*": "mul"}
COMPARISONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}


class Struct:
    """The constructor is `raw` or `fieldwise` for a code, or `number` if it encodes a Float32."""

    def __init__(self, program, encoder, decoder):
        self.program = program
        self.form = program.form
        self.encoder = encoder
        self.decoder = decoder
        self.choices = choices = program.choices.within("struct")
        self.name = choices.pick("name", {"Mini": 4, ALIASES[self.form][0]: 1, "_Tiny": 1})
        program.globals.add(self.name)
        self.field = choices.pick("field", ["raw", "bits", "value", "code"])
        self.traits = ["ImplicitlyCopyable", "Movable"]
        self.members = {}
        self.constructor = choices.pick("constructor", {"raw": 5, "fieldwise": 2, "number": 3})
        if self.constructor == "number" and encoder.has_parameters:
            self.constructor = "raw"
        self.is_implicit = False
        self.default = choices.pick("default code", [0, self.form.two])
        self.overload_type = choices.pick("overloads take", ["Int", "Float64"])
        """Further constructors and operators take this type, beside those for a code or a Float32."""
        self._add_constructor()
        self._add_conversions()

    def from_code(self, code):
        keyword = "from_code=" if self.constructor == "number" else ""
        return f"{self.name}({keyword}{code})"

    def from_literal_code(self, code):
        return self.from_code(f"{self.form.storage}({code:#x})")

    def encode(self, case, operand):
        return self.encoder.call(case, self._encoder_name, [operand])

    def decode(self, case, value, **options):
        return self.decoder.call(case, f"{value}.{self.decoder.name}", [], **options)

    def packed(self, number):
        """Return a call of the encoder with its default scale and mode."""
        return f"{self._encoder_name}({number})"

    def unpacked(self, value):
        """Return a call of the decoder with its default scale and mode."""
        return f"{value}.{self.decoder.name}()"

    def _add_constructor(self):
        if self.constructor == "fieldwise":
            return
        storage = self.form.storage
        if self.constructor == "number":
            header, code = f"def __init__(out self, *, from_code: {storage}):", "from_code"
        else:
            code = Scope(self.program, "constructor").new("stored")
            header = f"def __init__(out self, {code}: {storage}):"
            if self.choices.chance("default argument", 0.5):
                header = header.replace("):", f" = {self.default:#x}):")
                self.members["default"] = []
        if self.form == FP4 and self.choices.chance("masks", 0.6):
            code += " & 15"
        self.members["constructor"] = [header, f"    self.{self.field} = {code}"]

    def _add_conversions(self):
        encoder, decoder = self.choices.pick(
            "method names", [("pack", "unpack"), ("from_float32", "to_float32")]
        )
        if self.constructor == "number":
            self._encoder_name = self.name
            lines = self.encoder.definition(
                "__init__",
                receiver="out self",
                leave=lambda code: [f"self.{self.field} = {code}", "return"],
            )[:-1]
            has_one_argument = not self.encoder.scaling and not self.encoder.mode_type
            self.is_implicit = has_one_argument and self.choices.chance("implicit", 0.3)
            self.members["encoder"] = ["@implicit", *lines] if self.is_implicit else lines
        else:
            self._encoder_name = f"{self.name}.{encoder}"
            lines = self.encoder.definition(
                encoder, result="Self", leave=lambda code: [f"return {self.from_code(code)}"]
            )
            self.members["encoder"] = ["@staticmethod", *lines]
        self.members["decoder"] = self.decoder.definition(
            decoder, receiver="self", field=f"self.{self.field}"
        )

    def conform(self, trait):
        if trait not in self.traits:
            self.traits.append(trait)

    def _method(self, key, signature, *statements, decorator=None):
        """Add a method once. `{other}` in its text stands for the name of its argument."""
        other = Scope(self.program, key).new("operand")
        lines = [f"def {signature}:", *indented(statements)]
        if decorator:
            lines.insert(0, decorator)
        self.members.setdefault(key, [line.replace("{other}", other) for line in lines])

    def need_default(self):
        """Return a call of the constructor that takes no argument."""
        self._method("default", "__init__(out self)", f"self.{self.field} = {self.default:#x}")
        return f"{self.name}()"

    def need_defaultable(self):
        """Conform to Defaultable if the constructors allow it, and return whether they do."""
        self.need_default()
        if self.members["default"]:
            self.conform("Defaultable")
        return bool(self.members["default"])

    @property
    def literal(self):
        """This 2 goes to the overload for `overload_type`, whatever other overloads there are."""
        return "2" if self.overload_type == "Int" else "2.0"

    def need_constructor_overload(self):
        """Overload the constructor, so that a literal means the number and not the code."""
        signature = f"__init__(out self, {{other}}: {self.overload_type})"
        self._method("from number", signature, f"self = {self.packed('Float32({other})')}")

    def need_encoder_overload(self):
        """Overload the static encoder with one that takes its argument for a code."""
        signature = f"{self.encoder.name}({{other}}: {self.overload_type}) -> Self"
        code = self.from_code(f"{self.form.storage}(Int({{other}}))")
        self._method("other encoder", signature, f"return {code}", decorator="@staticmethod")

    def need_comparison(self, operator):
        name = COMPARISONS[operator]
        left, right = self.unpacked("self"), self.unpacked("{other}")
        if self.choices.chance(f"{name} on bits", 0.5 if name in ("eq", "ne") else 0.15):
            left, right = f"self.{self.field}", f"{{other}}.{self.field}"
        if self.choices.chance(f"{name} is mirrored", 0.3):
            left, right, operator = right, left, operator.translate(str.maketrans("<>", "><"))
        signature = f"__{name}__(self, {{other}}: Self) -> Bool"
        self._method(name, signature, f"return {left} {operator} {right}")

    def need_comparison_with_number(self, operator):
        name = COMPARISONS[operator]
        signature = f"__{name}__(self, {{other}}: Float32) -> Bool"
        test = f"{self.unpacked('self')} {operator} {{other}}"
        self._method(f"{name} Float32", signature, f"return {test}")

    def need_equatable(self):
        self.need_comparison("==")
        self.conform("Equatable")

    def need_arithmetic(self, operator, operand_type, prefix=""):
        """Add an operator. The prefix is `r` for the reflected one, and `i` for that in place.

        That for `overload_type` doubles its operand, so that it shows which overload a call takes.
        """
        name = f"__{prefix}{ARITHMETIC[operator]}__"
        operands = {"Self": self.unpacked("{other}"), "Float32": "{other}"}
        terms = [self.unpacked("self"), operands.get(operand_type, "Float32(2 * {other})")]
        if prefix == "r":
            terms.reverse()
        result = self.packed(f" {operator} ".join(terms))
        key, argument = f"{name} {operand_type}", f"{{other}}: {operand_type}"
        if prefix == "i":
            self._method(key, f"{name}(mut self, {argument})", f"self = {result}")
        else:
            self._method(key, f"{name}(self, {argument}) -> Self", f"return {result}")

    def need_negation(self):
        flipped = self.from_code(f"self.{self.field} ^ {self.form.sign_bit:#x}")
        self._method("neg", "__neg__(self) -> Self", f"return {flipped}")

    def need_absolute(self):
        cleared = self.from_code(
            f"self.{self.field} & {2**self.form.bits - 1 - self.form.sign_bit}"
        )
        self._method("abs", "__abs__(self) -> Self", f"return {cleared}")
        self.conform("Absable")

    def need_truth(self):
        is_on_bits = self.choices.chance("truth on bits", 0.5)
        tested = f"self.{self.field}" if is_on_bits else self.unpacked("self")
        self._method("bool", "__bool__(self) -> Bool", f"return {tested} != 0")
        self.conform("Boolable")

    def need_subscript(self):
        bit = f"(Int(self.{self.field}) >> {{other}}) & 1"
        self._method("getitem", "__getitem__(self, {other}: Int) -> Int", f"return {bit}")

    def need_predicate(self, name):
        form = self.form
        magnitude = f"(self.{self.field} & {2**form.bits - 1 - form.sign_bit:#x})"
        edge = form.infinity or form.largest
        tests = {
            "is_nan": f"{magnitude} > {edge:#x}",
            "is_inf": f"{magnitude} == {edge:#x}",
            "is_finite": f"{magnitude} <= {form.largest:#x}",
            "is_zero": f"{magnitude} == 0",
        }
        if self.choices.chance(f"{name} by value", 0.3):
            value = self.unpacked("self")
            tests |= {"is_nan": f"{value} != {value}", "is_zero": f"{value} == 0"}
        self._method(name, f"{name}(self) -> Bool", f"return {tests[name]}")

    def need_mutator(self):
        self._method("toggle", "toggle(mut self)", f"self.{self.field} ^= 1")

    def need_constant(self):
        """Return an expression for the struct's own 2.0."""
        value = self.from_literal_code(self.form.two)
        if self.choices.chance("constant is a method", 0.5):
            self.members["two"] = ["@staticmethod", "def two() -> Self:", f"    return {value}"]
            return f"{self.name}.two()"
        self.members["two"] = [f"comptime TWO = {value}"]
        return f"{self.name}.TWO"

    def need_text(self):
        is_on_bits = self.choices.chance("writes its bits", 0.5)
        shown = f"self.{self.field}" if is_on_bits else self.unpacked("self")
        signature = "write_to(self, mut {other}: Some[Writer])"
        self._method("write_to", signature, f'{{other}}.write("<", {shown}, ">")')
        self.conform("Writable")
        if self.program.is_old_dialect:
            self._method("str", "__str__(self) -> String", f'return String("<", {shown}, ">")')
            self.conform("Stringable")

    def declare(self):
        """Put the struct in the program, once no use is left to ask for a member."""
        if self.choices.chance("unused members", 0.3):
            self.need_negation()
            self.need_predicate("is_zero")
        lines = [f"var {self.field}: {self.form.storage}"]
        if self.choices.chance("docstring", 0.3):
            lines = ['"""A small float."""', "", *lines]
        for member in self.members.values():
            if member:
                lines += ["", *member]
        header = ["@fieldwise_init"] if self.constructor == "fieldwise" else []
        header.append(f"struct {self.name}({', '.join(self.traits)}):")
        self.program.declare("codec", self.name, [*header, *indented(lines)])
