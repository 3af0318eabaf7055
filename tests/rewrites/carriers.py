"""The ways in which a value of any type travels before it is used. Each returns an expression."""

IDENTITY = """
def {name}[T: ImplicitlyCopyable]({a}: T) -> T:
    return {a}
"""
EITHER = """
def {name}[T: ImplicitlyCopyable](*, {a}: T, {b}: T, turn_: Int) -> T:
    if turn_ & 2 == 0:
        return {a}
    return {b}
"""
BOX = """
@fieldwise_init
struct {name}[T: {bound}](ImplicitlyCopyable, Movable):
    var held: Self.T

    def get(self) -> Self.T:
        return self.held
"""
RECORD = """
struct {name}(Copyable, Movable):
    var held: {type}
    var count: Int

    def __init__(out self, {a}: {type}, {b}: Int = 1):
        self.held = {a}
        self.count = {b}
"""
PASSED = """
def {name}({convention}{a}: {type}) -> {type}:
    return {a}
"""
NAMED_RESULT = """
def {name}({a}: {type}, out {b}: {type}):
    {b} = {a}
"""
STORED = """
def {name}(mut {a}: {type}, {b}: {type}):
    {a} = {b}
"""
LAST = """
def {name}(*{a}: {type}) -> {type}:
    return {a}[len({a}) - 1]
"""
LAST_IN = """
@no_inline
def {name}({a}: List[{type}]) -> {type}:
    var last = {a}[0]
    for {b} in {a}:
        last = {b}
    return last
"""
FAULT = """
@fieldwise_init
struct {name}(Copyable, Movable):
    var held: {type}
"""
THROWN = """
def {name}({a}: {type}, {b}: Int) raises {error} -> {type}:
    if {b} & 4 == 0:
        raise {raised}
    return {a}
"""


def _variable(case, choices, value):
    annotation = value.type if choices.chance("annotated", 0.5) else None
    return case.declare("kept", value.text, annotation)


def _list(case, choices, value):
    kind = f"List[{value.type}]"
    way = choices.pick(
        "made by", ["append", "fill", "literal", "comprehension", "resize", "insert"]
    )
    if way == "fill":
        items = case.declare("items", f"{kind}(length=2 + {case.turn} % 9, fill={value.text})")
    elif way == "literal":
        items = case.declare("items", f"[{value.spare}, {value.text}]", kind)
    elif way == "comprehension":
        items = case.declare("items", f"[{value.text} for _ in range(2)]")
    else:
        items = case.declare("items", f"{kind}()")
        case.emit(f"{items}.append({value.spare})")
        arguments = {
            "append": value.text,
            "resize": f"3, {value.text}",
            "insert": f"1, {value.text}",
        }
        case.emit(f"{items}.{way}({arguments[way]})")
    way = choices.pick("read by", ["index", "pop", "loop", "loop variable", "copy"])
    if way == "loop variable":
        element = case.scope.new("element")
        case.open(f"for {element} in {items}:")
        return element
    if way == "loop":
        # Mojo 0.26.1 can hang on this loop when it is inlined into another.
        return f"{case.helper('last_in', LAST_IN, type=value.type)}({items})"
    if way == "pop":
        return case.declare("popped", f"{items}.pop()")
    return f"{items}.copy()[1]" if way == "copy" else f"{items}[1]"


def _array(case, choices, value):
    if choices.chance("filled", 0.5):
        items = case.declare("array", f"Array[{value.type}, 4](fill={value.text})")
    else:
        items = case.declare("array", f"Array[{value.type}, 4](fill={value.spare})")
        case.emit(f"{items}[{case.turn} & 3] = {value.text}")
    return f"{items}[{case.turn} & 3]"


def _tuple(case, choices, value):
    if choices.chance("unpacked", 0.5):
        first, second = case.scope.new("left"), case.scope.new("right")
        case.emit(f"var {first}, {second} = ({value.text}, {case.turn})")
        case.put(second)
        return first
    return f"{case.declare('both', f'({case.turn}, {value.text})')}[1]"


def _optional(case, choices, value):
    if choices.chance("may be empty", 0.5):
        maybe = case.declare("maybe", "None", f"Optional[{value.type}]")
        case.emit(f"if {case.turn} & 2 == 0:", f"    {maybe} = {value.text}")
        return f"{maybe}.or_else({value.spare})"
    return f"{case.declare('maybe', f'Optional({value.text})')}.value()"


def _dictionary(case, choices, value):
    table = case.declare("table", f"Dict[Int, {value.type}]()")
    case.emit(f"{table}[2] = {value.text}")
    if choices.chance("with a default", 0.5):
        return f"{table}.get({case.turn} & 2, {value.spare})"
    # The lookup has an error type of its own, so it may not end up in a later `try`.
    return case.declare("entry", f"{table}[2]")


def _variant(case, choices, value):
    others = [name for name in ("String", "UInt8", "Float32", "Bool") if name != value.type]
    other = choices.pick("other type", others)
    variant = case.declare("choice", f"Variant[{other}, {value.type}]({value.text})")
    case.put(f"{variant}.isa[{other}]()")
    return f"{variant}[{value.type}]"


