"""Find the functions that take a block's maximum, scale its elements by that, and encode them."""

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING

from migrator.catalog import stdlib
from migrator.catalog.machines import Machine
from migrator.graph.nodes import Node
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.names.units import unit_at
from migrator.mojo.types.infer import Index
from migrator.mojo.usage.faults import confined_to
from migrator.prover import ir
from migrator.targets.bindings import calls_of, note_if_cut, settings_of
from migrator.targets.blocks.scopes import MOST_CALLS, TooManyCalls
from migrator.targets.lowering import graph_at
from migrator.targets.model import Candidate, Codec
from migrator.targets.prefilter.blocks import Encoders, may_reduce
from migrator.targets.prefilter.log import Log
from migrator.targets.regions import Settings

if TYPE_CHECKING:
    from migrator.prover.blocks import Scaling
    from migrator.targets.blocks.element import OneElement
    from migrator.targets.blocks.sinks import Sink


@dataclass(frozen=True, eq=False)
class Quantiser:
    function: Symbol
    place: ir.Place
    """Where an element is scaled."""
    scaling: "Scaling | None"
    """None where the scale cannot be followed."""
    assumed: tuple[str, ...]
    dtype: str | None = None
    has_outer_scale: bool = False
    """Whether its scale also depends on some other number, such as the tensor's own scale."""
    at_other_scales: "tuple[tuple[str, Scaling], ...]" = ()
    """The same with that number at other values, each with its spelling."""
    stored_as: str | None = None
    """The dtype that its scale is rounded to for storage, if the elements get it unrounded."""
    stored_power: int = 0
    """The power of two by which the E8M0 code that it stores is off the scale that it uses."""
    wraps_at: float | None = None
    """A small maximum for which it stores the E8M0 code of a huge one."""
    is_inverted: bool = False
    wrong_maximum: str | None = None
    """How the maximum that it takes is not that of the block which it scales."""

    @property
    def key(self) -> tuple[str, str]:
        return self.function.module.path, self.function.qualified


def find_quantisers(
    index: Index, machine: Machine, candidates: list[Candidate], log: Log
) -> list[Quantiser]:
    """Of functions that call one another, return the innermost that has all the parts."""
    codecs = [codec for candidate in candidates for codec in candidate.codecs]
    encoders = [c for c in codecs if c.encodes and c.form.bits <= 8 and not c.form.is_scale]
    slices = [codec for codec in encoders if codec.region.nodes]
    encoding = Encoders(index, encoders)

    found: dict[Symbol, _Search] = {}
    log.rests_on(encoding.basis)
    pending = encoding.listed(log)
    for function in pending:
        search = found[function] = _Search(index, function, machine, slices, encoding)
        if index.exhaustive or _takes_floats(index, function) or may_reduce(index, function):
            with confined_to(index, function.module, function.node):
                search.run_or_recall(log)
        if search.quantisers or search.encodes_argument:
            log.note(function.module, function.node)
        # What is given floats to encode may be given their scale too.
        if search.encodes_argument and not search.is_judged and _takes_floats(index, function):
            callers = (index.function_around(*call) for call in calls_of(index, function))
            pending += [encoding.outermost(f) for f in filter(None, callers) if encoding.add(f)]

    log.note_failures(index)
    judged = {_name_of(function) for function, search in found.items() if search.is_judged}
    order = sorted(found, key=lambda function: (function.module.path, function.node.start_byte))
    innermost = [found[f] for f in order if judged.isdisjoint(found[f].entered)]
    return [quantiser for search in innermost for quantiser in _distinct(search.quantisers)]


def _name_of(function: Symbol) -> Hashable:
    """Return what tells an outermost function from all others, wherever an edit moves it."""
    unit = unit_at(function.module, function.node)
    return function.module.path, unit, function.qualified, function.overloads.index(function)


def _takes_floats(index: Index, function: Symbol) -> bool:
    types = (index.annotated(function.module, formal.annotation) for formal in function.inputs)
    return any(found.name in ("Scalar", "SIMD") and "int" not in found.dtype for found in types)


