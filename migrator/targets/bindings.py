"""The settings at which a function with parameters or a mode is judged: those that are in use."""

import re
from collections.abc import Iterator

from tree_sitter import Node as Syntax

from migrator.graph import values as v
from migrator.graph.builder.graphs import graphs_of
from migrator.graph.values import Thing, Value
from migrator.mojo.names.modules import Module
from migrator.mojo.names.scopes import is_reference
from migrator.mojo.names.symbols import Formal, Symbol, bind
from migrator.mojo.syntax.nodes import (
    arguments,
    child,
    enclosing,
    field_text,
    is_condition,
    parent,
    text,
    too_deep,
    unwrap,
    walk,
    words,
)
from migrator.mojo.types.infer import Index
from migrator.mojo.types.model import BOOL, Type
from migrator.prover.ir import FLOATS
from migrator.targets.lowering import is_field_width, is_width
from migrator.targets.regions import Setting, Settings

MOST_SETTINGS = 32
"""Code that is used in more ways is judged at the first so many, and gets a `search-limit`."""


def settings_of(index: Index, function: Symbol, *, sizes: bool = True) -> list[Settings]:
    """Return the defaults, the constants at its calls, and each mode that its body tests for.

    It stops once there are more than `MOST_SETTINGS`. Without `sizes`, an Int counts only if it is
    such a mode.
    """
    formals = _set_by_calls(index, function)
    modes = {formal.name: list(_modes(index, function, formal)) for formal in formals}
    if not sizes:
        formals = [formal for formal in formals if formal.name not in size_names(index, function)]
    if not formals:
        return [()]
    defaults = {
        formal.name: constant_of(index, function.module, formal.default) for formal in formals
    }
    distinct: dict[frozenset[tuple[str, Thing]], Settings] = {}

    def add(settings: Settings) -> None:
        key = frozenset((name, thing) for name, thing, _ in settings if thing != defaults[name])
        if len(distinct) <= MOST_SETTINGS:
            distinct.setdefault(key, settings)

    add(())
    for settings, _ in _at_calls(index, function, formals):
        add(settings)
    for formal in formals:
        for mode in modes[formal.name]:
            for settings in list(distinct.values()):
                add((*(other for other in settings if other.name != formal.name), mode))
    return list(distinct.values())


def size_names(index: Index, function: Symbol) -> set[str]:
    """Return the parameters and further arguments that are Ints, and that select no mode."""
    known: dict[Symbol, set[str]] = index.kept.setdefault(size_names, {})
    if function not in known:
        known[function] = {
            formal.name
            for formal in _set_by_calls(index, function)
            if index.annotated(function.module, formal.annotation).name == "Int"
            and not any(_modes(index, function, formal))
        }
    return known[function]


def _further_inputs(function: Symbol) -> list[Formal]:
    """Return the arguments after the value that is converted. A method converts its own."""
    converts_itself = function.takes_self and function.name != "__init__"
    return function.inputs if converts_itself else function.inputs[1:]


def _set_by_calls(index: Index, function: Symbol) -> list[Formal]:
    formals = [formal for formal in function.parameters if not is_width(formal, function)]
    for formal in _further_inputs(function):
        if index.annotated(function.module, formal.annotation).dtype not in FLOATS:
            formals.append(formal)
    return formals


def has_open_call(index: Index, function: Symbol) -> bool:
    """Return whether a function may be used at settings that `settings_of` does not list."""
    types = {f.name: index.annotated(function.module, f.annotation) for f in function.inputs}
    if any(_has_unlisted_modes(function, f, types[f.name]) for f in _further_inputs(function)):
        return True
    formals = [f for f in _set_by_calls(index, function) if types.get(f.name) != BOOL]
    if not formals:
        return False
    for settings, use in _at_calls(index, function, formals):
        given = {formal.name for formal, _ in _given_at(function, use)}
        known = {setting.name for setting in settings}
        is_call = parent(use).type == "call" and child(parent(use), "function") == use
        if not is_call or any(
            f.name not in known and (f.name in given or not f.default) for f in formals
        ):
            return True
    return _has_unseen_calls(index, function)


def _has_unlisted_modes(function: Symbol, formal: Formal, kind: Type) -> bool:
    """Return whether an argument is tested as in `mode > 0`, which names none of its values.

    A float that is also computed with is a scale, and may be tested for zero.
    """
    uses = [n for n in walk(function.body) if n.type == "identifier" and text(n) == formal.name]
    tests = [enclosing(use, "comparison") for use in uses]
    if kind.dtype in FLOATS:
        return bool(uses) and all(parent(use).type == "comparison" for use in uses)
    is_listed = (
        test == parent(use) and field_text(test, "operator") in ("==", "!=")
        for use, test in zip(uses, tests, strict=True)
        if test
    )
    return kind != BOOL and (not all(is_listed) or any(map(is_condition, uses)))


def _has_unseen_calls(index: Index, function: Symbol) -> bool:
    """Return whether it may be called by another name, through a trait, or on its type."""
    name = function.name.encode(errors="surrogateescape")
    for user in index.modules.watching(name, function.module, function.node):
        if user.matches(rb"\b%s\s+as\s" % re.escape(name)):
            return True
        if function.takes_self and not user.problem:
            members = (parent(node) for node in user.occurrences([name]) if not is_reference(node))
            holders = (child(member, "object") for member in members if member.type == "attribute")
            if any(index.type_of(user, holder).struct is None for holder in holders):
                return True
    return False


