"""The body of a case: a source, a conversion, some carriers and a use, inside some control flow."""

from functools import partial

from tests.rewrites.carriers import carry
from tests.rewrites.cases import Value
from tests.rewrites.number_uses import use_number
from tests.rewrites.sources import source_of
from tests.rewrites.struct_uses import use_struct


def write_direct(case, conversion, struct):
    """Log the conversion of the row's first input, and nothing else."""
    if struct is None:
        operand = case.x if conversion.direction == "encode" else case.code
        case.put(conversion.apply(case, operand))
    elif conversion.direction == "encode":
        case.put(f"{struct.encode(case, case.x)}.{struct.field}")
    else:
        case.put(struct.decode(case, struct.from_code(case.code)))


def write_context(case, conversions, struct):
    choices = case.choices
    direction = choices.pick("direction", list(conversions))
    if direction == "encode":
        given = Value(case.x, "Float32", case.y)
    else:
        given = Value(case.code, case.code_type, case.other_code)
    source = source_of(case, choices, given)
    _open_control_flow(case)
    operand = carry(case, choices.within("before"), given.as_text(source.text), 0.08).text
    if struct is None:
        _use_conversion(case, conversions, direction, operand, source)
    else:
        _use_struct(case, struct, direction, operand, source)


def _open_control_flow(case):
    headers = {
        None: 12,
        f"if {case.turn} % 7 != 0:": 2,
        "for _ in range(2):": 2,
        f"for _ in range({case.turn} % 3):": 1,
        "comptime for _ in range(2):": 0.5,
    }
    for level in ("outer", "inner"):
        if header := case.choices.pick(f"{level} block", headers):
            case.open(header)


def _use_conversion(case, conversions, direction, operand, source):
    choices, conversion = case.choices, conversions[direction]
    if conversion.is_generic and choices.chance("other dtype", 0.5):
        _use_other_dtype(case, conversion, operand)
        return
    disturbance = source.store if choices.chance("disturbed", 0.35) else None
    result = conversion.apply(case, operand, disturbance)
    if direction == "encode" and "decode" in conversions and choices.chance("round trip", 0.4):
        conversion = conversions["decode"]
        result = conversion.apply(case, result)
    if source.mutation and choices.chance("beside a mutation", 0.3):
        _put_beside(case, result, source.mutation)
        return
    spare = case.other_code
    if conversion.direction == "decode":
        spare = f"{conversion.result_type}({case.y})"
    value = carry(case, choices.within("after"), Value(result, conversion.result_type, spare), 0.35)
    use_number(case, choices.within("use"), value)


def _use_other_dtype(case, conversion, operand):
    if conversion.direction == "decode":
        dtype = case.choices.pick("dtype", ["DType.float64", "DType.float16"])
        case.put(conversion.apply(case, operand, dtype=dtype))
    elif conversion.lanes or (case.program.is_old_dialect and case.program.form.bits == 16):
        # These compilers have no flag that keeps two narrowing casts from being merged.
        case.put(conversion.apply(case, operand))
    else:
        # This rounds back to the operand as a Float32, and is no tie if it is rounded only once.
        case.put(conversion.apply(case, f"Float64({operand}) * 1.000000001"))


def _use_struct(case, struct, direction, operand, source):
    choices = case.choices
    make = partial(struct.encode, case) if direction == "encode" else struct.from_code
    made = make(operand)
    if source.mutation and choices.chance("beside a mutation", 0.15):
        _put_beside(case, f"{made}.{struct.field}", source.mutation)
    spare = struct.from_code(case.other_code)
    if source.mutation and choices.chance("mutating spare", 0.4):
        spare = make(source.mutation)
    elif choices.chance("encoded spare", 0.4):
        spare = struct.encode(case, case.y)
    value = carry(case, choices.within("after"), Value(made, struct.name, spare), 0.45)
    use_struct(case, choices.within("use"), struct, value)
    if choices.chance("used again", 0.3):
        use_struct(case, choices.within("second use"), struct, value)


def _put_beside(case, result, mutation):
    arguments = [result, mutation]
    if case.choices.chance("mutation first", 0.5):
        arguments.reverse()
    case.put(", ".join(arguments))
