"""A conversion with its options, as a function, a method or inline code, and the calls of it."""

from tests.rewrites import bodies
from tests.rewrites.bodies import Switch
from tests.rewrites.decoders import scale_results, write_decoder
from tests.rewrites.encoders import write_encoder
from tests.rewrites.program import Scope, indented
from tests.rewrites.spelling import Spelling, dtype_of, grouped

LANES = 4
MODE_VALUES = {"Bool": ("False", "True"), "Int": ("0", "1")}


class Conversion:
    """The direction is `encode` or `decode`, and the kind is `struct`, `function` or `inline`."""

    def __init__(self, program, direction, kind, code_type):
        self.program = program
        self.direction = direction
        self.kind = kind
        self.code_type = code_type
        self.choices = choices = program.choices.within(direction)
        self.name = None
        """A function or a method has this name once it is declared."""
        rate = {"struct": 0.2, "function": 0.07, "inline": 0.03}[kind]
        self.scaling = None
        if choices.chance("scaled", rate):
            ways = ["x / s", "x * (1 / s)"] if direction == "encode" else ["v * s"]
            self.scaling = choices.pick("scaling", ways)
        self.mode_type = None
        self.mode_value = None
        """Calls leave the mode at its `default`, give it `on` or `off`, or choose at `run time`."""
        self.is_mode_parameter = False
        if choices.chance("has mode", rate):
            self.mode_type = choices.pick("mode type", list(MODE_VALUES))
            self.mode_value = choices.pick("mode value", ["default", "off", "on", "run time"])
            self.is_mode_parameter = choices.chance("mode is a parameter", 0.4)
        generic_rate = 0.12 if kind == "struct" and direction == "encode" else 0.06
        self.is_generic = kind != "inline" and choices.chance("generic dtype", generic_rate)
        self.lanes = None
        # The tool leaves SIMD code for the 8-bit formats alone, unless it has a change to make.
        simd_rate = 0.1 if program.form.bits == 16 else 0.06 if program.accepted else 0.02
        if kind != "struct" and code_type != "Int" and choices.chance("SIMD", simd_rate):
            self.lanes = choices.pick("lanes", [LANES, "width"]) if kind == "function" else LANES
        self.spell = Spelling(choices, program.shadowed, self.lanes)
        self.real_type = "Scalar[dtype]" if self.is_generic else "Float32"
        is_plain_decoder = direction == "decode" and kind != "struct" and not self.is_generic
        if is_plain_decoder and choices.chance("Float64", 0.04):
            self.real_type = "Float64"
        self.constant = None
        if choices.chance("has constant", 0.15 if kind == "struct" else 0.06):
            self.constant = self._declare_constant()

    @property
    def has_parameters(self):
        return self.is_generic or self.is_mode_parameter

    @property
    def result_type(self):
        """This is the scalar type that `apply` gives, for a function or for inline code."""
        if self.direction == "encode":
            return self.code_type
        return "Float32" if self.is_generic else self.real_type

    def _declare_constant(self):
        name = f"{self.direction.upper()}_QUIRK"
        value = self.choices.pick("constant value", {"False": 3, "True": 1})
        self.program.declare("codec", name, [f"comptime {name} = {value}"])
        self.program.constants.append(name)
        return Switch(name, self.choices.chance("constant is tested at comptime", 0.5))

    def _body(self, scope, operand, scale, mode):
        switches = {}
        if self.constant:
            switches["constant"] = self.constant
        if self.mode_type:
            test = mode if self.mode_type == "Bool" else f"{mode} == 1"
            switches["mode"] = Switch(test, self.is_mode_parameter and self.kind != "inline")
        if self.direction == "decode":
            body = write_decoder(self, scope, operand, switches)
            if self.scaling:
                factor = scale if self.real_type == "Float32" else f"{self.real_type}({scale})"
                scale_results(body, factor, not self.choices.chance("unscaled guards", 0.3))
            return body
        value = f"{operand}.cast[DType.float32]()" if self.is_generic else operand
        if self.scaling == "x / s":
            value = f"{grouped(value)} / {scale}"
        elif self.scaling:
            value = f"{grouped(value)} * (1 / {scale})"
        if value == operand:
            return write_encoder(self, scope, operand, switches)
        single = scope.new("single")
        body = write_encoder(self, scope, single, switches)
        body.setup.insert(0, f"var {single} = {value}")
        if self.scaling and not self.lanes and self.choices.chance("tests the scale", 0.2):
            body.guards.insert(0, bodies.Guard(f"{scale} == 0", f"{self.code_type}(0)"))
        return body

    def definition(self, name, *, receiver=None, field=None, result=None, leave=None):
        """Return the lines of a function. A decoder that is a method reads `field`, not an argument."""
        self.name = name
        scope = Scope(self.program, self.direction)
        scope.taken.add(name)
        parameters, arguments = [], [receiver] if receiver else []
        if self.is_generic:
            default = "" if self.direction == "encode" else " = DType.float32"
            parameters.append(f"dtype: DType{default}")
        if self.lanes == "width":
            parameters.insert(0, "width: Int")
        types = [self.spell.type(self.real_type), self.spell.type(self.code_type)]
        operand_type, result_type = types if self.direction == "encode" else reversed(types)
        operand = field
        if field is None:
            operand = scope.new("x" if self.direction == "encode" else "byte")
            arguments.append(f"{operand}: {operand_type}")
        self.scale_name, self.mode_name = scope.new("scale"), scope.new("mode")
        if self.scaling:
            arguments.append(f"{self.scale_name}: Float32 = 1.0")
        if self.mode_type:
            mode = f"{self.mode_name}: {self.mode_type} = {MODE_VALUES[self.mode_type][0]}"
            (parameters if self.is_mode_parameter else arguments).append(mode)
        body = self._body(scope, operand, self.scale_name, self.mode_name)
        leave = leave or (lambda value: [f"return {value}"])
        if self.lanes or self.choices.chance("one exit", 0.25):
            variable = scope.new("outcome")
            lines = self._assigning(body, variable, result_type) + leave(variable)
        else:
            lines = bodies.with_returns(body, leave)
        if self.choices.chance("docstring", 0.2):
            lines.insert(0, f'"""{self.direction.capitalize()} one value."""')
        brackets = f"[{', '.join(parameters)}]" if parameters else ""
        arrow = "" if name == "__init__" else f" -> {result or result_type}"
        decorator = self.choices.pick("decorator", {None: 6, "@always_inline": 2, "@no_inline": 1})
        header = [decorator] if decorator else []
        return [*header, f"def {name}{brackets}({', '.join(arguments)}){arrow}:", *indented(lines)]

    def _assigning(self, body, variable, result_type):
        if self.lanes:
            return bodies.with_selects(body, variable)
        return bodies.with_assignments(body, variable, result_type)

    def declare_function(self):
        """Declare the conversion as a free function, or as a static method of an empty struct."""
        name = self.direction
        self.program.globals.add(name)
        lines = self.definition(name)
        if self.choices.chance("static method", 0.15):
            owner = f"{name.capitalize()}r"
            lines = [f"struct {owner}:", *indented(["@staticmethod", *lines])]
            self.name = f"{owner}.{name}"
            name = owner
        self.program.declare("codec", name, lines)

    def call(self, case, callee, operands, dtype=None, width=None, scale=None):
        """Return a call with the row's scale and mode. `dtype` and `width` bind its parameters."""
        arguments, parameters = list(operands), []
        if dtype:
            parameters.append(f"dtype={dtype}")
        if width:
            parameters.append(f"width={width}")
        if self.scaling:
            keyword = f"{self.scale_name}=" if case.choices.chance("scale by keyword", 0.4) else ""
            arguments.append(keyword + (scale or case.scale_source()))

        def with_mode(mode):
            given, bound = list(arguments), list(parameters)
            if mode is not None:
                (bound if self.is_mode_parameter else given).append(f"{self.mode_name}={mode}")
            brackets = f"[{', '.join(bound)}]" if bound else ""
            return f"{callee}{brackets}({', '.join(given)})"

        if self.mode_value in (None, "default"):
            return with_mode(None)
        if self.is_mode_parameter and self.mode_value == "run time":
            off, on = MODE_VALUES[self.mode_type]
            return f"({with_mode(on)} if {case.turn} & 1 == 1 else {with_mode(off)})"
        return with_mode(self._mode(case))

    def _mode(self, case):
        if self.mode_value != "run time":
            return MODE_VALUES[self.mode_type][self.mode_value == "on"]
        return f"{case.turn} & 1 == 1" if self.mode_type == "Bool" else f"{case.turn} & 1"

    def apply(self, case, operand, disturbance=None, dtype=None):
        """Return the scalar result of a function or of inline code on a scalar expression."""
        width = None
        if self.lanes == "width":
            width = case.choices.pick("width", [LANES, 1, 2, 8])
        if self.lanes:
            scalar = "Float32" if self.direction == "encode" else self.code_type
            spare = case.y if self.direction == "encode" else case.spare_code
            lanes = [operand] + [spare] * ((width or LANES) - 1)
            operand = f"SIMD[{dtype_of(scalar)}, {len(lanes)}]({', '.join(lanes)})"
        if self.kind == "inline":
            result = self._inline(case, operand, disturbance)
        else:
            result = self.call(case, self.name, [operand], dtype, width)
        if not self.lanes:
            return result
        if not case.is_direct and case.choices.chance("all lanes", 0.5):
            result = case.declare("lanes", result)
            case.put(result)
        return f"{result}[0]"

    def _inline(self, case, operand, disturbance):
        """Write the statements into the case. The disturbance changes what `operand` reads."""
        choices = case.choices.within(f"inline {self.direction}")
        if self.lanes or not choices.chance("reads the source itself", 0.45):
            operand = case.declare("item", operand)
            if disturbance and choices.chance("changes the local", 0.3) and not self.lanes:
                spare = case.y if self.direction == "encode" else case.spare_code
                disturbance = f"{operand} = {spare}"
        mode = case.declare("mode", self._mode(case)) if self.mode_type else None
        body = self._body(case.scope, operand, case.scale, mode)
        locals_ = [line.split()[1] for line in body.setup if line.startswith("var ")]
        if disturbance:
            places = list(range(len(body.setup), -1, -1))
            body.setup.insert(choices.pick("disturbed at", places), disturbance)
        if not case.is_direct and choices.chance("interrupted", 0.06):
            body.setup.insert(len(body.setup) // 2, f"{case.log}.put({case.turn})")
        if not body.steps and not self.lanes and choices.chance("one expression", 0.6):
            case.emit(*body.setup)
            result = grouped(bodies.as_expression(body))
        else:
            result = case.scope.new("outcome")
            case.emit(*self._assigning(body, result, self.result_type))
        if locals_ and not case.is_direct and choices.chance("a local stays live", 0.06):
            case.put(choices.pick("live local", locals_))
        return result
