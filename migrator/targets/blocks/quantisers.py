"""Find the functions that take a block's maximum, scale its elements by that, and encode them."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from migrator.catalog.machines import Machine
from migrator.mojo.names.modules import Module
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import code_only, enclosing, encoded, line, too_deep, within, words
from migrator.mojo.types.infer import Index
from migrator.mojo.usage.faults import confined_to
from migrator.prover import ir
from migrator.targets.bindings import bindings, calls_of
from migrator.targets.model import Candidate

if TYPE_CHECKING:
    from migrator.prover.blocks import Scaling
    from migrator.targets.blocks.trace import BlockTracer, Sink

_NARROW = rb"[fF]loat8_e[45]\w+"
_NATIVE = [_NARROW, rb"(?:comptime|alias) +(\w+)[^=\n]*=[^=\n]*" + _NARROW]
_REDUCES = re.compile(
    rb"(?:\b|reduce_|group_)max(?:_and_broadcast)?[(\[]|"
    rb"\bif [^\n:]*[<>][^\n:]*:\s*\w+ *= *[-a-zA-Z_]|\w = [^\n]* if [^\n]*[<>]"
)
_WRAPPER_WORDS = 150
_CALLS = 2
"""How many calls may lie between a function and a part of its quantiser."""


@dataclass(frozen=True, eq=False)
class Quantiser:
    function: Symbol
    place: ir.Place
    """Where an element is scaled."""
    scaling: "Scaling | None"
    """None where the scale cannot be followed."""
    assumed: tuple[str, ...]

    @property
    def key(self) -> tuple[str, str]:
        return self.function.module.path, self.function.qualified


def find_quantisers(
    index: Index, machine: Machine, candidates: list[Candidate], *, exhaustive: bool = False
) -> list[Quantiser]:
    """Of functions that call one another, the innermost that has all the parts."""
    slices = {
        (codec.function, codec.form, codec.region.lines)
        for each in candidates
        for codec in each.codecs
        if codec.encodes and codec.region.nodes and codec.form.bits <= 8 and not codec.form.is_scale
    }
    reduces: Callable[[Symbol], bool] = bool if exhaustive else partial(_reduces, index, {}, _CALLS)
    suspects = _encoding(index, candidates, {each[0] for each in slices})
    suspects = [each for each in suspects if reduces(each)]
    if not suspects:
        return []

    from migrator.targets.blocks.trace import BlockTracer, Sink

    found: dict[Symbol, tuple[list[Quantiser], list[Symbol]]] = {}
    for function in sorted(suspects, key=lambda each: not _REDUCES.search(_code(each))):
        judged = (f for f, (own, _) in found.items() if any(each.scaling for each in own))
        if not exhaustive and any(_calls(index, function, each) for each in judged):
            continue
        for binding in bindings(index, function):
            with confined_to(index, function.module, function.node), suppress(RecursionError):
                trace = BlockTracer(index, machine, function, binding, reduces)
                inline = [
                    Sink(form, value, None, when)
                    for holder, form, (_, last) in slices
                    if holder is function
                    for _, value, when in [e for e in trace.scaled if e[0].start_point[0] < last][
                        -1:
                    ]
                ]
                settings = tuple(f"{name}={spelling}" for name, _, spelling in binding)
                own = (_quantiser(trace, function, each, settings) for each in trace.sinks + inline)
                known, entered = found.setdefault(function, ([], []))
                known += filter(None, own)
                if not known and trace.graph.reductions:
                    place = ir.Place(function.module.path, line(function.identifier))
                    known.append(Quantiser(function, place, None, settings))
                entered += trace.entered[1:]
                if not (exhaustive or trace.graph.reductions):
                    break
    return [
        each
        for function, (own, entered) in found.items()
        if not any(
            e.scaling
            for inner in entered
            if inner is not function
            for e in found.get(inner, ([], []))[0]
        )
        for each in _distinct(own)
    ]


def _distinct(own: list[Quantiser]) -> list[Quantiser]:
    """One for each format and rule."""
    judged: dict[object, Quantiser] = {}
    for each in own:
        if each.scaling:
            judged.setdefault((each.scaling.form, each.scaling.fingerprint), each)
    return [*judged.values()] or own[:1]


def _quantiser(
    trace: "BlockTracer", function: Symbol, sink: "Sink", settings: tuple[str, ...]
) -> Quantiser | None:
    from migrator.prover.blocks import Scaling, top

    graph = trace.graph
    quotient = graph.quotient(sink.value)
    if quotient is None or sink.form.bits > 8 or sink.form.is_scale:
        return None
    element = graph.elements(quotient)[0]
    # The maximum at which a tensor's scale is 1, over block scales in E4M3.
    tensor = dict.fromkeys(graph.wider(quotient), top(sink.form) * 448)
    scaled, given, code = (
        e and graph.program(e, sink.when, element, tensor)
        for e in (quotient, sink.value, sink.code)
    )
    others = (graph.sources(quotient) | graph.reduced(quotient)) & graph.data.keys() - {element}
    assumed = (*settings, *(f"{graph.data[each]}=1.0" for each in sorted(others)))
    assumed += tuple(f"a tensor maximum of {each:g}" for each in {*tensor.values()})
    scaling = (
        Scaling(scaled, given, code or None, sink.form, trace.machine) if scaled and given else None
    )
    return Quantiser(
        function, quotient.place, scaling if scaling and scaling.is_quantiser else None, assumed
    )


def encoder_names(index: Index, candidates: list[Candidate]) -> set[bytes]:
    """The words by which code can reach an encoder of elements."""
    names = {
        encoded((codec.function.owner or codec.function).identifier)
        for each in candidates
        for codec in each.codecs
        if codec.form.bits <= 8 and codec.encodes and not codec.form.is_scale
    }
    for module in index.modules.all.values():
        for pattern in _NATIVE if module.holds(b"loat8_e") else ():
            names.update(module.matches(pattern))
        names.update(each.settings.get("encode", "").encode() for each in module.target_markers)
    return names - {b"", b"native"}


def _encoding(index: Index, candidates: list[Candidate], holders: set[Symbol]) -> list[Symbol]:
    """The functions whose words, or those of what they call, name an encoder."""
    names, encoding = encoder_names(index, candidates), set(holders)
    texts: dict[Symbol, bytes] = {}

    def functions(module: Module) -> list[Symbol]:
        found = (
            [e for e in index.declarations(module) if e.kind == "function"]
            if not module.problem
            else []
        )
        texts.update(
            {each: code_only(each.node.text or b"") for each in found if each not in texts}
        )
        return found

    for holder in holders:
        functions(holder.module)
    modules = index.modules.mentioning(names)
    encoding |= {f for each in modules for f in functions(each) if names & words(texts[f])}
    # A function that takes its own maximum is not called for its encoder alone.
    wrappers = [
        each
        for each in encoding
        if each in texts and not _REDUCES.search(_code(each)) and _may_wrap(index, each)
    ]
    for wrapper in wrappers:
        callers = (index.function_around(*each) for each in calls_of(index, wrapper))
        encoding.update(filter(None, callers))

    kept = (each for each in encoding if not too_deep(each.node))
    return sorted(kept, key=lambda each: (each.module.path, each.node.start_byte))


def _may_wrap(index: Index, function: Symbol) -> bool:
    """Whether it takes a float, and is short enough to be there for its encoder."""
    types = (index.annotated(function.module, each.annotation) for each in function.inputs)
    is_short = len(_code(function).split()) < _WRAPPER_WORDS and function.name[:2] != "__"
    return is_short and any(
        each.name in ("Scalar", "SIMD") and "int" not in each.dtype for each in types
    )


def _code(function: Symbol) -> bytes:
    return code_only(function.body.text or b"").replace(b"`", b"")


def _calls(index: Index, caller: Symbol, function: Symbol) -> bool:
    named = caller.module.occurrences([encoded(function.identifier)])
    calls = (enclosing(each, "call") for each in named if within(each, caller.body))
    found = (index.call_of(caller.module, each) for each in calls if each)
    return any(each and each.function is function for each in found)


def _reduces(
    index: Index, known: dict[tuple[Symbol, int], bool], depth: int, function: Symbol
) -> bool:
    """Whether its text, or that of what it calls, may take a maximum."""
    if (function, depth) not in known:
        code = _code(function)
        called = set(re.findall(rb"(\w+)(?:\[[^()]*\])?\(", code)) if depth else ()
        owned = index.members(function.owner) if function.owner else {}
        found = (
            owned.get(each, [None])[0] or index.lookup(function.module, each, function.body)
            for each in map(bytes.decode, called)
        )
        known[function, depth] = bool(_REDUCES.search(code)) or any(
            _reduces(index, known, depth - 1, each)
            for each in found
            if isinstance(each, Symbol) and each.kind == "function"
        )
    return known[function, depth]
