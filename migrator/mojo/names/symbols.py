"""What a name can stand for, and the shape of a function's signature."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, TypeVar

from tree_sitter import Node

from migrator.catalog.stdlib import is_standard
from migrator.catalog.versions import Mojo
from migrator.mojo.names.modules import Module
from migrator.mojo.syntax.nodes import child, decorators, field_text, parts, text

T = TypeVar("T")
Kind = Literal[
    "struct", "trait", "function", "constant", "variable", "argument", "parameter", "import"
]


@dataclass(frozen=True)
class Formal:
    """One argument or compile-time parameter of a signature."""

    name: str
    node: Node
    convention: str
    variadic: bool
    keyword_only: bool
    annotation: Node | None
    default: Node | None

    @property
    def infer_only(self) -> bool:
        """Whether it stands before a `//`, so that no call spells it out."""
        following = self.node.next_named_sibling
        while following is not None and text(following) != "//":
            following = following.next_named_sibling
        return following is not None

    @property
    def writes(self) -> bool:
        return self.convention in ("mut", "inout", "out", "ref")


@dataclass(eq=False)
class Symbol:
    """A declaration in the project. There is one object for each, so identity compares them."""

    kind: Kind
    name: str
    module: Module
    node: Node
    """The whole declaration."""
    identifier: Node
    owner: "Symbol | None" = None
    """The struct or trait of a member."""
    overloads: list["Symbol"] = field(default_factory=list)
    """Every function of this name in its scope, this one included."""

    @cached_property
    def decorators(self) -> list[str]:
        return decorators(self.node)

    @cached_property
    def formals(self) -> list[Formal]:
        return _formals(self.node.child_by_field_name("signature"))

    @cached_property
    def parameters(self) -> list[Formal]:
        return _formals(self.node.child_by_field_name("parameters"))

    @property
    def takes_self(self) -> bool:
        return (
            self.owner is not None and "staticmethod" not in self.decorators and bool(self.formals)
        )

    @cached_property
    def inputs(self) -> list[Formal]:
        """The arguments that a call writes between its parentheses."""
        return [each for each in self.formals[self.takes_self :] if each.convention != "out"]

    @property
    def result(self) -> Node | None:
        named = (each.annotation for each in self.formals if each.convention == "out")
        return self.node.child_by_field_name("result") or next(named, None)

    def given_parameters(self, given: list[tuple[str, T]]) -> list[tuple[Formal, T]]:
        """Pair the parameters that are written in brackets with its own."""
        return (given and bind(self._written_parameters, given)) or []

    @cached_property
    def _written_parameters(self) -> list[Formal]:
        """Those that may stand in brackets. Any may be left out, since it can be inferred."""
        return [replace(e, default=e.node) for e in self.parameters if not e.infer_only]

    @property
    def is_fieldwise(self) -> bool:
        """Whether a struct gets a constructor that takes its fields."""
        return not {"fieldwise_init", "value"}.isdisjoint(self.decorators)

    def raises(self, mojo: Mojo) -> bool:
        declared = any(each.type == "raises_clause" for each in self.node.named_children)
        return declared or (not mojo.has("def") and field_text(self.node, "kind") == "def")

    @property
    def is_test(self) -> bool:
        return self.kind == "function" and re.match(r"test(?:_|[A-Z0-9]|$)", self.name) is not None

    @property
    def body(self) -> Node:
        return child(self.node, "body")

    @property
    def qualified(self) -> str:
        return f"{self.owner.name}.{self.name}" if self.owner else self.name


@dataclass(frozen=True)
class Namespace:
    """A module or package of the project, by the locations that it may have."""

    locations: tuple[str, ...]
    path: str = ""
    """How it was imported, if the standard library has a module of that name too."""


@dataclass(frozen=True)
class External:
    """A builtin, or a name from outside the project."""

    name: str
    module: str = ""
    candidates: tuple[Symbol, ...] = ()
    """Declarations of the project that it may be, where the imports are ambiguous."""
    doubt: str = ""
    """Why it may be something else, as a phrase to follow the name. No proof may rest on it."""

    @property
    def is_standard(self) -> bool:
        return not self.candidates and (not self.module or is_standard(self.module))


Entity = Symbol | Namespace | External


def _formals(listed: Node | None) -> list[Formal]:
    found = []
    keyword_only = False
    for each in parts(listed) if listed else ():
        variadic = each.child_by_field_name("variadic") is not None
        if each.type == "formal":
            convention = field_text(each, "convention").partition("[")[0].strip()
            annotation, default = map(each.child_by_field_name, ("type", "default"))
            name = field_text(each, "name")
            found.append(
                Formal(name, each, convention, variadic, keyword_only, annotation, default)
            )
        keyword_only = keyword_only or variadic or text(each) == "*"
    return found


def bind(formals: list[Formal], given: list[tuple[str, T]]) -> list[tuple[Formal, T]] | None:
    """Pair a call's arguments with a signature's, or None where they cannot fit."""
    positional = [each for each in formals if not each.keyword_only]
    pairs = []
    for keyword, value in given:
        if keyword:
            named = (each for each in formals if each.name == keyword)
            formal = next(named, formals[-1] if formals and formals[-1].variadic else None)
        elif positional:
            formal = positional[0] if positional[0].variadic else positional.pop(0)
        else:
            formal = None
        if formal is None:
            return None
        pairs.append((formal, value))
    bound = {formal.name for formal, _ in pairs}
    complete = all(each.name in bound or each.default or each.variadic for each in formals)
    return pairs if complete else None
