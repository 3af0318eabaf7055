"""What the writers of encoders and of decoders share."""

from tests.rewrites.bodies import Body


class Writer:
    """One writer fills one body. The same choices give the same behaviour in every copy."""

    def __init__(self, conversion, scope, operand, switches):
        self.conversion = conversion
        self.choices = conversion.choices
        self.spell = conversion.spell
        self.program = scope.program
        self.form = scope.program.form
        self.scope = scope
        self.operand = operand
        self.switches = switches
        self.body = Body()

    def fault(self, cause, faults):
        """Pick one of the faults, or None. Those that the tool may mend or must keep are likelier."""
        probability = 0.025
        if cause in self.program.accepted:
            probability = 0.45
        elif self.conversion.kind == "struct":
            probability = 0.25
        if cause == "sign":
            probability /= 3
        if faults and self.choices.chance(f"wrong {cause}", probability):
            return self.choices.pick(f"{cause} fault", faults)
        return None

    def slowness(self):
        """Return how much likelier a slow way is than a quick one.

        The tool replaces a function or inline code only if the cast is no slower. A struct moves anyway.
        """
        return 0.4 if self.conversion.kind == "struct" else 12

    def set_up(self, role, expression):
        """Declare a local before the guards, and return its name."""
        name = self.scope.new(role)
        self.body.setup.append(f"var {name} = {expression}")
        return name

    def step(self, role, expression):
        """Declare a local after the guards, and return its name."""
        name = self.scope.new(role)
        self.body.steps.append(f"var {name} = {expression}")
        return name

    def constant(self, role, value):
        """Return a number as a literal, or as the name of a constant of the module."""
        if not self.choices.chance(f"named {role}", 0.15):
            return str(value)
        return self.global_constant(role, value)

    def global_constant(self, role, value):
        name = self.scope.new_global(role)
        self.program.declare("codec", name, [f"comptime {name} = {value}"])
        return name