@dataclass
class _Search:
    """The search in one function, at each of its settings."""

    index: Index
    function: Symbol
    machine: Machine
    slices: list[Codec]
    encoders: Encoders
    quantisers: list[Quantiser] = field(default_factory=list)
    entered: set[Hashable] = field(default_factory=set)
    """The names of the callees that encode for it."""
    encodes_argument: bool = False

    @property
    def is_judged(self) -> bool:
        return any(quantiser.scaling for quantiser in self.quantisers)

    def run_or_recall(self, log: Log) -> None:
        """Where no scale can be followed there is no program, so the log can keep all of it."""
        if known := log.recall(self.function):
            self.entered, self.encodes_argument, listed = known
            for place, *rest in listed:
                self.quantisers.append(Quantiser(self.function, ir.Place(*place), *rest))
            return
        self.run()
        is_plain = not self.is_judged and self.function not in self.index.limits
        if is_plain and (self.quantisers or self.encodes_argument):
            listed = [_as_values(quantiser) for quantiser in self.quantisers]
            paths = (quantiser.place.path for quantiser in self.quantisers)
            log.keep(self.function, (self.entered, self.encodes_argument, listed), paths)

    def run(self) -> None:
        try:
            if self._scales_by_a_maximum(()):
                listed = settings_of(self.index, self.function, sizes=False)
                for settings in listed[1:]:
                    self._scales_by_a_maximum(settings)
                if self.is_judged:
                    note_if_cut(self.index, self.function, len(listed))
        except (TooManyCalls, RecursionError):
            why = f"its scales pass through more than {MOST_CALLS} calls or steps"
            self.index.limits[self.function] = why

    def _scales_by_a_maximum(self, settings: Settings) -> bool:
        """Look for quantisers at some settings. Return whether other settings may have any."""
        from migrator.targets.blocks.element import OneElement
        from migrator.targets.blocks.formulas import sources
        from migrator.targets.blocks.sinks import Sinks

        spelled = tuple(f"{setting.name}={setting.spelling}" for setting in settings)
        graph = graph_at(self.index, self.function, settings, hopes=True)
        view = OneElement(graph, self.machine)
        sinks = Sinks(self.index, view, self.slices, self.encoders)
        found = list(sinks.within(view.top, []))
        self.entered |= {_name_of(f) for f in sinks.entered if self.encoders.outermost(f) is f}
        self.quantisers += filter(None, (_quantiser(view, sink, spelled, found) for sink in found))
        data = {node.value.name for node in sinks.encoded for node in sources(node)}
        self.encodes_argument |= any(formal.name in data for formal in self.function.inputs)

        if sinks.last_encode is None:
            return False
        # A maximum that is taken after the last encoding is no scale, but a statistic.
        if not self.quantisers and (view.has_reduction or _reduces(view, sinks.last_encode)):
            self.quantisers.append(Quantiser(self.function, graph.place, None, spelled))
        return view.has_reduction or _reduces(view, math.inf)


def _as_values(quantiser: Quantiser) -> tuple[object, ...]:
    """Return the fields after its function."""
    _, place, *rest = (getattr(quantiser, each.name) for each in fields(quantiser))
    return tuple(place), *rest


def _reduces(view: "OneElement", before: float) -> bool:
    """Return whether a maximum is taken at a site whose order is below some number."""
    for node, sites in view.top.graph.sites.items():
        is_named = node.op == "apply" and node.value.name in stdlib.REDUCTIONS
        is_extreme = node.dtype in (*ir.FLOATS, "uint32") and (node.op == "after" or is_named)
        if is_extreme and sites[0].order < before:
            view.value(view.top, node)
    return view.has_reduction


def _distinct(own: list[Quantiser]) -> list[Quantiser]:
    """Return one for each format and rule."""
    judged: dict[object, Quantiser] = {}
    for quantiser in own:
        if quantiser.scaling:
            judged.setdefault((quantiser.scaling.form, quantiser.scaling.fingerprint), quantiser)
    return [*judged.values()] or sorted(own, key=lambda q: not q.is_inverted)[:1]


