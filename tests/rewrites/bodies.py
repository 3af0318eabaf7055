"""The statements of a conversion, before they are laid out as a function or as inline code."""

from dataclasses import dataclass, field

from tests.rewrites.program import indented
from tests.rewrites.spelling import grouped


@dataclass(frozen=True)
class Switch:
    """A mode or a named constant, which turns some behaviour of a conversion on."""

    test: str
    is_comptime: bool = False

    def around(self, lines):
        keyword = "comptime if" if self.is_comptime else "if"
        return [f"{keyword} {self.test}:", *indented(lines)]


@dataclass(frozen=True)
class Guard:
    """The inputs that meet the condition get this value, if the switch is on or there is none."""

    condition: str
    value: str
    switch: Switch | None = None


@dataclass
class Body:
    """The setup runs first. The first guard that holds gives the result, or else the steps do."""

    setup: list = field(default_factory=list)
    guards: list = field(default_factory=list)
    steps: list = field(default_factory=list)
    value: str = ""

    def guard(self, condition, value, switch=None):
        self.guards.append(Guard(condition, value, switch))


def with_returns(body, leave):
    """Lay a scalar body out with early exits. `leave` gives the statements that return a value."""
    lines = list(body.setup)
    for guard in body.guards:
        if guard.switch is None:
            lines += [f"if {guard.condition}:", *indented(leave(guard.value))]
        else:
            lines += _switched(guard, leave(guard.value))
    return [*lines, *body.steps, *leave(body.value)]


def with_assignments(body, result, result_type):
    """Lay a scalar body out as one chain of branches, which all assign the variable `result`."""
    lines = list(body.setup)
    chain = [guard for guard in body.guards if guard.switch is None]
    if chain:
        lines.append(f"var {result}: {result_type}")
        keyword = "if"
        for guard in chain:
            lines += [f"{keyword} {guard.condition}:", f"    {result} = {guard.value}"]
            keyword = "elif"
        lines += ["else:", *indented([*body.steps, f"{result} = {body.value}"])]
    else:
        lines += [*body.steps, f"var {result} = {body.value}"]
    for guard in body.guards:
        if guard.switch is not None:
            lines += _switched(guard, [f"{result} = {guard.value}"])
    return lines


def with_selects(body, result):
    """Lay a SIMD body out without branches on its data. It leaves its value in `result`."""
    lines = [*body.setup, *body.steps, f"var {result} = {body.value}"]
    for guard in reversed(body.guards):
        selection = [f"{result} = {grouped(guard.condition)}.select({guard.value}, {result})"]
        lines += guard.switch.around(selection) if guard.switch else selection
    return lines


def as_expression(body):
    """Return the value that a scalar body without steps has after its setup, as one expression."""
    expression = body.value
    for guard in reversed(body.guards):
        condition = guard.condition
        if guard.switch is not None:
            condition = f"{guard.switch.test} and {grouped(condition)}"
        expression = f"{grouped(guard.value)} if {condition} else {expression}"
    return expression


def _switched(guard, lines):
    if guard.switch.is_comptime:
        return guard.switch.around([f"if {guard.condition}:", *indented(lines)])
    return [f"if {guard.switch.test} and {grouped(guard.condition)}:", *indented(lines)]
