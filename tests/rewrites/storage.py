"""A case whose codes live in integer storage between their encoding and their decoding."""

from tests.rewrites.carriers import carry
from tests.rewrites.cases import Value

INTEGER_USES = {
    None: 12,
    "{code}": 1,
    "{code} & 1": 1,
    "{code} == {one}": 1,
    "Int({code}) + {turn}": 1,
    "String({code})": 1,
}
"""After each of these but None, the storage must stay as it is, or give the same result anyway."""


def write_storage(case, conversions):
    choices, encoder, decoder = case.choices, conversions["encode"], conversions["decode"]
    one = hex(int(case.program.form.encode([1.0])[0]))
    # An accepted cause may change what a scale's code 0 means, and no row would show why.
    other = "0" if case.program.form.is_signed else "1"
    # The driver is no part of the project, so the case's own arguments must stay out of a group.
    case.spare_code = f"{case.code_type}({choices.pick('constant', [one, other])})"
    spare = encoder.apply(case, case.y) if choices.chance("encoded spare", 0.4) else case.spare_code
    value = Value(encoder.apply(case, case.x), case.code_type, spare)
    code = case.declare("stored", carry(case, choices.within("storage"), value, 0.85).text)
    if use := choices.pick("integer use", INTEGER_USES):
        case.put(use.format(code=code, one=one, turn=case.turn))
    case.put(decoder.apply(case, code))