def on_one_lane(function: Symbol, settings: Settings) -> Settings | None:
    """Add a width of 1, and a Float32 for a dtype that no call gives. None if it has no width."""
    more = []
    for formal in function.parameters:
        is_given = formal.default or any(setting.name == formal.name for setting in settings)
        if is_width(formal, function):
            more.append(Setting(formal.name, v.Literal(1), "1"))
        elif not is_given and text(formal.annotation) == "DType":
            more.append(Setting(formal.name, v.DType("float32"), "DType.float32"))
    has_width = any(is_width(formal, function) for formal in function.parameters)
    return (*settings, *more) if has_width else None


def note_if_cut(index: Index, declaration: Symbol, count: int) -> None:
    if count > MOST_SETTINGS:
        index.limits[declaration] = f"it is used with more than {MOST_SETTINGS} settings"


def settings_like(index: Index, function: Symbol, settings: Settings) -> Settings | None:
    """Return the same settings, for the same function in another version of the project."""

    def spelled(of: Settings) -> set[tuple[str, str]]:
        return {(setting.name, setting.spelling) for setting in of}

    if not any(isinstance(s.thing, Value) and s.thing.kind.struct for s in settings):
        return settings  # Only a struct is another thing there.
    shared = instances(index, function.owner) if function.owner else {}
    found = [*settings_of(index, function), *shared]
    return next((other for other in found if spelled(other) == spelled(settings)), None)


def instances(index: Index, struct: Symbol) -> dict[Settings, str]:
    """Return the parameters that a struct is used with, each with the name that it goes by."""
    formals = [formal for formal in struct.parameters if not is_field_width(index, struct, formal)]
    needed = max(sum(not formal.default for formal in formals), 1)
    found: dict[tuple[Thing, ...], tuple[Settings, str]] = {}
    if formals:
        for settings, use in _at_calls(index, struct, formals):
            values = tuple(setting.thing for setting in settings)
            is_alias = parent(use).type == "constant_declaration"
            if len(settings) >= needed and (is_alias or values not in found):
                found[values] = settings, field_text(parent(use), "left") if is_alias else text(use)
    return dict(list(found.values())[: MOST_SETTINGS + 1]) or {(): struct.name}


def calls_of(index: Index, function: Symbol) -> Iterator[tuple[Module, Syntax]]:
    """Yield each place that names a function, other than its declaration and imports."""
    name = function.name.encode(errors="surrogateescape")
    for module in index.modules.watching(name, function.module, function.node):
        if module.problem:
            continue
        for node in module.occurrences([name]):
            named = node if is_reference(node) else parent(node)
            is_use = named == node or named.type == "attribute"
            if is_use and index.entity_of(module, named) in function.overloads:
                yield module, named


def _at_calls(
    index: Index, function: Symbol, formals: list[Formal]
) -> Iterator[tuple[Settings, Syntax]]:
    names = {formal.name for formal in formals}
    for module, use in calls_of(index, function):
        use = parent(use) if parent(use).type == "subscript" else use
        settings = []
        for formal, value in _given_at(function, use):
            thing = constant_of(index, module, value) if formal.name in names else None
            if thing is not None:
                settings.append(Setting(formal.name, thing, text(value)))
        yield tuple(settings), use


def _given_at(function: Symbol, use: Syntax) -> list[tuple[Formal, Syntax]]:
    pairs = list(function.given_parameters(arguments(use))) if use.type == "subscript" else []
    if parent(use).type == "call":
        pairs += bind(function.inputs, arguments(parent(use))) or []
    return pairs


def _modes(index: Index, function: Symbol, formal: Formal) -> Iterator[Setting]:
    """Yield both values of a Bool, and each constant that anything else is compared with."""
    if index.annotated(function.module, formal.annotation).name == "Bool":
        yield from (Setting(formal.name, v.truth(holds), str(holds)) for holds in (False, True))
        return
    name = formal.name.encode(errors="surrogateescape")
    if name not in words(function.body.text or b""):
        return
    for test in walk(function.body):
        if test.type != "comparison" or field_text(test, "operator") not in ("==", "!="):
            continue
        sides = [unwrap(child(test, "left")), unwrap(child(test, "right"))]
        for own, other in (sides, reversed(sides)):
            if _stands_for(index, function.module, own, formal):
                thing = constant_of(index, function.module, other)
                if thing is not None:
                    yield Setting(formal.name, thing, text(other))


def _stands_for(index: Index, module: Module, name: Syntax | None, formal: Formal) -> bool:
    """Return whether an expression is a formal's name, or that of a local which starts as it."""
    while name and name.type == "identifier":
        symbol = index.entity_of(module, name)
        if not isinstance(symbol, Symbol) or symbol.module is not module:
            return False
        if symbol.node == formal.node or symbol.node.end_byte > name.start_byte:
            return symbol.node == formal.node
        name = symbol.node.child_by_field_name("right")
    return False


def constant_of(index: Index, module: Module, syntax: Syntax | None) -> Thing | None:
    if syntax is None or too_deep(syntax):
        return None
    thing, effects = graphs_of(index).expression(module, syntax)
    is_value = isinstance(thing, Value | v.Literal | v.DType | v.Text)
    return thing if is_value and v.is_fixed(thing) and not effects else None
