"""Find the candidates: first structs, then whole functions, then slices of all other functions."""

import math
import re
from collections.abc import Iterator, Set
from dataclasses import replace
from typing import NamedTuple

from migrator.graph.builder.graphs import graph_of
from migrator.mojo.markers import marker_above, read_markers
from migrator.mojo.names.modules import Module
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.identifiers import bare
from migrator.mojo.syntax.nodes import code_only
from migrator.mojo.types.infer import Index
from migrator.mojo.usage.faults import confined_to
from migrator.project.tree import Project
from migrator.targets.bindings import calls_of
from migrator.targets.claims import Claim, false_claim
from migrator.targets.functions import function_codecs, has_float_end
from migrator.targets.marked import marked_candidates
from migrator.targets.model import Candidate, Codec, Doubt
from migrator.targets.named import naming
from migrator.targets.prefilter.files import kinds_in
from migrator.targets.prefilter.functions import has_signs
from migrator.targets.prefilter.helpers import Helpers
from migrator.targets.prefilter.log import Log
from migrator.targets.prefilter.statements import unrelated
from migrator.targets.slices.search import slices_in
from migrator.targets.structs import struct_candidates
from migrator.targets.whole.uses import LOOKING

_KEYWORD = re.compile(rb"\n[ \t]*+(?:async +)?(def|fn)\b")
"""It starts with a literal, which is searched for many times faster than a `^`."""


class Found(NamedTuple):
    candidates: list[Candidate]
    doubts: list[Doubt]
    claims: list[Claim]


def find_candidates(
    index: Index, project: Project, modules: list[Module], log: Log | None = None
) -> Found:
    log = log or Log()
    modules = log.to_search(module for module in modules if not project.off_limits(module.path))
    candidates, doubts = _structs(index, project, modules, log)
    structs = {candidate.symbol for candidate in candidates if not candidate.marked}
    known = {m for struct in structs for m in index.all_members(struct) if m.name != "__init__"}
    known |= {codec.function for candidate in candidates for codec in candidate.codecs}

    functions = [f for m in modules for f in _functions(index, m) if f.owner not in structs]
    functions = [
        function for function in functions if not log.skips(function.module, function.node)
    ]
    tried = [function for function in functions if _may_be_whole(index, function)]
    whole, unsure = _whole_functions(index, project, tried, known, structs)
    fruitful = [*whole, *unsure]
    sound = {f for f, codecs in whole.items() if not all(codec.is_faulty for codec in codecs)}
    known |= sound
    # What is only like a format, and calls a conversion or holds one, is a use of that.
    for function in whole.keys() - sound:
        with confined_to(index, function.module, function.node):
            inner = slices_in(index, function, project.machine, known)
            # A call that gives a parametric codec a wrong setting is where the fault lies.
            right = {f for f in known if not any(codec.is_faulty for codec in whole.get(f, ()))}
            outer = whole[function][0]
            # A part that may be meant for the same format, with the wrong bias, is no other one.
            holds_one = any(not codec.is_faulty and codec.rival != outer.form for codec in inner)
            if holds_one or outer.calls_any(right):
                del whole[function]
    known |= whole.keys()
    known |= {f for module in modules for f in _functions(index, module, generated=True)}

    sliced: dict[Symbol, list[Codec]] = {}
    helpers = Helpers(index, known)
    for function in functions:
        with confined_to(index, function.module, function.node):
            if function in whole or not _may_hold_slice(project, helpers, function):
                continue
            if codecs := slices_in(index, function, project.machine, known):
                sliced[function] = codecs

    for function, codecs in (whole | sliced).items():
        if function in sliced:
            codecs = [codec for codec in codecs if not codec.calls_any(sliced)]
        elif _is_helper(index, project, function, whole.keys() | structs):
            continue
        for form in dict.fromkeys(codec.form for codec in codecs):
            alike = tuple(codec for codec in codecs if codec.form == form)
            candidates.append(Candidate(function.name, function, form, alike))
    candidates.sort(key=lambda found: (found.symbol.module.path, found.symbol.node.start_byte))
    for function, doubt in unsure.items():
        if function not in sliced and sliced.keys().isdisjoint(_callees(index, function)):
            doubts.append(doubt)

    claims: list[Claim] = []
    for function in tried:
        with confined_to(index, function.module, function.node):
            own = whole.get(function) or sliced.get(function, [])
            claims += filter(None, [false_claim(index, function, project.machine, own)])

    for function in (*fruitful, *sliced, *(claim.function for claim in claims)):
        log.note(function.module, function.node)
    log.note_failures(index)
    return Found(candidates, doubts, claims)


