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
from migrator.targets.whole.inputs import (
    Inputs,
    either,
    is_at_most,
    is_not_negative,
    least_of,
    most_of,
)
from migrator.targets.whole.uses import Use, calls, is_sign_read_elsewhere

_DOUBLED_AND_HALVED = "doubled FP4 table with a halved scale"
_LET_THROUGH = "the inputs that its callers are not seen to rule out"
_HOST_BIASES = (15, 127)


def in_their_surroundings(index: Index, candidates: list[Candidate]) -> list[Candidate]:
    decoders = [c for candidate in candidates for c in candidate.codecs if not c.encodes]
    factors = Factors(index, {_key(codec): codec.power for codec in decoders})
    products: dict[Codec, list[Product]] = {}
    for codec in (codec for codec in decoders if codec.power):
        with confined_to(index, codec.function.module, codec.function.node):
            products[codec] = _products(codec, factors)
    paired = _paired(products)

    functions = {candidate.symbol for candidate in candidates}
    judged = []
    for candidate in candidates:
        with confined_to(index, candidate.symbol.module, candidate.symbol.node):
            codecs = tuple(
                _scaled(c, products.get(c, []), is_paired=c in paired) for c in candidate.codecs
            )
            if candidate.kind != "struct":
                codecs = tuple(_confined(index, codec) for codec in codecs)
            else:
                codecs = tuple(_with_its_callees(codec, functions) for codec in codecs)
            # Prove each now, where a fault in one can still be confined.
            if all(codec.verdict for codec in codecs):
                judged.append(replace(candidate, codecs=codecs))
    return judged


def _with_its_callees(codec: Codec, targets: set[Symbol]) -> Codec:
    if not codec.calls_any(targets):
        return codec
    return replace(codec, surroundings=codec.surroundings._replace(calls_a_target=True))


def _key(codec: Codec) -> Symbol | Node:
    return codec.span.result if codec.span and codec.region.nodes else codec.function


def _products(codec: Codec, factors: Factors) -> list[Product]:
    if codec.span and codec.region.nodes:
        return list(factors.after(codec.span.graph, codec.span.result, Product(codec.power)))
    return list(factors.at_calls(codec.function, Product(codec.power)))


def _paired(products: dict[Codec, list[Product]]) -> set[Codec]:
    """Return each doubled FP4 decoder that is multiplied by a halved scale, and those scales."""
    halved = {_key(c): c for c in products if (c.form.bits, c.power) == (8, -1)}
    found = set()
    for codec in (c for c in products if (c.form.bits, c.power) == (4, 1)):
        for product in (product for product in products[codec] if product.power == 0):
            if scales := [halved[key] for key in product.decoders if key in halved]:
                found |= {codec, *scales}
    return found


def _is_usual(form: Format, power: int) -> bool:
    """Return whether fast code often leaves a power in its results, for a scale to make up for."""
    if form.is_scale:
        return power == -1
    return power in (form.bias - bias for bias in _HOST_BIASES) or (form.bits, power) == (4, 1)


def _off_but_for_subnormals(codec: Codec) -> Surroundings:
    size = f"most normal values come out {times(codec.power)} as large, and no subnormal does"
    return Surroundings(remarks=(size,))


def _of_an_encoder(codec: Codec) -> Surroundings:
    if _has_right_subnormals(codec):
        return _off_but_for_subnormals(codec)
    size = f"its codes stand for {times(codec.power)} its inputs"
    if any(given.role == "scale" for given in codec.inputs):
        return Surroundings(doubt=f"{size}, and the scale that it is given may undo that")
    if codec.form.is_scale:
        doubt = f"on powers of two {size}, which may be a slip or another bias"
        return Surroundings(doubt=doubt, is_unscaled=True)
    return Surroundings(remarks=(size,))


def _has_right_subnormals(codec: Codec) -> bool:
    """Then its values are not all off by one factor, and no unseen factor can make up for that."""
    verdict = codec.analysis.against_native
    causes = {cause.cause for cause in verdict.causes}
    is_decided = "rounding" in causes and not verdict.undecided
    return is_decided and "subnormals" not in causes and not codec.form.is_scale


