"""One function of a probe. The driver calls it for every row of inputs, and it logs its results."""

from contextlib import contextmanager
from dataclasses import dataclass

from tests.rewrites.program import Scope, indented


@dataclass(frozen=True)
class Value:
    """An expression with its type. `spare` is an expression for another value of that type."""

    text: str
    type: str
    spare: str

    def as_text(self, text):
        return Value(text, self.type, self.spare)


class Case:
    def __init__(self, program, name, code_type):
        self.program = program
        self.name = name
        self.code_type = code_type
        self.choices = program.choices.within(name)
        self.scope = Scope(program, name)
        self.x, self.y = self.scope.new("first"), self.scope.new("second")
        self.code, self.other_code = self.scope.new("first_code"), self.scope.new("second_code")
        self.spare_code = self.other_code
        """A decoder gets this in its other lanes, or after a disturbance."""
        self.scale, self.turn = self.scope.new("factor"), self.scope.new("turn")
        self.log = self.scope.new("log")
        self.lines = []
        self.closing = []
        """These statements run at the end, to show what became of the sources and to free them."""
        self.depth = 0
        self.counter = None
        if not self.is_direct and self.choices.chance("counts the scales", 0.3):
            self.counter = self.scope.new("count")

    @property
    def is_direct(self):
        """A direct case logs one conversion of the row's first input, with no context."""
        return self.name in ("direct_encode", "direct_decode")

    def emit(self, *lines):
        self.lines += ["    " * self.depth + line for line in lines]

    def open(self, header):
        """Start a block that holds the rest of the case, up to its closing statements."""
        self.emit(header)
        self.depth += 1

    @contextmanager
    def block(self, header):
        self.open(header)
        yield
        self.depth -= 1

    def declare(self, role, expression, annotation=None):
        """Declare a variable, and return its name."""
        name = self.scope.new(role)
        declared = f"{name}: {annotation}" if annotation else name
        self.emit(f"var {declared} = {expression}")
        return name

    def put(self, expression):
        self.emit(f"{self.log}.put({expression})")

    def helper(self, role, template, **fields):
        """Declare a function or a struct for this case alone, and return its name.

        In the template, `{name}` is that name, and `{a}` and `{b}` are names for its arguments.
        """
        name = self.scope.new_global(role)
        scope = Scope(self.program, f"{self.name} {role}")
        text = template.format(name=name, a=scope.new("item"), b=scope.new("extra"), **fields)
        self.program.declare("cases", name, text.strip().splitlines())
        return name

    def scale_source(self):
        """Return the row's scale, perhaps through a call that counts how often it is evaluated."""
        if self.counter is None:
            return self.scale
        if not self.lines or not self.lines[0].startswith(f"var {self.counter} "):
            self.lines.insert(0, f"var {self.counter} = 0")
        counted = self.helper(
            "counted",
            "def {name}({a}: Float32, mut {b}: Int) -> Float32:\n    {b} += 1\n    return {a}",
        )
        return f"{counted}({self.scale}, {self.counter})"

    def finish(self):
        self.depth = 0
        self.emit(*self.closing)
        if self.lines[0].startswith(f"var {self.counter} "):
            self.put(self.counter)
        arguments = [
            f"{self.x}: Float32",
            f"{self.y}: Float32",
            f"{self.code}: {self.code_type}",
            f"{self.other_code}: {self.code_type}",
            f"{self.scale}: Float32",
            f"{self.turn}: Int",
            f"mut {self.log}: Log",
        ]
        header = ["@no_inline", f"def {self.name}({', '.join(arguments)}) raises:"]
        self.program.declare("cases", self.name, [*header, *indented(self.lines)])