def _quantiser(
    view: "OneElement", sink: "Sink", settings: tuple[str, ...], sinks: "list[Sink]"
) -> Quantiser | None:
    from migrator.prover.blocks import Scaling, Storage, top
    from migrator.targets.blocks import formulas

    quotient = formulas.quotient(sink.value)
    if quotient is None or sink.form.bits > 8 or sink.form.is_scale:
        return None
    item, reductions = formulas.elements(quotient)[0], formulas.reductions(quotient)
    # A reduction outside the loops of another is a tensor's. Over block scales in E4M3, this is
    # the maximum at which its scale is 1.
    wider = [node for node in reductions if node.value < max(r.value for r in reductions)]
    tensor = dict.fromkeys(wider, top(sink.form) * 448)
    scaled, given, code = (
        formulas.as_program(node, sink.when, item, tensor) if node else None
        for node in (quotient, sink.value, sink.code)
    )
    others = (formulas.sources(quotient) | formulas.reduced(quotient)) - {item}
    assumed = (*settings, *sorted(f"{node.value.name}=1.0" for node in others))
    assumed += tuple(f"a tensor maximum of {size:g}" for size in {*tensor.values()})
    scaling = Scaling(scaled, given, code, sink.form, view.machine) if scaled and given else None
    if scaling and sink.is_tested:
        scaling = replace(scaling, is_code_final=False)
    is_inverted = False
    if scaling and not scaling.is_quantiser:
        is_inverted = scaling.is_inverted
        scaling = None
    varied = []
    for size in (4.0, 0.25) if scaling and len(others) == 1 else ():
        made = formulas.as_program(quotient, sink.when, item, tensor | dict.fromkeys(others, size))
        if made and scaling:
            spelled = f"{next(iter(others)).value.name}={size}"
            varied.append((spelled, replace(scaling, quotient=made)))
    function, has_outer_scale = view.top.graph.function, bool(others or tensor)
    factors = formulas.factors(quotient)
    stored = (s.form.dtype for s in sinks if s.value in factors and not formulas.elements(s.value))
    found = Quantiser(function, quotient.place, scaling, assumed, sink.form.dtype, has_outer_scale)
    codes = (formulas.as_program(code, [], item, tensor) for code in _bytes_stored(view, item))
    ways = [scaling.storage(code) for code in codes if code] if scaling else []
    storage = ways[0] if len(ways) == 1 else Storage()
    return replace(
        found,
        at_other_scales=tuple(varied),
        stored_as=next(stored, storage.rounded_to),
        stored_power=storage.power,
        wraps_at=storage.wraps_at,
        is_inverted=is_inverted,
        wrong_maximum=_not_its_own(view, quotient, reductions) if scaling else None,
    )


def _not_its_own(view: "OneElement", quotient: Node, reductions: list[Node]) -> str | None:
    from migrator.targets.blocks import coverage

    graph = view.top.graph
    maximum = view.maxima.get(reductions[0]) if len(reductions) == 1 else None
    if maximum is None:
        return None
    if coverage.is_never_reset(graph, maximum):
        return "does not reset its maximum between blocks, so a large one spoils all later ones"
    products = [node for node in graph.sites if node.op == quotient.op]
    quotients = [node for node in products if view.value(view.top, node) is quotient]
    place = coverage.left_out(graph, maximum, quotients)
    if place is None:
        return None
    return f"leaves element {place} of a block out of the maximum, yet scales it too"


def _bytes_stored(view: "OneElement", item: Node) -> Iterator[Node]:
    """Yield each byte that a function makes from its block's maximum alone, and stores."""
    from migrator.targets.blocks import formulas

    for effect, _ in view.top.graph.effects:
        is_byte = effect.op == "store" and effect.args[-1].dtype == "uint8"
        value = view.value(view.top, effect.args[-1]) if is_byte else None
        if value and item in formulas.reduced(value) and item not in formulas.sources(value):
            yield value
