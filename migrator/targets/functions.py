"""Recognise a function that is a conversion from its first argument to its result."""

from dataclasses import replace
from typing import TYPE_CHECKING

from migrator.catalog.formats import Format
from migrator.catalog.machines import Machine
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import code_only, words
from migrator.mojo.types.infer import Index
from migrator.project.tree import Project
from migrator.prover import ir
from migrator.prover.ir import Undecidable
from migrator.targets.bindings import note_if_cut, on_one_lane, settings_of
from migrator.targets.ingredients import (
    has_ingredient,
    has_view,
    is_by_hand,
    may_convert,
    moves_fields,
)
from migrator.targets.lowering import lower_function
from migrator.targets.model import Codec, Doubt, codec_of, usual_noise
from migrator.targets.named import named_format
from migrator.targets.prefilter.functions import has_signs
from migrator.targets.regions import Lowered, Settings
from migrator.targets.whole.extent import only_uses_one

if TYPE_CHECKING:
    from migrator.prover.domains.interval import Array
    from migrator.prover.recognise import Match

_NUMBERS = ("Scalar", "SIMD", "Int", "UInt", "struct")


def has_float_end(index: Index, function: Symbol) -> bool:
    first = function.inputs[0].annotation if function.inputs else None
    ends = (index.annotated(function.module, first), index.result_of(function))
    return any(each.dtype in ir.FLOATS for each in ends)


def is_worth_running(code: Lowered) -> bool:
    """Code that could not be lowered is worth it too, if that would end in a doubt."""
    return may_convert(code.operations) or _looks_telling(code)


def _looks_telling(code: Lowered) -> bool:
    calls = (
        node
        for node in (code.span.graph.nodes if code.span else ())
        if node.op in ("call", "invoke")
    )
    functions = [code.function, *(node.value.function for node in calls)]
    texts = b"\n".join(code_only(function.body.text or b"") for function in functions)
    return ir.width(code.code.dtype) <= 16 and has_signs(texts)


def function_codecs(
    index: Index, project: Project, function: Symbol, of_structs: set[Symbol]
) -> list[Codec] | Doubt:
    """Return a codec for each setting. A function that only wraps one of `of_structs` has none."""
    module, first = function.module, function.inputs[0].annotation if function.inputs else None
    ends = (index.annotated(module, first), index.result_of(function))
    if function.takes_self or any(end.name not in _NUMBERS for end in ends) or ends[0].struct:
        return []
    if ends[1].struct and len(index.fields(ends[1].struct)) != 1:
        return []
    listed = settings_of(index, function)
    found = _at_settings(index, project, function, listed, of_structs)
    if not found or isinstance(found, Doubt):
        # A loop over the lanes of a vector can be followed only where there is one.
        narrow = [one for settings in listed if (one := on_one_lane(function, settings))]
        has_loop = narrow and b"for" in words(function.body.text or b"")
        by_lane = _at_settings(index, project, function, narrow, of_structs) if has_loop else []
        if by_lane and not isinstance(by_lane, Doubt):
            return [replace(codec, requires=("a width of one lane",)) for codec in by_lane]
    return found


def _at_settings(
    index: Index,
    project: Project,
    function: Symbol,
    listed: list[Settings],
    of_structs: set[Symbol],
) -> list[Codec] | Doubt:
    named, machine = named_format(project, function), project.machine
    codecs, unrecognised = list[Codec](), list[Lowered]()
    unsettled = list[tuple[Lowered, Format]]()
    for settings in listed:
        noise = {given.name for codec in codecs for given in codec.inputs if given.role == "noise"}
        if any(setting.name in noise for setting in settings):
            continue  # It is one value of the noise, which is judged on all.
        try:
            code = lower_function(index, function, settings)
        except Undecidable:
            continue
        is_plain = code.direction is not None and not code.gives.struct
        if is_plain:
            is_likely = named is not None or is_worth_running(code)
        else:
            is_likely = named is not None or has_ingredient(code.operations) or moves_fields(code)
        if not is_likely or code.calls_any(of_structs):
            continue
        found = _matched(code, machine, named)
        if found and (codec := recognised(code, found, machine)):
            if named or not only_uses_one(codec):
                codecs.append(codec)
        elif found:
            unsettled.append((code, found.form))
        elif is_plain and not code.is_open:
            unrecognised.append(code)

    if codecs:
        note_if_cut(index, function, len(listed))
        return [codec for codec in codecs if not codec.analysis.is_cast]
    if unsettled:
        return _cannot_be_judged(*unsettled[0])
    return (unrecognised and doubt(function, unrecognised[0], machine)) or []


def _cannot_be_judged(code: Lowered, form: Format) -> Doubt:
    function = code.function
    names = " and ".join(f"`{given.name}`" for given in code.inputs if given.role == "open")
    message = (
        f"{function.name} behaves like {form.dtype} with {names} at 0, and cannot be judged: "
        "that is no noise, and no call gives it a constant"
    )
    return Doubt(function.module, function.identifier, message)


def _matched(code: Lowered, machine: Machine, named: Format | None) -> "Match | None":
    from migrator.prover import recognise

    is_narrowing = code.takes.dtype == "uint32" and code.gives.dtype in ("uint8", "uint16")
    if is_narrowing and (of_bits := recognise.of_float_bits(code.program, machine)):
        return of_bits
    if not (code.direction or has_view(code.takes.dtype, code.gives.dtype)):
        return None
    found = recognise.match(code.program, machine)
    if named and not (found and found.form == named and not found.is_faulty):
        return recognise.as_format(code.program, named, machine)
    return found if found and (not found.view or is_by_hand(code.operations, found.form)) else None


def recognised(
    code: Lowered, found: "Match", machine: Machine, codes: "Array | None" = None
) -> Codec | None:
    """None where an integer argument has no value and is no noise either."""
    from migrator.prover import recognise

    ranges = {at: usual_noise(each.kind.dtype) for at, each in enumerate(code.inputs[1:])}
    codec = codec_of(code, recognise.with_noise(found, machine, ranges), machine, codes)
    return None if codec.is_open else codec


def doubt(symbol: Symbol, code: Lowered, machine: Machine) -> Doubt | None:
    from migrator.prover import recognise

    why = recognise.obstacle(code.program, machine) if _looks_telling(code) else None
    message = (
        f"cannot tell whether {symbol.name} implements a float format: {why}. If it does, "
        "name its dtype under `dtypes`"
    )
    return Doubt(symbol.module, symbol.identifier, message) if why else None
