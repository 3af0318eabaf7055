"""What a case does with a code or a float. Most uses would show a change of its type too."""

from tests.rewrites.spelling import grouped

OVERLOAD = """
def {{name}}({{a}}: {type}) -> Int:
    return {number}
"""
NUMBER_TYPES = ["Float32", "Float64", "UInt8", "UInt16", "UInt32", "Int"]


def overloads(case, types):
    """Declare a function that tells which of the types it was called with, and return its name."""
    versions = [OVERLOAD.format(type=name, number=number) for number, name in enumerate(types)]
    return case.helper("which", "\n".join(versions))


def assert_and_look(case, choices, assertion):
    """Make an assertion that fails on many rows, and log what its message says."""
    error = case.scope.new("error")
    case.emit("try:", f"    {assertion}")
    with case.block(f"except {error}:"):
        looks = {"all": f"String({error})", "part": f'"left:" in String({error})', "none": "True"}
        case.put(looks[choices.pick("looks at", {"none": 2, "all": 2, "part": 1})])


def use_truth(case, choices, test):
    """Use a Bool, mostly in ways in which a mask of one lane would not do the same."""
    way = choices.pick("truth", ["logged", "list literal", "append", "variable", "branch", "text"])
    if way == "list literal":
        flags = case.declare("flags", f"[{test}, {case.turn} > 3]")
        case.put(f"{flags}[0]")
    elif way == "append":
        flags = case.declare("flags", "List[Bool]()")
        case.emit(f"{flags}.append({test})")
        case.put(f"{flags}[0]")
    elif way == "variable":
        flag = case.declare("flag", test)
        case.emit(f"{flag} = {flag} or {case.turn} % 4 == 0")
        case.put(flag)
    elif way == "branch":
        with case.block(f"if not {grouped(test)}:"):
            case.put(case.turn)
    else:
        case.put(f"String({test})" if way == "text" else test)


def _logged(case, choices, value):
    case.put(value.text)


def _operated_on(case, choices, value):
    operand = grouped(value.text)
    if value.type.startswith("Float"):
        # No sum is here, since a compiler may fuse one with the decoder's last product.
        operations = ["-{}", "abs({})", "max({}, -1)", "min({}, 1)", "floor({})", "1 / {}"]
        operations += ["{}.cast[DType.float64]()", "{}.to_bits()"]
    else:
        operations = ["~{}", "{} + 200", "{} << 7", "3 - {}", "{} * 129", "{} // 3", "Int({})"]
    case.put(choices.pick("operation", operations).format(operand))


def _compared(case, choices, value):
    operator = choices.pick("operator", ["==", "!=", "<", ">="])
    use_truth(case, choices, f"{grouped(value.text)} {operator} {choices.pick('with', ['0', '2'])}")


def _overloaded(case, choices, value):
    case.put(f"{overloads(case, NUMBER_TYPES)}({value.text})")


def _written(case, choices, value):
    case.put(f'String("got ", {value.text})')


def _asserted(case, choices, value):
    assert_and_look(case, choices, f"assert_equal({value.text}, {value.spare})")


def _beside_a_global(case, choices, value):
    """Use a constant or a function of the module, whose name may be one that the tool wants."""
    if choices.chance("function", 0.5):
        function = case.helper("shifted", "def {name}({a}: Float32) -> Bool:\n    return {a} > 3")
        other = f"{function}({case.y})"
    else:
        other = case.helper("OFFSET", "comptime {name} = 7")
    case.put(value.text)
    case.put(other)


USES = {
    _logged: 6,
    _operated_on: 4,
    _compared: 2,
    _overloaded: 1,
    _written: 0.5,
    _asserted: 0.5,
    _beside_a_global: 2,
}


def use_number(case, choices, value):
    choices.pick("number use", USES)(case, choices, value)
