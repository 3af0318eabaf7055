"""Lower a whole function, as a program of its first argument."""

from collections.abc import Iterator
from contextlib import suppress

from migrator.graph import program
from migrator.graph import values as v
from migrator.graph.builder.graphs import graphs_of
from migrator.graph.inputs import operations
from migrator.graph.library import builtins
from migrator.graph.model import Binding, Graph, Signature
from migrator.graph.nodes import Node
from migrator.graph.values import Kind, Thing, Unsupported, Value
from migrator.mojo.names.symbols import Formal, Symbol
from migrator.mojo.syntax.nodes import arguments, field_text, line, text
from migrator.mojo.types.infer import Index
from migrator.prover.ir import FLOATS, Expr, Extra, Place, Program, Undecidable, Var, is_integer
from migrator.targets.regions import Input, Lowered, Region, Settings, Span

_MOST_OPEN = 2
"""Further arguments that have no value: a scale, and noise."""


def lower_function(index: Index, function: Symbol, settings: Settings = ()) -> Lowered:
    """A further argument takes its set value or its default; else 1.0, or 0 for an integer."""
    place = Place(function.module.path, line(function.identifier))
    try:
        return _lowered(index, function, settings, place)
    except Unsupported as error:
        raise Undecidable(str(error), place) from error


def lower_functions(
    index: Index, functions: list[Symbol], settings: Settings = ()
) -> Iterator[Lowered]:
    """Yield those that can be lowered."""
    for function in functions:
        with suppress(Undecidable):
            yield lower_function(index, function, settings)


def graph_at(index: Index, function: Symbol, settings: Settings, *, hopes: bool = False) -> Graph:
    """Return a function's graph at some settings, with all that has a default at that default."""
    bound, signature = _signature(index, function, settings)
    bound = {n: thing for n, thing in signature.defaults.items() if v.is_fixed(thing)} | bound
    return graphs_of(index).graph(function, Binding(tuple(bound.items()), True, hopes))


def _signature(
    index: Index, function: Symbol, settings: Settings
) -> tuple[dict[str, Thing], Signature]:
    widths = (formal.name for formal in function.parameters if is_width(formal, function))
    bound: dict[str, Thing] = dict.fromkeys(widths, v.Open())
    bound |= {setting.name: setting.thing for setting in settings}
    signature = graphs_of(index).signature(function, Binding(tuple(bound.items()), defaults=True))
    assert signature
    return bound, signature


def _lowered(index: Index, function: Symbol, settings: Settings, place: Place) -> Lowered:
    on_self = function.takes_self and function.name != "__init__"
    formals = [function.formals[0], *function.inputs] if on_self else function.inputs
    if not formals:
        raise Unsupported("a function without arguments")
    bound, signature = _signature(index, function, settings)
    _require_plain(function, formals, bound)
    takes = _number(signature.takes[formals[0].name], formals[0])
    gives = signature.gives
    if not isinstance(gives, Kind) or not gives.is_number:
        raise Unsupported(f"the type `{text(function.result)}`")

    inputs, extras = [Input("value", formals[0].name, takes)], list[Extra]()
    for formal in formals[1:]:
        if formal.name in bound:
            continue
        kind, default = signature.takes[formal.name], signature.defaults.get(formal.name)
        if isinstance(kind, Kind) and not kind.struct and _can_vary(kind):
            is_float = kind.dtype in FLOATS
            held = builtins.implicit("pass", default or v.Literal(int(is_float)), kind, place)
            extras.append(Extra(program.constant(held.expr, place)))
            given = Input("scale" if is_float else "open", formal.name, kind)
            inputs.append(given._replace(role="setting") if default else given)
        elif default is None or not v.is_fixed(default):
            raise Unsupported("further arguments without defaults")
        else:
            bound[formal.name] = default

    graph = graphs_of(index).graph(function, Binding(tuple(bound.items()), defaults=True))
    slots: dict[Node, Expr] = {}
    for number, given in enumerate(inputs):
        inside = graph.inputs[given.name]
        assert isinstance(inside, Value)
        slots[inside.expr] = Var(given.kind.dtype, -number)
    if graph.results[0].dtype != gives.dtype:
        raise Unsupported("a result of another type")
    made = Program(takes.dtype, program.whole(graph, slots), place, tuple(extras))
    fixed = _fixed(function, formals[1:], settings, signature)
    steps, span = operations(graph.results), Span(graph, slots, graph.results[0])
    return Lowered(Region(function), tuple(inputs), gives, made, steps, fixed, (), settings, span)


def _require_plain(function: Symbol, formals: list[Formal], bound: dict[str, Thing]) -> None:
    for formal in formals:
        if formal.writes:
            raise Unsupported(f"the mutable argument `{formal.name}`")
    for formal in function.parameters:
        if formal.name not in bound and not formal.default:
            raise Unsupported(f"the argument `{formal.name}`")
    if sum(not f.default and f.name not in bound for f in formals[1:]) > _MOST_OPEN:
        raise Unsupported("further arguments without defaults")


def _number(kind: Thing, formal: Formal) -> Kind:
    if not isinstance(kind, Kind) or not kind.is_number:
        raise Unsupported(f"the type `{text(formal.annotation) or 'Self'}`")
    return kind


def _can_vary(kind: Kind) -> bool:
    return kind.dtype in FLOATS or is_integer(kind.dtype)


def _fixed(
    function: Symbol, further: list[Formal], settings: Settings, signature: Signature
) -> tuple[str, ...]:
    """Spell the value at which each parameter and further argument is judged."""
    spelled = {setting.name: setting.spelling for setting in settings}
    shared = function.owner.parameters if function.owner else []
    listed = [formal for formal in shared if formal.name in spelled]
    listed += [formal for formal in function.parameters if not is_width(formal, function)]
    fixed = []
    for formal in (*listed, *further):
        kind = signature.takes.get(formal.name)
        usual = "1.0" if isinstance(kind, Kind) and kind.dtype in FLOATS else "0"
        fixed.append(f"{formal.name}={spelled.get(formal.name) or text(formal.default) or usual}")
    return tuple(fixed)


def is_field_width(index: Index, struct: Symbol, parameter: Formal) -> bool:
    spelled = "".join(field_text(field.node, "type") for field in index.fields(struct))
    return spelled.startswith("SIMD[") and spelled.replace("Self.", "").endswith(
        f" {parameter.name}]"
    )


def is_width(parameter: Formal, function: Symbol) -> bool:
    annotation = function.inputs[0].annotation if function.inputs else None
    sized = annotation is not None and annotation.type == "subscript" and arguments(annotation)[1:]
    return bool(sized and text(sized[0][1]) == parameter.name)