def _scaled(codec: Codec, products: list[Product], *, is_paired: bool) -> Codec:
    """Tell a wrong bias from a factor that is made up for later."""
    if not codec.power:
        return codec
    if codec.encodes:
        return replace(codec, surroundings=_of_an_encoder(codec))
    size, power = f"its results are {times(codec.power)} the standard's", codec.power
    is_usual = _is_usual(codec.form, power)
    # To halve a sum of two values may just be to take their mean.
    undone = [p for p in products if p.power == 0 and (is_usual or not p.is_summed)]
    left = [product for product in products if product not in undone]
    is_open = any(product.has_unknown or product.is_kept for product in left)

    if abs(power) == 1 and is_usual and any(product.decoders for product in left):
        found = Surroundings(remarks=(f"{size}, and the decoder beside it does not undo that",))
    elif is_paired:
        found = Surroundings((size,), power=power, convention=_DOUBLED_AND_HALVED)
    elif undone and not left:
        found = Surroundings((f"{size}, which a later factor undoes",), power=power)
    elif codec.view == recognise.AS_INTEGERS:
        found = Surroundings((f"{size}, as integers",), power=power)
    elif undone:
        found = Surroundings(doubt=f"{size}, and only some of its uses are seen to undo that")
    elif _has_right_subnormals(codec):
        found = _off_but_for_subnormals(codec)
    elif is_usual and is_open:
        found = Surroundings(doubt=f"{size}, and another factor may or may not undo that")
    elif codec.form.is_scale:
        doubt = f"{size}, as are those of other codes for a power of two"
        found = Surroundings(doubt=doubt, is_unscaled=True)
    else:
        found = Surroundings(remarks=(f"{size}, and nothing is seen to scale them back",))
    return replace(codec, surroundings=found)


def _confined(index: Index, codec: Codec) -> Codec:
    """Leave out the inputs that no caller gives, and the sign where other code may apply it."""
    span, takes = codec.span, codec.program.input
    if span is None or not codec.in_place.against_native.causes or codec.view.startswith("from"):
        return codec
    value = nodes.argument("value", takes)
    if codec.region.nodes:
        uses = [Use(span.graph, span.sources[0], span.result, ())]
        if (least := least_of(span.sources[0])) is not None and span.sources[0].dtype == takes:
            bound = nodes.constant(takes, least / codec.divisor)
            test = nodes.make("le", "bool", bound, value)
            why = f"a value of {least:g} or more" if least else "a value that is no NaN"
            codec = _given(codec, value, test, why)
        if codec.encodes and codec.form.is_scale:  # It is mostly made from magnitudes.
            codec = _given(codec, value, is_not_negative(value), "a value that is not negative")
        if (most := most_of(span.sources[0])) and span.sources[0].dtype == takes:
            test = is_at_most(value, most / codec.divisor)
            codec = _given(codec, value, test, f"no finite value above {most:.3g}")
            codec = replace(codec, surroundings=codec.surroundings._replace(is_quotient=True))
    else:
        uses = []
        for use in calls(index, codec.function):
            if use is None or (_takes_all(codec, use, value) and not _has_no_sign(codec)):
                return codec
            uses.append(use)
        # What is known of an argument says nothing of its quotient by a scale.
        is_scaled = codec.encodes and any(given.role == "scale" for given in codec.inputs)
        if any(not use.given.is_constant for use in uses) and not is_scaled:
            tests = (Inputs(use, codec.machine).test(value) for use in uses)
            codec = _given(codec, value, reduce(either, tests), _LET_THROUGH)

    varying = [use for use in uses if not use.given.is_constant]
    if not _has_no_sign(codec) or not varying:
        return codec
    if not any(cause.cause == "sign" for cause in codec.in_place.against_native.causes):
        is_part = not codec.encodes and not codec.is_faulty
        if is_part and all(map(_is_searched_for, varying)):
            why = "a code with no sign, as its callers' searches may give"
            codec = _given(codec, value, _is_magnitude(codec, value), why)
    elif is_part := all(is_sign_read_elsewhere(use, codec.form.sign_bit) for use in varying):
        why = "a sign that is applied elsewhere; only magnitudes are judged"
        codec = _given(codec, value, _is_magnitude(codec, value), why)
    return replace(codec, surroundings=codec.surroundings._replace(is_part=is_part))


def _is_searched_for(use: Use) -> bool:
    """Return whether a code is made of constants alone, so that data can only choose among them."""
    parts = [use.given]
    for node in parts:
        if node.op == "carried":
            more = (*node.args[:1], use.graph.nexts[node])
        elif node.op in nodes.UNKNOWN:
            return False
        else:
            more = node.args[1:] if node.op == "select" else node.args
        parts += [part for part in more if part not in parts]
    return True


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