def _structs(
    index: Index, project: Project, modules: list[Module], log: Log
) -> tuple[list[Candidate], list[Doubt]]:
    """Return the structs that hold a code, and those that an earlier run made helpers of."""
    found: list[Candidate | Doubt | None] = []
    for module in modules:
        found += marked_candidates(index, project, module)
        if read_markers(module.source):
            log.note(module, None)
        for struct in (symbol for symbols in index.top(module).values() for symbol in symbols):
            if struct.kind == "struct" and not log.skips(module, struct.node):
                with confined_to(index, module, struct.node):
                    if any(own := struct_candidates(index, project, struct)):
                        found += own
                        log.note(module, struct.node)
    candidates = [item for item in found if isinstance(item, Candidate)]
    return candidates, [item for item in found if isinstance(item, Doubt)]


def _may_be_whole(index: Index, function: Symbol) -> bool:
    if index.exhaustive:
        return True
    if not kinds_in(index.modules).may_convert(function):
        return False
    return has_signs(code_only(function.node.text or b"")) or has_float_end(index, function)


def _may_hold_slice(project: Project, helpers: Helpers, function: Symbol) -> bool:
    index = helpers.index
    if index.exhaustive:
        return True
    is_ingredient = helpers.ingredient_test(function)
    if is_ingredient is None:
        return False
    left_out = unrelated(function, is_ingredient)
    if not left_out:
        return True
    sketch = replace(LOOKING, left_out=left_out)
    found = slices_in(index, function, project.machine, helpers.codecs, binding=sketch)
    return bool(found or index.limits.pop(function, None))


def _callees(index: Index, function: Symbol) -> set[Symbol]:
    graph = graph_of(index, function)
    return {node.value.function for node in graph.nodes if node.op in ("call", "invoke")}


def _is_ours(project: Project, module: Module) -> bool:
    return not module.problem and not project.off_limits(module.path)


def _functions(index: Index, module: Module, *, generated: bool = False) -> Iterator[Symbol]:
    """Nested ones too. Those below a marker are helpers that an earlier run generated."""
    first = min((each.start for each in read_markers(module.source)), default=math.inf)
    if generated and first == math.inf:
        return
    for keyword in _KEYWORD.finditer(b"\n" + module.source):
        node = module.root.descendant_for_byte_range(keyword.start(1) - 1, keyword.end(1) - 1)
        definition = node and node.parent
        if (
            definition
            and definition.type == "function_definition"
            and (keyword.start() >= first) == generated
        ):
            symbol = index.declared(module, definition)
            if symbol and not (symbol.owner and symbol.owner.kind == "trait"):
                yield symbol


def _whole_functions(
    index: Index,
    project: Project,
    functions: list[Symbol],
    known: set[Symbol],
    structs: set[Symbol],
) -> tuple[dict[Symbol, list[Codec]], dict[Symbol, Doubt]]:
    """The callers of a codec are tried too, since their own text may show no sign of one."""
    whole, doubts, pending = {}, {}, list(functions)
    seen = set(pending)
    for function in pending:
        found: list[Codec] | Doubt = []
        with confined_to(index, function.module, function.node):
            found = function_codecs(index, project, function, known)
        if isinstance(found, Doubt):
            doubts[function] = found
        elif found:
            whole[function] = found
            for caller in filter(None, _callers(index, function)):
                marked = marker_above(caller.module.source, caller.node.start_byte)
                if (
                    caller not in seen
                    and caller.owner not in structs
                    and not marked
                    and _is_ours(project, caller.module)
                ):
                    seen.add(caller)
                    pending.append(caller)
    return whole, doubts


def _callers(index: Index, function: Symbol) -> list[Symbol | None]:
    return [index.function_around(*each) for each in calls_of(index, function)]


def _is_helper(index: Index, project: Project, function: Symbol, codecs: Set[Symbol]) -> bool:
    """Whether a private function serves only other codecs, and so is a part of them."""
    config = project.config
    is_named = naming(project, [*config.dtypes, *config.native, *config.only], function)
    callers = (
        _callers(index, function) if bare(function.name).startswith("_") and not is_named else []
    )
    return bool(callers) and all(
        each and each is not function and (each in codecs or each.owner in codecs)
        for each in callers
    )
