"""The package that is being composed: its declarations, the names in it, and its files."""

import re

from tests import support
from tests.rewrites.formats import BF16, E4M3, E4M3_FNUZ, E5M2, E5M2_FNUZ, E8M0, FP4, FP16

CLASHES = "sign bits code value result size x magnitude exponent other scale text word".split()
"""The tool is likely to want these names for its own arguments and locals."""
ALIASES = {
    E4M3: ["FP8"],
    E5M2: ["BF8"],
    E4M3_FNUZ: ["FP8"],
    E5M2_FNUZ: ["BF8"],
    FP16: ["FP16"],
    BF16: ["BF16"],
    FP4: ["FP4", "FP4Code"],
    E8M0: ["E8M0"],
}
HELPERS = ["mini_pack", "mini_unpack", "mini_eq"]
LIBRARY = {
    "std.math": ["copysign", "exp2", "floor", "inf", "isinf", "isnan", "ldexp", "nan"],
    "std.memory": ["bitcast"],
    "std.memory.alloc": ["unsafe_alloc"],
    "std.testing": ["assert_equal", "assert_not_equal", "assert_true"],
    "std.utils": ["Variant"],
    "harness": ["Log"],
}


def indented(lines):
    return [f"    {line}" if line else line for line in lines]


class Program:
    """The conversions go in the module `codec`, and the cases in `cases`, unless the two are one."""

    def __init__(self, choices, form, accepted, version):
        self.choices = choices
        self.form = form
        self.accepted = accepted
        self.is_old_dialect = support.release(version) < support.release("1.0.0")
        self.version = version
        self.modules = {"codec": {}, "cases": {}}
        self.globals = set()
        self.constants = []
        """The names of the Bool constants that a conversion branches on."""
        naming = choices.within("names")
        self.clash_rate = naming.pick("rate", {0: 4, 0.15: 3, 0.5: 3})
        self.shadowed = naming.pick(
            "shadowed", {None: 12, "bitcast": 2, "isnan": 2, "nan": 1, "inf": 1, "isinf": 1}
        )
        """The program has its own meaning for this name, and does without the library's."""

    def declare(self, module, name, lines):
        self.globals.add(name)
        self.modules[module][name] = lines

    def files(self, package):
        """Return the text of every file, by its path inside the package."""
        layout = self.choices.pick(
            "layout", {"one file": 3, "relative": 4, "absolute": 1, "re-exported": 1}
        )
        codec, cases = self.modules["codec"], self.modules["cases"]
        if layout == "one file" or not codec:
            return {"__init__.mojo": "", "cases.mojo": self._module(codec | cases, [])}
        words = set(re.findall(r"\w+", self._module(cases, [])))
        used = ", ".join(name for name in codec if name in words)
        origins = {"relative": ".codec", "absolute": f"{package}.codec", "re-exported": package}
        return {
            "__init__.mojo": f"from .codec import {used}\n" if layout == "re-exported" else "",
            "codec.mojo": self._module(codec, []),
            "cases.mojo": self._module(cases, [f"from {origins[layout]} import {used}"]),
        }

    def _module(self, declarations, own_imports):
        text = "\n\n\n".join("\n".join(lines) for lines in declarations.values())
        words = set(re.findall(r"\w+", text)) - {self.shadowed}
        imports = []
        for module, names in LIBRARY.items():
            if used := [name for name in names if name in words]:
                imports.append(f"from {module} import {', '.join(used)}")
        text = "\n".join([*imports, *own_imports, "", "", text, ""]).lstrip()
        if self.is_old_dialect:
            text = re.sub(r"\bArray\[", "InlineArray[", text)
        return support.in_dialect(text, self.version)


class Scope:
    """The names inside one function. Some are picked to clash with those that the tool brings in."""

    def __init__(self, program, label):
        self.program = program
        self.choices = program.choices.within("names").within(label)
        self.taken = set()

    def new(self, role):
        """Return an unused name for an argument or a local, which is `role` unless it is to clash."""
        name = self._unused(role)
        program = self.program
        if program.shadowed and self.choices.chance(f"{name} shadows", 0.25):
            name = self._unused(program.shadowed)
        elif self.choices.chance(f"{name} clashes", program.clash_rate):
            pool = dict.fromkeys(CLASHES, 3) | dict.fromkeys(ALIASES[program.form] + HELPERS, 1)
            name = self._unused(self.choices.pick(name, pool))
        self.taken.add(name)
        return name

    def new_global(self, role):
        """Return a name for a declaration that this function is going to use."""
        name = self.new(role)
        self.program.globals.add(name)
        return name

    def _unused(self, wanted):
        name, number = wanted, 1
        while name in self.taken or name in self.program.globals:
            number += 1
            name = f"{wanted}{number}"
        return name
