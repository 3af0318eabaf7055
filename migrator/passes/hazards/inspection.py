"""What a hazard's function can see and do in one piece of code."""

from collections.abc import Callable
from dataclasses import dataclass, field

from tree_sitter import Node

from migrator.catalog import stdlib
from migrator.catalog.formats import FORMATS, NATIVE, Format
from migrator.catalog.rules import Rule
from migrator.editing.edit_set import EditSet
from migrator.mojo.names.modules import Module
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import arguments, child, enclosing, walk
from migrator.mojo.types import model as t
from migrator.mojo.types.flows import Flow
from migrator.mojo.types.infer import Index
from migrator.mojo.types.model import Type
from migrator.mojo.types.results import method_parts
from migrator.passes.reporter import Reporter
from migrator.targets.prefilter.log import Log

NARROW = [form for form in NATIVE.values() if form.bits <= 8]
FP6 = frozenset(dtype for dtype, form in FORMATS.items() if form.bits == 6)
"""These are no formats that code can be migrated to: only their casts are reported."""
NARROW_DTYPES = FP6 | {form.dtype for form in NARROW}
_CLASSES: dict[str, Callable[[Type, Format | None], bool]] = {
    "float8": lambda found, form: (
        found.name in ("Scalar", "SIMD") and form is not None and form.bits == 8
    ),
    "fnuz": lambda found, form: (
        found.name in ("Scalar", "SIMD") and form is not None and form.special == "fnuz"
    ),
    "half": lambda found, form: (
        found.name in ("Scalar", "SIMD") and form is not None and form.bits == 16
    ),
    "low-precision-dtype": lambda found, form: found.name == "DType" and form is not None,
    "fp4-pointer": lambda found, form: found.name in stdlib.POINTERS and is_fp4(found.element),
}


def has_class(found: Type, name: str) -> bool:
    return _CLASSES[name](found, NATIVE.get(found.dtype))


def is_fp4(found: Type) -> bool:
    return found.name == "Scalar" and found.dtype in FORMATS and FORMATS[found.dtype].bits == 4


@dataclass
class Inspection:
    edits: EditSet
    reporter: Reporter
    log: Log
    module: Module
    arrivals: dict[int, Flow] = field(default_factory=dict)
    """The type that each value in this piece of code is converted to."""

    @property
    def index(self) -> Index:
        return self.edits.index

    def type_of(self, node: Node) -> Type:
        return self.index.type_of(self.module, node)

    def report(self, rule: Rule, node: Node, **values: object) -> bool:
        return self.reporter.add(rule.id, self.module, node, rule.message.format(**values))

    def has_type(self, node: Node, classes: list[str]) -> bool:
        return any(has_class(self.type_of(node), each) for each in classes)

    def cast(self, call: Node) -> tuple[Node, Type, str] | None:
        """The operand, its type and the new dtype of `x.cast[T]()` or `Scalar[T](x)`."""
        method, given = method_parts(call), arguments(call)
        if method and method[1] == "cast" and method[2]:
            return method[0], self.type_of(method[0]), self.type_of(method[2][0]).dtype
        made = t.instance(self.type_of(child(call, "function")))
        if made.name in ("Scalar", "SIMD") and [keyword for keyword, _ in given] == [""]:
            return given[0][1], self.type_of(given[0][1]), made.dtype
        return None

    def is_constant(self, node: Node) -> bool:
        """Whether the compiler works an expression out by itself."""
        if enclosing(node, "constant_declaration", "comptime_expression"):
            return True
        entities = [
            self.index.entity_of(self.module, each)
            for each in walk(node)
            if each.type == "identifier"
        ]
        return not any(
            isinstance(each, Symbol) and each.kind in ("variable", "argument", "function")
            for each in entities
        )


def is_narrow(found: Type) -> bool:
    return found.dtype in NARROW_DTYPES or any(map(is_narrow, found.args))
