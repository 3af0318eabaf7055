"""Where a conversion gets its input. Many sources have a state, which something else can change."""

from dataclasses import dataclass

from tests.rewrites.formats import FP4

EXCHANGE = """
def {name}(mut {a}: {type}, {b}: {type}) -> {type}:
    var previous = {a}
    {a} = {b}
    return previous
"""
FEED = """
@fieldwise_init
struct {name}(Movable):
    var even: {type}
    var odd: {type}
    var count: Int

    def next(mut self) -> {type}:
        self.count += 1
        return self.even if self.count % 2 == 1 else self.odd
"""
CHECKED = """
def {name}({a}: {type}, {b}: Int) raises -> {type}:
    if {b} % 7 == 3:
        raise Error("no input")
    return {a}
"""


@dataclass(frozen=True)
class Source:
    text: str
    store: str | None = None
    """After this statement, the text gives something else."""
    mutation: str | None = None
    """This expression has the source's type, and does the same as a side effect."""


def exchange(case, value, place):
    """Return a call that puts the spare value in a place, and gives what was there before."""
    return f"{case.helper('exchange', EXCHANGE, type=value.type)}({place}, {value.spare})"


def _argument(case, choices, value):
    return Source(value.text)


def _variable(case, choices, value):
    name = case.declare("current", value.text)
    mutation = exchange(case, value, name)
    way = choices.pick("changed by", ["assignment", "call", "reference", "pointer"])
    store = f"{name} = {value.spare}"
    if way == "call":
        store = f"_ = {mutation}"
    elif way == "reference":
        reference = case.scope.new("same")
        case.emit(f"ref {reference} = {name}")
        store = f"{reference} = {value.spare}"
    elif way == "pointer":
        store = f"{case.declare('address', f'Pointer(to={name})')}[] = {value.spare}"
    case.closing.append(f"{case.log}.put({name})")
    return Source(name, store, mutation)


def _memory(case, choices, value):
    memory = case.declare("memory", f"unsafe_alloc[{value.type}](2)")
    case.emit(f"{memory}[unsafe_offset=0] = {value.text}")
    case.emit(f"{memory}[unsafe_offset=1] = {value.text}")
    second = case.declare("view", memory)
    place = f"{second}[unsafe_offset=({case.turn} >> 1) & 1]"
    case.closing += [f"{case.log}.put({memory}[unsafe_offset=0])", f"{memory}.unsafe_free()"]
    loads = ["[unsafe_offset=0]", "[]"]
    if value.type != "Int":
        loads.append(".unsafe_load(0)")
    load = choices.pick("load", loads)
    return Source(memory + load, f"{place} = {value.spare}", exchange(case, value, place))


def _list(case, choices, value):
    items = case.declare("inputs", f"[{value.text}, {value.spare}]", f"List[{value.type}]")
    index = case.declare("at", "0")
    stores = {
        "element": f"{items}[({case.turn} >> 1) & 1] = {value.spare}",
        "index": f"{index} = 1 - {index}",
        "method": f"{items}.reverse()",
    }
    store = stores[choices.pick("changed by", list(stores))]
    return Source(f"{items}[{index}]", store, exchange(case, value, f"{items}[0]"))


def _stack(case, choices, value):
    items = case.declare("stack", f"List[{value.type}](length=99, fill={value.spare})")
    case.emit(f"{items}.append({value.text})")
    case.closing.append(f"{case.log}.put(len({items}))")
    return Source(f"{items}.pop()", f"_ = {items}.pop()", f"{items}.pop()")


def _feed(case, choices, value):
    owner = case.helper("Feed", FEED, type=value.type)
    feed = case.declare("feed", f"{owner}({value.text}, {value.spare}, 0)")
    case.closing.append(f"{case.log}.put({feed}.count)")
    if choices.chance("field", 0.3):
        place = f"{feed}.even"
        return Source(place, f"{place} = {value.spare}", exchange(case, value, place))
    return Source(f"{feed}.next()", f"_ = {feed}.next()", f"{feed}.next()")


def _mutating_call(case, choices, value):
    name = case.declare("current", value.text)
    case.closing.append(f"{case.log}.put({name})")
    return Source(exchange(case, value, name), f"{name} = {value.spare}", name)


def _raising_call(case, choices, value):
    checked = case.helper("checked", CHECKED, type=value.type)
    return Source(f"{checked}({value.text}, {case.turn})", f"{case.log}.put({case.turn})")


def _two_bytes(case, choices, listed):
    if choices.chance("from a feed", 0.4):
        feed = case.declare("feed", f"{case.helper('Feed', FEED, type='UInt8')}({listed}, 0)")
        case.closing.append(f"{case.log}.put({feed}.count)")
        low = high = f"{feed}.next()"
        store = f"{feed}.even = 0"
    else:
        pair = case.declare("pair", f"[{listed}]", "List[UInt8]")
        low, high, store = f"{pair}[0]", f"{pair}[1]", f"{pair}[0] = 0"
    if not choices.chance("one by one", 0.6):
        return Source(f"(UInt16({low}) | (UInt16({high}) << 8))")
    low = case.declare("low", f"UInt16({low})")
    if choices.chance("store between", 0.5):
        case.emit(store)
    high = case.declare("high", f"UInt16({high})")
    return Source(f"({low} | ({high} << 8))", store)


def _pieces(case, choices, value):
    """Read a 16-bit code from its two bytes, or an FP4 code from the upper half of a byte."""
    if value.type == "UInt16":
        listed = f"UInt8({value.text} & 255), UInt8({value.text} >> 8)"
        return _two_bytes(case, choices, listed)
    if value.type == "UInt8" and case.program.form == FP4:
        packed = case.declare("packed", f"({value.text} << 4) | ({value.spare} & 15)")
        return Source(f"({packed} >> 4)", f"{packed} <<= 4")
    return Source(value.text)


SOURCES = {
    _argument: 5,
    _variable: 3,
    _memory: 3,
    _list: 2,
    _stack: 1,
    _feed: 3,
    _mutating_call: 2,
    _raising_call: 1,
    _pieces: 2,
}


def source_of(case, choices, value):
    """Return a source that gives the value first, and after that either it or its spare."""
    sources = SOURCES | {_pieces: 5} if value.type == "UInt16" else SOURCES
    return choices.pick("source", sources)(case, choices.within("source"), value)
