"""Give each conversion that differs from the standard what its surroundings add to it."""

from dataclasses import replace
from functools import reduce

from migrator.catalog.formats import Format
from migrator.graph import nodes, program
from migrator.graph.nodes import TRUE, Node
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.types.infer import Index
from migrator.mojo.usage.faults import confined_to
from migrator.prover import ir, recognise
from migrator.targets.model import Candidate, Codec, Surroundings, times
from migrator.targets.whole.factors import Factors, Product
from migrator.targets.whole.inputs import Inputs, either, is_not_negative
from migrator.targets.whole.uses import Use, calls, is_read_elsewhere

_DOUBLED_AND_HALVED = "doubled FP4 table with a halved scale"
_HOST_BIASES = (15, 127)


def in_their_surroundings(index: Index, candidates: list[Candidate]) -> list[Candidate]:
    decoders = [c for candidate in candidates for c in candidate.codecs if not c.encodes]
    powers: dict[Symbol | Node, int] = {
        codec.span.result if codec.span and codec.region.nodes else codec.function: codec.power
        for codec in decoders
    }
    is_paired = any(map(_is_doubled, decoders)) and any(map(_is_halved, decoders))
    factors, judged = Factors(index, powers), []
    for candidate in candidates:
        with confined_to(index, candidate.symbol.module, candidate.symbol.node):
            codecs = candidate.codecs
            if candidate.kind != "struct":
                codecs = tuple(_confined(index, _scaled(c, factors, is_paired)) for c in codecs)
            # Prove each now, where a fault in one can still be confined.
            if all(codec.verdict for codec in codecs):
                judged.append(replace(candidate, codecs=codecs))
    return judged


def _is_doubled(codec: Codec) -> bool:
    return codec.form.bits == 4 and codec.power == 1


def _is_halved(codec: Codec) -> bool:
    return codec.form.bits == 8 and codec.power == -1


def _is_usual(form: Format, power: int) -> bool:
    """Return whether fast code often leaves a power in its results, for a scale to make up for."""
    if form.is_scale:
        return power == -1
    return power in (form.bias - bias for bias in _HOST_BIASES) or (form.bits, power) == (4, 1)


def _scaled(codec: Codec, factors: Factors, is_paired: bool) -> Codec:
    """Tell a wrong bias from a factor that is made up for later."""
    if codec.encodes or not codec.power:
        return codec
    start = Product(codec.power)
    if codec.span and codec.region.nodes:
        products = list(factors.after(codec.span.graph, codec.span.result, start))
    else:
        products = list(factors.at_calls(codec.function, start))
    made_up = [product for product in products if product.power == 0]
    has_partner = is_paired and (_is_doubled(codec) or _is_halved(codec))
    meets_decoder = any(product.has_decoder for product in products)
    size = f"its results are {times(codec.power)} the standard's"

    if has_partner and (made_up or not meets_decoder):
        found = Surroundings((size,), power=codec.power, convention=_DOUBLED_AND_HALVED)
    elif made_up:
        found = Surroundings((f"{size}, which a later factor undoes",), power=codec.power)
    elif codec.view == recognise.AS_INTEGERS:
        found = Surroundings((f"{size}, as integers",), power=codec.power)
    elif _is_usual(codec.form, codec.power) and _may_be_made_up(codec.power, products):
        found = Surroundings(doubt=f"{size}, and another factor may or may not undo that")
    else:
        found = Surroundings(remarks=(f"{size}, and nothing is seen to scale them back",))
    return replace(codec, surroundings=found)


def _may_be_made_up(power: int, products: list[Product]) -> bool:
    """A scale is halved only for a doubled table, so beside a plain one it is wrong."""
    if abs(power) == 1:
        meets_decoder = any(product.has_decoder for product in products)
        return not meets_decoder and any(product.has_unknown for product in products)
    return any(product.has_unknown or product.is_kept for product in products)


def _confined(index: Index, codec: Codec) -> Codec:
    """Leave out the inputs that no caller gives, and the sign where other code may apply it."""
    span, takes = codec.span, codec.program.input
    if (
        span is None
        or not codec.in_place.against_native.causes
        or codec.view.startswith(("from", "divided"))
    ):
        return codec
    value = nodes.argument("value", takes)
    if codec.region.nodes:
        uses = [Use(span.graph, span.sources[0], span.result, ())]
    else:
        uses = []
        for use in calls(index, codec.function):
            if use is None or (_takes_all(codec, use, value) and not _has_no_sign(codec)):
                return codec
            uses.append(use)
        if any(not use.given.is_constant for use in uses):
            tests = (Inputs(use, codec.machine).test(value) for use in uses)
            codec = _given(codec, value, reduce(either, tests), "the values that its callers pass")

    varying = [use for use in uses if not use.given.is_constant]
    if not _has_no_sign(codec) or not varying:
        return codec
    if not any(cause.cause == "sign" for cause in codec.in_place.against_native.causes):
        is_part = not codec.encodes
    elif is_part := all(map(is_read_elsewhere, varying)):
        why = "a sign that is applied elsewhere; only magnitudes are judged"
        codec = _given(codec, value, _is_magnitude(codec, value), why)
    return replace(codec, surroundings=codec.surroundings._replace(is_part=is_part))


def _takes_all(codec: Codec, use: Use, value: Node) -> bool:
    return use.given.dtype != value.dtype or Inputs(use, codec.machine).test(value) is TRUE


def _has_no_sign(codec: Codec) -> bool:
    has_sign = codec.form.signed and codec.program.noise is None
    return has_sign and not recognise.keeps_sign(codec.program, codec.form, codec.machine)


def _is_magnitude(codec: Codec, value: Node) -> Node:
    if codec.encodes:
        return is_not_negative(value)
    sign = nodes.make("and", value.dtype, value, nodes.constant(value.dtype, codec.form.sign_bit))
    return nodes.make("eq", "bool", sign, nodes.constant(value.dtype, 0))


def _given(codec: Codec, value: Node, test: Node, condition: str) -> Codec:
    """Return a codec that is judged only where a test holds, if that changes a witness."""
    around, place = codec.surroundings, codec.program.place
    if test is TRUE or not (codec.encodes or ir.is_integer(value.dtype)):
        return codec
    passes = program.expression(test, {value: ir.Var(value.dtype, 0)}, place)
    confined = program.only_where(passes, around.program or codec.program)
    conditions = (*around.conditions, condition)
    new = replace(codec, surroundings=around._replace(program=confined, conditions=conditions))
    return codec if _witnesses(new) == _witnesses(codec) else new


def _witnesses(codec: Codec) -> object:
    verdict = codec.in_place.against_native
    return verdict.stochastic or (verdict.verdict, {cause.input for cause in verdict.causes})
