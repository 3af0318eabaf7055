"""Recognise a struct that holds one code of a format, with its conversions."""

from dataclasses import replace
from typing import TYPE_CHECKING

from migrator.catalog.formats import Format
from migrator.catalog.machines import Machine
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.types.infer import Index
from migrator.project.tree import Project
from migrator.prover import ir
from migrator.targets.bindings import instances, note_if_cut
from migrator.targets.functions import doubt, has_float_end, is_worth_running, recognised
from migrator.targets.lowering import lower_functions
from migrator.targets.model import Candidate, Doubt
from migrator.targets.named import named_format
from migrator.targets.regions import Lowered, Settings
from migrator.targets.whole.extent import only_uses_one

if TYPE_CHECKING:
    from migrator.prover.domains.interval import Array


def struct_candidates(
    index: Index, project: Project, struct: Symbol
) -> list[Candidate | Doubt | None]:
    """One for each set of parameters that it is used with."""
    fields = index.fields(struct)
    held = index.type_of_entity(fields[0]) if len(fields) == 1 else None
    if held is None or not (
        held.name in ("Int", "UInt")
        or (held.name in ("Scalar", "SIMD") and ir.is_integer(held.dtype))
    ):
        return []
    bits = ir.width(held.dtype or "int64")
    used = instances(index, struct)
    found = [_candidate(index, project, struct, bits, *instance) for instance in used.items()]
    if any(found):
        note_if_cut(index, struct, len(used))
    return found


def _candidate(
    index: Index, project: Project, struct: Symbol, bits: int, settings: Settings, name: str
) -> Candidate | Doubt | None:
    methods = [each for each in index.all_members(struct) if each.kind == "function"]
    shaped = lower_functions(
        index, [each for each in methods if has_float_end(index, each)], settings
    )
    codes = [each for each in shaped if each.direction and each.code.struct is struct]
    decoders = [each for each in codes if not each.encodes and not each.is_open]
    named = named_format(project, struct)
    if not named and not any(map(is_worth_running, decoders)):
        return None

    from migrator.prover import recognise

    machine = project.machine
    possible = _constructible(index, struct, bits, machine)
    seen = [recognise.match(each.program, machine, possible) for each in decoders]
    best = min(filter(None, seen), key=lambda found: found.is_faulty, default=None)
    form = named or (best and best.form)
    if form is None:
        return doubt(struct, decoders[0], machine)
    if best and best.is_faulty and not named:
        return _faulty(name, struct, form, codes, machine)
    # A compiler with no cast cannot even build a constant of the type.
    if not all(allowed.cast(form) for allowed in machine.allowed()):
        form = replace(form, carrier=form.storage)
    plain = [each for each in codes if not each.is_open and each.takes.dtype != "float64"]
    is_only = sum(each.encodes for each in plain) == 1
    kept = [
        each
        for each in codes
        if recognise.agrees(each.program, form, machine, possible)
        or (
            each in plain
            and (named or recognise.obstacle(each.program, machine) or (each.encodes and is_only))
        )
    ]
    matches = ((code, recognise.Match(form, code.program, 1)) for code in kept)
    codecs = [codec for pair in matches if (codec := recognised(*pair, machine, possible))]
    own = [codec for codec in codecs if not only_uses_one(codec)]
    is_enough = {codec.encodes for codec in own} == {codec.encodes for codec in codecs}
    return Candidate(name, struct, form, tuple(own if is_enough else codecs), stays=not form.alias)


def _faulty(
    name: str, struct: Symbol, form: Format, codes: list[Lowered], machine: Machine
) -> Candidate | None:
    """A struct that is far from its format stays, since the native type would misread its codes."""
    from migrator.prover import recognise

    seen = ((code, recognise.match(code.program, machine)) for code in codes)
    matches = [(code, found) for code, found in seen if found and found.form == form]
    codecs = [codec for pair in matches if (codec := recognised(*pair, machine))]
    own = tuple(codec for codec in codecs if not only_uses_one(codec))
    return Candidate(name, struct, form, own, stays=True) if own else None


def _constructible(index: Index, struct: Symbol, bits: int, machine: Machine) -> "Array":
    from migrator.prover import recognise

    constructors = [each for each in index.members(struct).get("__init__", []) if each.inputs]
    raw = [
        each
        for each in constructors
        if index.annotated(struct.module, each.inputs[0].annotation).dtype not in ir.FLOATS
    ]
    programs = [
        each.program
        for each in lower_functions(index, raw)
        if not each.fixed and ir.is_integer(each.takes.dtype)
        if not any(node.dtype in ir.FLOATS for node in each.operations)
    ]
    # One that takes a number, and encodes it, says nothing of the codes.
    certain = len(programs) == len(raw) and not struct.is_fieldwise
    return recognise.constructible(programs if certain else [], bits, machine)
