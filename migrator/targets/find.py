"""Find the candidates: first structs, then whole functions, then slices of all other functions."""

import math
import re
from collections.abc import Iterator, Set
from typing import NamedTuple

from migrator.mojo.markers import marker_above, read_markers
from migrator.mojo.names.modules import Module
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.identifiers import bare
from migrator.mojo.syntax.nodes import line, words
from migrator.mojo.types.infer import Index
from migrator.mojo.usage.faults import confined_to
from migrator.project.tree import Project
from migrator.prover import ir
from migrator.targets.bindings import calls_of
from migrator.targets.functions import function_codecs, has_float_end
from migrator.targets.marked import marked_candidates
from migrator.targets.model import Candidate, Codec, Doubt, calls_any
from migrator.targets.named import naming
from migrator.targets.signs import shows_signs, table_names
from migrator.targets.skim import kinds_in
from migrator.targets.slicing.search import slices_in
from migrator.targets.structs import struct_candidates

_KEYWORD = re.compile(rb"(?m)^[ \t]*(?:async +)?(def|fn)\b")


class Found(NamedTuple):
    candidates: list[Candidate]
    doubts: list[Doubt]
    barren: list[Module]
    """Those that were searched, and had no part in the result."""


def find_candidates(
    index: Index, project: Project, modules: list[Module], *, exhaustive: bool = False
) -> Found:
    found: list[Candidate | Doubt | None] = []
    modules = [each for each in modules if _is_ours(project, each)]
    for module in modules:
        found += marked_candidates(index, project, module)
        for struct in index.declarations(module):
            if struct.kind == "struct":
                with confined_to(index, module, struct.node):
                    found += struct_candidates(index, project, struct)
    candidates = [each for each in found if isinstance(each, Candidate)]
    doubts = [each for each in found if isinstance(each, Doubt)]
    taken = {each.symbol for each in candidates if each.is_struct}
    known = {place_of(f) for each in taken for f in index.all_members(each) if f.name != "__init__"}
    known |= {place_of(codec.function) for each in candidates for codec in each.codecs}

    tables, kinds = table_names(index.modules), kinds_in(index.modules)
    functions = [f for module in modules for f in _functions(index, module) if f.owner not in taken]
    telling = {each for each in functions if exhaustive or shows_signs(each, tables)}
    numeric = (each for each in functions if exhaustive or kinds.may_convert(each))
    tried = [f for f in numeric if f in telling or has_float_end(index, f)]
    whole, unsure = _whole_functions(index, project, tried, known, taken)
    known |= {place_of(each) for each in whole}
    known |= {place_of(f) for module in modules for f in _functions(index, module, generated=True)}
    sliced: dict[Symbol, list[Codec]] = {}
    for function in functions:
        if function in telling and function not in whole:
            with confined_to(index, function.module, function.node):
                if codecs := slices_in(index, function, project.machine, known):
                    sliced[function] = codecs
    inner = {place_of(each) for each in sliced}
    for function, codecs in (whole | sliced).items():
        if function in sliced:
            codecs = [each for each in codecs if not calls_any([each.program.result], inner)]
        elif _is_helper(index, project, function, whole.keys() | taken):
            continue
        for form in dict.fromkeys(each.form for each in codecs):
            alike = tuple(each for each in codecs if each.form == form)
            candidates.append(Candidate(function.name, function, form, alike))
    names = {each.name.encode(errors="surrogateescape") for each in sliced}
    doubts += [e for f, e in unsure.items() if names.isdisjoint(words(f.node.text or b""))]
    candidates.sort(key=lambda each: (each.symbol.module.path, each.symbol.node.start_byte))
    fruitful = {each.module for each in (*whole, *unsure, *sliced)} | {e.module for e in doubts}
    fruitful |= {each.symbol.module for each in candidates}
    fruitful |= {module for module, _ in index.faults}
    barren = [each for each in modules if each not in fruitful and not read_markers(each.source)]
    return Found(candidates, doubts, barren)


def place_of(function: Symbol) -> ir.Place:
    return ir.Place(function.module.path, line(function.identifier))


def _is_ours(project: Project, module: Module) -> bool:
    return not module.problem and not project.off_limits(module.path)


def _functions(index: Index, module: Module, *, generated: bool = False) -> Iterator[Symbol]:
    """Nested ones too. Those below a marker are helpers that an earlier run generated."""
    first = min((each.start for each in read_markers(module.source)), default=math.inf)
    for keyword in _KEYWORD.finditer(module.source) if not generated or first != math.inf else ():
        node = module.root.descendant_for_byte_range(*keyword.span(1))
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
    known: set[ir.Place],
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