def _pointer(case, choices, value):
    if choices.chance("on the heap", 0.5):
        cell = case.declare("cell", f"unsafe_alloc[{value.type}](1)")
        case.emit(f"{cell}.unsafe_write({value.text})")
        loaded = case.declare("loaded", f"{cell}[]")
        case.emit(f"{cell}.unsafe_free()")
        return loaded
    place = case.declare("place", value.spare)
    case.emit(f"{case.declare('address', f'Pointer(to={place})')}[] = {value.text}")
    return place


def _reference(case, choices, value):
    place, reference = case.declare("place", value.spare), case.scope.new("same")
    case.emit(f"ref {reference} = {place}", f"{place} = {value.text}")
    return reference


def _generic_function(case, choices, value):
    if choices.chance("chooses", 0.5):
        template = EITHER.replace("{a}", "this").replace("{b}", "that")
        arguments = f"that={value.spare}, this={value.text}, turn_={case.turn}"
        return f"{case.helper('either', template)}({arguments})"
    bound = f"[{value.type}]" if choices.chance("explicit", 0.3) else ""
    return f"{case.helper('identity', IDENTITY)}{bound}({value.text})"


def _generic_struct(case, choices, value):
    bound = (
        "ImplicitlyCopyable" if case.program.is_old_dialect else "ImplicitlyCopyable & Deinitable"
    )
    box = case.declare("box", f"{case.helper('Box', BOX, bound=bound)}({value.text})")
    return box + choices.pick("read by", [".held", ".get()"])


def _record(case, choices, value):
    record = case.declare(
        "record", f"{case.helper('Record', RECORD, type=value.type)}({value.text})"
    )
    return record + choices.pick("read by", [".held", ".copy().held"])


def _function(case, choices, value):
    way = choices.pick("passed", ["read", "owned", "named result", "mut", "variadic", "as a value"])
    if way == "mut":
        place = case.declare("place", value.spare)
        case.emit(f"{case.helper('store', STORED, type=value.type)}({place}, {value.text})")
        return place
    if way == "variadic":
        return f"{case.helper('last_of', LAST, type=value.type)}({value.spare}, {value.text})"
    template = NAMED_RESULT if way == "named result" else PASSED
    convention = "var " if way == "owned" else ""
    function = case.helper("relay", template, type=value.type, convention=convention)
    if way == "as a value":
        function = case.declare("callback", function)
    return f"{function}({value.text})"


def _typed_error(case, choices, value):
    """Raise the value itself, or a struct around it, and take it from the handler."""
    argument = case.declare("sent", value.text)
    is_used_in_handler = choices.chance("used in the handler", 0.6)
    caught = None if is_used_in_handler else case.declare("caught", value.spare)
    error = case.scope.new("error")
    error_type, raised, taken = value.type, "{a}", error
    if choices.chance("wrapped", 0.5):
        error_type = case.helper("Fault", FAULT, type=value.type)
        raised, taken = f"{error_type}({{a}})", f"{error}.held"
    template = THROWN.replace("{raised}", raised)
    thrower = case.helper("throw", template, type=value.type, error=error_type)
    case.emit("try:", f"    _ = {thrower}({argument}, {case.turn})")
    if is_used_in_handler:
        case.open(f"except {error}:")
        return taken
    case.emit(f"except {error}:", f"    {caught} = {taken}")
    return caught


def _branch(case, choices, value):
    if choices.chance("as an expression", 0.4):
        return f"({value.text} if {case.turn} % 5 != 0 else {value.spare})"
    chosen = case.declare("chosen", value.spare)
    with case.block(f"if {case.turn} % 5 != 0:"):
        case.emit(f"{chosen} = {value.text}")
        if choices.chance("with a call", 0.5):
            case.put(case.turn)
    return chosen


def _loop(case, choices, value):
    """Swap the value with its spare on every turn of a loop, so that both cross its edge."""
    first, second = case.declare("front", value.text), case.declare("back", value.spare)
    with case.block(f"for _ in range({case.turn} % 3):"):
        if choices.chance("by swap", 0.5):
            case.emit(f"swap({first}, {second})")
        else:
            waiting = case.declare("waiting", first)
            case.emit(f"{first} = {second}", f"{second} = {waiting}")
        case.put(case.turn)
    return first


CARRIERS = {
    _variable: 3,
    _list: 5,
    _array: 2,
    _tuple: 2,
    _optional: 2,
    _dictionary: 1,
    _variant: 1,
    _pointer: 2,
    _reference: 1,
    _generic_function: 2,
    _generic_struct: 1,
    _record: 2,
    _function: 3,
    _typed_error: 2,
    _branch: 3,
    _loop: 2,
}


def carry(case, choices, value, probability):
    """Send a value through up to two carriers. Either it or its spare comes out."""
    for leg in ("first leg", "second leg"):
        leg_choices = choices.within(leg)
        if leg_choices.chance("taken", probability):
            carrier = leg_choices.pick("carrier", CARRIERS)
            value = value.as_text(carrier(case, leg_choices, value))
    return value
