"""What a case does with a value of the struct.

Under `--accept`, a row may change if any conversion in it may. The direct cases show that for the
row's own inputs. A use that converts anything else says so in the log, with a witness.
"""

from tests.rewrites.carriers import carry
from tests.rewrites.cases import Value
from tests.rewrites.number_uses import assert_and_look, overloads, use_number, use_truth
from tests.rewrites.sources import exchange
from tests.rewrites.structs import ARITHMETIC, COMPARISONS

WITH_DEFAULT = """
def {name}({a}: {type} = {default}) -> {type}:
    return {a}
"""
FRESH = """
def {name}[T: Defaultable & Movable]() -> T:
    return T()
"""
SAME = """
def {name}[T: Equatable]({a}: T, {b}: T) -> Bool:
    return {a} == {b}
"""
SHOWN = """
def {name}[T: Writable]({a}: T) -> String:
    return String({a})
"""
BOTH = """
def {name}({a}: {type}, {b}: {type}) -> Int:
    return Int({a}.{field}) * 65536 + Int({b}.{field})
"""
RESCALED = """
def {name}(mut {a}: {type}, replacement: {type}, {b}: Float32) -> Float32:
    {a} = replacement
    return {b}
"""


class Use:
    """One use of a value. Each public method is a kind of use."""

    def __init__(self, case, choices, struct, value):
        self.case = case
        self.choices = choices
        self.struct = struct
        self.value = value
        self.text = value.text
        self.spare = value.spare

    def _number(self, text, type_name, spare):
        number = carry(self.case, self.choices, Value(text, type_name, spare), 0.15)
        use_number(self.case, self.choices, number)

    def _put_code(self, text):
        self.case.put(f"{text}.{self.struct.field}")

    def _witness_number(self, number):
        if self.case.program.accepted:
            code = f"{self.struct.packed(number)}.{self.struct.field}"
            self.case.emit(f"{self.case.log}.encoded({number}, Int({code}))")

    def _show(self, text):
        """Log the code of a value that is none of the row's own, and perhaps its number."""
        if not self.choices.chance("decoded too", 0.4):
            self._put_code(text)
            return
        made = self.case.declare("made", text)
        if self.case.program.accepted:
            self.case.emit(f"{self.case.log}.decoded(Int({made}.{self.struct.field}))")
        self.case.put(self.struct.decode(self.case, made))

    def code(self):
        self._number(f"{self.text}.{self.struct.field}", self.case.code_type, self.case.other_code)

    def decoded(self):
        if self.struct.decoder.is_generic and self.choices.chance("other dtype", 0.6):
            dtype = self.choices.pick("dtype", ["DType.float64", "DType.float16"])
            self.case.put(self.struct.decode(self.case, self.text, dtype=dtype))
        else:
            self._number(self.struct.decode(self.case, self.text), "Float32", self.case.y)

    def compared(self):
        operator = self.choices.pick("operator", list(COMPARISONS))
        other = self.choices.pick("with", {"value": 3, "literal": 2, "chain": 1})
        if operator == "!=" and self.choices.chance("by the trait", 0.5):
            self.struct.need_equatable()
        else:
            self.struct.need_comparison(operator)
        test = f"{self.text} {operator} {self.spare}"
        if other == "literal":
            literal = "Float32(2)"
            if not self.struct.is_implicit:
                self.struct.need_comparison_with_number(operator)
                literal = self.choices.pick("literal", ["2.0", "2"])
            self._witness_number("Float32(2)")
            test = f"{self.text} {operator} {literal}"
        elif other == "chain":
            test = f"{self.spare} {operator} {test}"
        use_truth(self.case, self.choices, test)

    def arithmetic(self):
        case, struct = self.case, self.struct
        operator = self.choices.pick("operator", list(ARITHMETIC))
        operand_type = self.choices.pick("with", {"Self": 3, "Float32": 1, struct.overload_type: 2})
        prefixes = {"": 4, "i": 1} if operand_type == "Self" else {"": 4, "i": 1, "r": 1}
        prefix = self.choices.pick("form", prefixes)
        struct.need_arithmetic(operator, operand_type, prefix)
        if self.choices.chance("overloaded", 0.6):
            struct.need_arithmetic(operator, "Self", prefix)
            struct.need_arithmetic(operator, "Float32", prefix)
        left = case.declare("left", self.text)
        if operand_type == "Self":
            right = case.declare("right", self.spare)
            terms = [struct.unpacked(left), struct.unpacked(right)]
        elif operand_type == "Float32":
            right, terms = "Float32(3)", [struct.unpacked(left), "3"]
        else:
            right, terms = struct.literal, [struct.unpacked(left), "4"]
        if prefix == "r":
            left, right = right, left
            terms.reverse()
        exact = case.declare("exact", f" {operator} ".join(terms))
        # The compiler is free to choose the bits of a NaN that arithmetic makes.
        with case.block(f"if {exact} == {exact}:"):
            self._witness_number(exact)
            if prefix == "i":
                case.emit(f"{left} {operator}= {right}")
                self._show(left)
            else:
                self._show(f"({left} {operator} {right})")

    def unary(self):
        if self.choices.chance("absolute", 0.5):
            self.struct.need_absolute()
            self._show(f"abs({self.text})")
        else:
            self.struct.need_negation()
            self._show(f"(-{self.text})")

    def truth(self):
        self.struct.need_truth()
        way = self.choices.pick("tested by", ["Bool", "not", "or", "and"])
        if way in ("or", "and"):
            self._put_code(f"({self.text} {way} {self.spare})")
        else:
            use_truth(self.case, self.choices, f"{way}({self.text})")

    def subscript(self):
        self.struct.need_subscript()
        self.case.put(f"{self.text}[{self.case.turn} & 3]")

    def predicate(self):
        name = self.choices.pick("predicate", ["is_nan", "is_inf", "is_finite", "is_zero"])
        self.struct.need_predicate(name)
        use_truth(self.case, self.choices, f"{self.text}.{name}()")

    def changed(self):
        """Change the value in a variable or in a list, by its field or by a method."""
        case = self.case
        if self.choices.chance("in a list", 0.4):
            items = case.declare(
                "edited", f"[{self.spare}, {self.text}]", f"List[{self.value.type}]"
            )
            index = case.declare("at", "1")
            place = f"{items}[{index}]"
            if self.choices.chance("moving index", 0.4):
                place = f"{items}[{exchange(case, Value(index, 'Int', '0'), index)}]"
            result = f"{items}[1]"
        else:
            place = result = case.declare("edited", self.text)
        field = f"{place}.{self.struct.field}"
        way = self.choices.pick("changed by", ["assignment", "operator", "method"])
        if way == "method":
            self.struct.need_mutator()
        statements = {
            "assignment": f"{field} = {case.other_code}",
            "operator": f"{field} ^= 1 + 2",
            "method": f"{place}.toggle()",
        }
        case.emit(statements[way])
        self._show(result)

    def written(self):
        self.struct.need_text()
        way = self.choices.pick("written by", {"String": 3, "format": 1, "generic": 1})
        if way == "generic":
            self.case.put(f"{self.case.helper('shown', SHOWN)}({self.text})")
        elif way == "format" and not self.case.program.is_old_dialect:
            self.case.put(f'"[{{}}]".format({self.text})')
        else:
            self.case.put(f'String("got ", {self.text})')

    def asserted(self):
        self.struct.need_equatable()
        self.struct.need_text()
        function = self.choices.pick("assertion", {"assert_equal": 3, "assert_not_equal": 1})
        message = ', "the codes"' if self.choices.chance("with a message", 0.3) else ""
        assertion = f"{function}({self.text}, {self.spare}{message})"
        assert_and_look(self.case, self.choices, assertion)

    def equatable(self):
        self.struct.need_equatable()
        way = self.choices.pick("compared by", {"in": 3, "generic": 1, "lists": 1, "count": 1})
        if way == "generic":
            test = f"{self.case.helper('equal', SAME)}({self.text}, {self.spare})"
        else:
            kind = f"List[{self.value.type}]"
            known = self.case.declare("known", f"[{self.spare}]", kind)
            test = f"{self.text} in {known}"
            if way == "count":
                test = f"{known}.count({self.text}) > 0"
            elif way == "lists":
                test = f"{self.case.declare('found', f'[{self.text}]', kind)} == {known}"
        use_truth(self.case, self.choices, test)

    def mapped(self):
        """Decode the elements of a list, or read their codes, in a comprehension."""
        case, struct = self.case, self.struct
        items = case.declare("values", f"[{self.text}, {self.spare}]", f"List[{struct.name}]")
        element = case.scope.new("element")
        result = f"{element}.{struct.field}"
        if self.choices.chance("decodes", 0.5):
            result = struct.decode(case, element)
        clauses = f"for {element} in {items}"
        if self.choices.chance("filtered", 0.4):
            struct.need_predicate("is_nan")
            clauses += f" if not {element}.is_nan()"
        results, found = case.declare("results", f"[{result} {clauses}]"), case.scope.new("found")
        with case.block(f"for {found} in {results}:"):
            case.put(found)

    def overloaded(self):
        """Call overloads that take the struct or a number, with the value and with a literal."""
        literals = {"Float32": "1.5", "Float64": "1.5", "Int": "3", self.case.code_type: "3"}
        other = self.choices.pick("other type", list(literals))
        function = overloads(self.case, [self.value.type, other])
        self.case.put(f"{function}({self.text})")
        literal = literals[other]
        if self.struct.is_implicit or not self.choices.chance("bare literal", 0.7):
            literal = f"{other}({literal})"
        self.case.put(f"{function}({literal})")

    def constructed(self):
        """Make another value from a literal, which the overloads of the constructor may read."""
        struct = self.struct
        ways = ["code", "number", "overload", "other encoder", "constant", "comptime"]
        way = self.choices.pick("made from", ways)
        self._witness_number("Float32(2)")
        if way == "constant":
            made = struct.need_constant()
        elif way == "comptime":
            made = self.case.helper("PRESET", "comptime {name} = {made}", made=self._two())
        elif way == "overload" and struct.constructor != "number":
            struct.need_constructor_overload()
            made = f"{struct.name}({struct.literal})"
        elif way == "other encoder" and struct.constructor != "number":
            struct.need_encoder_overload()
            made = struct.packed(struct.literal)
        elif way == "number" and struct.is_implicit:
            made = self.case.declare("converted", "Float32(2)", struct.name)
        elif way == "number":
            made = struct.packed("2.0" if struct.constructor == "number" else "Float32(2)")
        elif struct.overload_type == "Int":
            # If a later use overloads the constructor, this is a number and no code.
            self._witness_number("Float32(4)")
            made = struct.from_code("4")
        else:
            made = self._two()
        self._show(f"({made} if {self.case.turn} & 2 == 0 else {self.text})")

    def _two(self):
        return self.struct.from_literal_code(self.struct.form.two)

    def defaulted(self):
        """Get a value that nobody gave: from a default constructor or a default argument."""
        case, struct = self.case, self.struct
        way = self.choices.pick("default by", ["call", "argument", "fill", "generic", "tuple"])
        made = struct.need_default()
        if way == "argument":
            default = made if self.choices.chance("default constructor", 0.6) else self._two()
            made = f"{case.helper('or_default', WITH_DEFAULT, type=struct.name, default=default)}()"
        elif way == "fill":
            made = f"{case.declare('blanks', f'List[{struct.name}](length=2, fill={made})')}[1]"
        elif way == "generic" and struct.need_defaultable():
            made = f"{case.helper('fresh', FRESH)}[{struct.name}]()"
        elif way == "tuple" and struct.need_defaultable():
            made = f"{case.declare('blanks', f'Tuple[{struct.name}, Int]()')}[0]"
        self._show(made)
        self._put_code(self.text)

    def beside_a_mutation(self):
        """Read a variable in a call or an operation whose other operand changes it."""
        case, struct = self.case, self.struct
        place = case.declare("moving", self.text)
        way = self.choices.pick("read by", ["field", "decoder", "call", "operator", "scale"])
        if way == "scale" and struct.decoder.scaling:
            rescaled = case.helper("rescaled", RESCALED, type=struct.name)
            scale = f"{rescaled}({place}, {self.spare}, {case.scale})"
            case.put(struct.decode(case, place, scale=scale))
            return
        operands = [place, exchange(case, self.value, place)]
        if self.choices.chance("mutation first", 0.3):
            operands.reverse()
        if way == "call":
            both = case.helper("joined", BOTH, type=struct.name, field=struct.field)
            case.put(f"{both}({', '.join(operands)})")
        elif way == "operator":
            struct.need_comparison("==")
            case.put(" == ".join(operands))
        elif way == "decoder":
            case.put(", ".join(struct.decode(case, operand) for operand in operands))
        else:
            case.put(", ".join(f"{operand}.{struct.field}" for operand in operands))


USES = {
    Use.code: 4,
    Use.decoded: 6,
    Use.compared: 3,
    Use.arithmetic: 3,
    Use.unary: 1,
    Use.truth: 1,
    Use.subscript: 0.5,
    Use.predicate: 2,
    Use.changed: 1.5,
    Use.written: 1,
    Use.asserted: 1,
    Use.equatable: 0.7,
    Use.mapped: 1,
    Use.overloaded: 1.5,
    Use.constructed: 2,
    Use.defaulted: 2,
    Use.beside_a_mutation: 1,
}


def use_struct(case, choices, struct, value):
    choices.pick("use", USES)(Use(case, choices, struct, value))
