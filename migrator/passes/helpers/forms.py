"""An expression that can stand in for each call of a helper."""

import re
from typing import NamedTuple

from migrator.editing.edit_set import Import
from migrator.mojo.names.scopes import is_reference
from migrator.mojo.syntax.edits import Piece, enclosed
from migrator.mojo.syntax.nodes import parse, parts, text, walk
from migrator.mojo.syntax.precedence import binding, demand

HOLE = re.compile(r"__(\d+)__")
_LAZY = ("boolean_operator", "conditional_expression", "comprehension", "lambda")


class Form(NamedTuple):
    template: str
    """With `__0__` for the first argument, and so on."""
    level: int
    demands: list[int]
    """How tightly each argument must bind."""
    names: list[str]
    library: dict[str, Import]
    """Where those of its names come from that the helper's file may not have."""
    gives_mask: bool = False
    """Whether it gives a `Scalar[DType.bool]` where the helper gave a Bool."""

    def filled(self, given: list[tuple[list[Piece], int]]) -> list[Piece]:
        """With each argument's text and level."""
        pieces: list[Piece] = []
        for at, chunk in enumerate(HOLE.split(self.template)):
            pieces += enclosed(*given[int(chunk)], self.demands[int(chunk)]) if at % 2 else [chunk]
        return pieces


def form_of(template: str, count: int, library: dict[str, Import] | None = None) -> Form | None:
    """None unless it computes each of so many arguments once, and in their order."""
    root = parse(template.encode(errors="surrogateescape"))
    nodes, (statement, *_) = walk(root), parts(root)
    named = [each for each in nodes if each.type == "identifier" and is_reference(each)]
    holes = [each for each in named if HOLE.fullmatch(text(each))]
    if root.has_error or any(each.type in _LAZY for each in nodes):
        return None
    if [text(each) for each in holes] != [f"__{at}__" for at in range(count)]:
        return None
    level = binding(parts(statement)[0]) if statement.type == "expression_statement" else -1
    names = [text(each) for each in named if each not in holes]
    return Form(template, level, [*map(demand, holes)], names, library or {})
