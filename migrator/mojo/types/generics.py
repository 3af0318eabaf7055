"""Fill in the type parameters of code that only moves its values about."""

from collections.abc import Iterable
from functools import lru_cache

from migrator.catalog.stdlib import MOVING_TRAITS
from migrator.mojo.names.symbols import Entity, Formal, Symbol
from migrator.mojo.syntax.nodes import field_text, words
from migrator.mojo.types import model as t
from migrator.mojo.types.model import Type

Filled = dict[Entity | None, Type]


def only_moves(parameter: Formal | Symbol) -> bool:
    """Whether a compile-time parameter is a type that can only be copied, moved and destroyed."""
    node = parameter.node
    return _are_moving(field_text(node, "type")) and not node.child_by_field_name("variadic")


@lru_cache(maxsize=1024)
def _are_moving(spelled: str) -> bool:
    bounds = {word.decode() for word in words(spelled.encode(errors="replace"))}
    return bool(bounds) and bounds <= MOVING_TRAITS


def matched(pairs: Iterable[tuple[Type, Type]]) -> Filled:
    """What each parameter must be, for declared types to take the given ones."""
    found: Filled = {}
    for declared, given in pairs:
        if declared.name == "generic":
            found.setdefault(declared.entity, given)
        elif declared.name == "Optional" and given.name not in ("Optional", "None"):
            found = matched([(declared.element, given)]) | found
        elif given.known:
            found = matched(zip(declared.args, given.args, strict=False)) | found
    return found


def filled(declared: Type, parameters: Filled) -> Type:
    if declared.name == "generic":
        return parameters.get(declared.entity, t.UNKNOWN)
    return declared._replace(args=tuple(filled(each, parameters) for each in declared.args))
