"""Lower the standard library's `FPUtils`, which takes floats apart."""

from migrator.graph import values as v
from migrator.graph.library import operators
from migrator.graph.library.modelled import combinations, require
from migrator.graph.values import (
    INT,
    DType,
    Kind,
    Literal,
    Named,
    Thing,
    Unsupported,
)
from migrator.prover.ir import Place, width

_MANTISSA = {"float32": 23, "float64": 52}


def call(method: str, holder: Named, things: list[Thing], place: Place) -> Thing:
    form = f"FPUtils[D].{method}({'_' * len(things)})"
    parameters = [thing for _, thing in holder.parameters]
    if not combinations(form) or not isinstance(dtype := next(iter(parameters), None), DType):
        raise Unsupported(f"a call to `FPUtils.{method}`")
    require(form, *parameters, *things)
    size, mantissa = width(dtype.name), _MANTISSA[dtype.name]
    exponent, signed, unsigned = size - 1 - mantissa, Kind(f"int{size}"), Kind(f"uint{size}")
    constants = {
        "mantissa_width": mantissa,
        "exponent_width": exponent,
        "exponent_bias": 2 ** (exponent - 1) - 1,
        "max_exponent": 2 ** (exponent - 1),
        "mantissa_mask": 2**mantissa - 1,
        "sign_mask": 2 ** (size - 1),
        "exponent_mask": ~(2 ** (size - 1) | 2**mantissa - 1),
    }
    if method in constants:
        return v.coerce(Literal(constants[method]), INT, place)
    value = v.materialize(things[0], place)
    if method == "bitcast_from_integer":
        return v.reinterpret(v.convert(value, signed, place), dtype.name, place)
    held = unsigned if method.endswith("uint") else signed
    bits: Thing = v.reinterpret(value, held.dtype, place)
    bits = bits if held is unsigned else v.convert(bits, INT, place)
    if method == "get_sign":
        return operators.compare("<", bits, Literal(0), place)
    steps = {
        "get_mantissa": [("&", constants["mantissa_mask"])],
        # The library's own mask leaves the sign in a Float32's exponent.
        "get_exponent": [("&", constants["exponent_mask"]), (">>", mantissa)],
        "get_exponent_biased": [(">>", mantissa), ("&", 2**exponent - 1)],
    }
    for symbol, number in steps.get(method.removesuffix("_uint"), ()):
        bits = operators.binary(symbol, bits, Literal(number), place)
    return bits
