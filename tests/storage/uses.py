"""Ways to hold and to use codes. Each is the body of `def NAME(x: Float32) -> Float32`."""

CODECS = """from std.math import isnan
from std.memory import bitcast, stack_allocation, unsafe_memcpy
from std.memory.alloc import unsafe_alloc


def widen(code: UInt16) -> Float32:
    return bitcast[DType.float32](UInt32(code) << 16)


def narrow(x: Float32) -> UInt16:
    var word = bitcast[DType.uint32](x)
    return 0x7FC0 if isnan(x) else UInt16((word + 0x7FFF + ((word >> 16) & 1)) >> 16)
"""
RETYPED = {
    "listed": (
        "",
        """var held: List[UInt16] = [0x3F80, narrow(x), 0, 0x8000, 0x7F7F]
    held.append(held[1] if x > 0 else held.pop())
    var total = Float32(0)
    for code in held:
        total = total * 0.5 + widen(code)
    return total""",
    ),
    "through_calls": (
        """def made(x: Float32) -> List[UInt16]:
    var result = List[UInt16](length=3, fill=0xBF00)
    result[1] = narrow(x)
    return result^


def second(view: Span[UInt16, _], fallback: UInt16 = 0x4000) -> UInt16:
    return view[1] if len(view) > 1 else fallback
""",
        "return widen(second(made(x))) + widen(made(x)[0])",
    ),
    "in_fields": (
        """comptime HALF: UInt16 = 0x3F00


@fieldwise_init
struct Layer(Movable):
    var gains: Optional[List[UInt16]]
    var floor: UInt16
""",
        """var gains: List[UInt16] = [narrow(x)]
    var layer = Layer(gains^, floor=HALF)
    return max(widen(layer.gains.value()[0]), widen(layer.floor)) if layer.gains else 0""",
    ),
    "in_a_constructor": (
        """trait Reads:
    def read(self) -> Float32:
        ...


struct Cell(Reads):
    var code: UInt16
    var gain: Float32

    def __init__(out self, code: UInt16):
        self.code = code
        self.gain = 2

    def put(mut self, code: UInt16):
        self.code = code

    def read(self) -> Float32:
        return widen(self.code) * self.gain
""",
        """var cell = Cell(narrow(x))
    var first = cell.read()
    cell.put(0x4000)
    return first + cell.read()""",
    ),
    "appended_in_branches": (
        """def stored(values: List[Float32]) -> Float32:
    var held = List[UInt16]()
    for i in range(len(values)):
        var value = values[i]
        var word = bitcast[DType.uint32](value)
        if (word & 0x7FFFFFFF) > 0x7F800000:
            held.append(0x7FC0)
        else:
            held.append(UInt16((word + 0x7FFF + ((word >> 16) & 1)) >> 16))
    return widen(held[0])
""",
        "return stored([x])",
    ),
    "by_reference": (
        "",
        """var held: List[UInt16] = [0x3F80, 0]
    for ref code in held:
        code = narrow(x)
    return widen(held[1])""",
    ),
    "in_a_comprehension": (
        "",
        """var held: List[UInt16] = [narrow(x + Float32(i)) for i in range(3)]
    var twice = [code for code in held]
    return widen(twice[2])""",
    ),
    "joined": (
        "",
        """var front = List(length=2, fill=UInt16(0x4000))
    var back: List[UInt16] = [narrow(x)]
    front += [0x3F80]
    front += back^
    var both = front + [0x4040]
    return widen(both[0]) + widen(both[2]) + widen(both[3]) + widen(both[4])""",
    ),
    "with_a_default": (
        "",
        """var maybe: Optional[List[UInt16]] = None
    var given = maybe^.or_else([0x4000])
    return widen(given[0]) + x""",
    ),
    "seen_as_vectors": (
        "",
        """var lanes = List[UInt16](length=4, fill=narrow(x))
    var all = lanes.unsafe_ptr().unsafe_bitcast[SIMD[DType.bfloat16, 4]]()[]
    return all.cast[DType.float32]().reduce_add() + widen(lanes[0])""",
    ),
    "by_an_alias": (
        """comptime Row = List[UInt16]


def first(row: Row) -> Float32:
    return widen(row[0])
""",
        """var own = Row()
    own.append(narrow(x))
    return first(own)""",
    ),
    "behind_pointers": (
        "",
        """var heap = unsafe_alloc[UInt16](8)
    var stack = stack_allocation[8, UInt16]()
    for i in range(8):
        heap.unsafe_store(i, narrow(x + Float32(i)))
    unsafe_memcpy(dest=stack, src=heap, count=8)
    heap.unsafe_free()
    var wide = stack.unsafe_load[width=4](2).cast[DType.uint32]() << 16
    var lower = stack.unsafe_bitcast[UInt8]()[unsafe_offset=0]
    return bitcast[DType.float32](wide).reduce_max() + Float32(lower)""",
    ),
    "as_halves": (
        "",
        """var halves: List[UInt16] = [0x3C01, 0xC000, 0x0001]
    halves.append(bitcast[DType.uint16](x.cast[DType.float16]()))
    var total = Float32(0)
    for half in halves:
        total += Float32(bitcast[DType.float16](half))
    return total""",
    ),
    "splat_by_alias": (
        "comptime Lanes = SIMD[DType.uint16, 4]\n",
        """var held = List[UInt16](length=4, fill=0x3F80)
    held.unsafe_ptr().unsafe_store(0, Lanes(narrow(x)))
    return widen(held[3])""",
    ),
    "copied": (
        "",
        """var held: List[UInt16] = [0x3F80, narrow(x)]
    var twin = List(held)
    var more: List[UInt16] = [0x4000]
    twin.extend(other=more^)
    return widen(twin[1]) * widen(twin[2])""",
    ),
    "lanes_of_vectors": (
        "",
        """var rows = List[SIMD[DType.uint16, 2]]()
    rows.append(SIMD[DType.uint16, 2](narrow(x), 0x4000))
    var first = widen(rows[0][0])
    return first * Float32(rows.unsafe_ptr().unsafe_bitcast[BFloat16]()[unsafe_offset=1])""",
    ),
    "by_keyword": (
        """struct Either(Movable):
    var codes: List[UInt16]

    def __init__(out self, *, value: UInt16):
        self.codes = [value]

    def __init__(out self, *, value: Int):
        self.codes = [0x4000]
""",
        "return widen(Either(value=UInt16(0)).codes[0]) + x",
    ),
    "one_lane": (
        """def expanded[w: Int](codes: SIMD[DType.uint16, w]) -> SIMD[DType.float32, w]:
    return bitcast[DType.float32, w](codes.cast[DType.uint32]() << 16)
""",
        """var held: List[UInt16] = [narrow(x)]
    return expanded[1](held[0])""",
    ),
    "in_steps": (
        """comptime STEP = 4


def decoded(codes: SIMD[DType.uint16, 4]) -> SIMD[DType.float32, 4]:
    return bitcast[DType.float32, 4](codes.cast[DType.uint32]() << 16)


def encoded(x: SIMD[DType.float32, 4]) -> SIMD[DType.uint16, 4]:
    return bitcast[DType.uint16, 4](x.cast[DType.bfloat16]())
""",
        """var held = List[UInt16](length=4, fill=narrow(x))
    var step = held.unsafe_ptr().unsafe_load[width=STEP](0)
    held.unsafe_ptr().unsafe_store(0, encoded(max(decoded(step) * 2, 1) + 1))
    return widen(held[3])""",
    ),
    "enumerated": (
        "",
        """var held: List[UInt16] = [narrow(x), 16256]
    var total = Float32(0)
    for at, code in enumerate(held):
        total += widen(code) * Float32(at + 1)
    return total""",
    ),
    "optional_alias": (
        """comptime Moments = List[UInt16]
comptime REST: UInt16 = 0x3E80


@fieldwise_init
struct Optimiser(Movable):
    var velocity: Optional[Moments]
""",
        """var first = Moments(length=2, fill=REST)
    first.append(REST if x > 0 else narrow(x))
    var optimiser = Optimiser(first^)
    return widen(optimiser.velocity.value()[2])""",
    ),
    "by_default": (
        """def ones() -> List[UInt16]:
    return [narrow(1.5), 0x3F80]


def head(codes: List[UInt16] = ones()) -> Float32:
    return widen(codes[0])
""",
        "return head() + widen(ones()[1]) + x",
    ),
    "swapped": (
        "",
        """var held: List[UInt16] = [narrow(x)]
    var other: List[UInt16] = [0x4000]
    swap(lhs=held, rhs=other)
    return widen(held[0])""",
    ),
    "as_bytes": (
        "",
        """var small: List[UInt8] = [0x38, 0xB9, 0x01, 0x7E]
    small.append(bitcast[DType.uint8](x.cast[DType.float8_e4m3fn]()))
    small[0] = 0x3C
    var total = Float32(0)
    for i in range(len(small)):
        total += Float32(bitcast[DType.float8_e4m3fn](small[i]))
    return total""",
    ),
}
"""Each with the declarations that it needs."""
START = "var held: List[UInt16] = [narrow(x)]\n    "
WIDEN_ALL = """def widen_all(codes: SIMD[DType.uint16, 4]) -> SIMD[DType.float32, 4]:
    return bitcast[DType.float32, 4](codes.cast[DType.uint32]() << 16)
"""
CUT = """def cut[w: Int = 4](x: SIMD[DType.float32, w]) -> SIMD[DType.uint16, w]:
    return bitcast[DType.uint16, w](x.cast[DType.bfloat16]())
"""
SIZED = """@fieldwise_init
struct Sized[w: Int]:
    comptime lanes = Self.w
    var all: SIMD[DType.uint16, Self.w]

    def get(self) -> SIMD[DType.uint16, Self.w]:
        return self.all
"""
EXTENDED = "@fieldwise_init\nstruct Box:\n    var code: UInt16\n\n\n__extension Box:\n"
BLOCKED = {
    "masked": ("", "held[0] &= 0x7FFF", "its codes are masked"),
    "compared": ("", "print(held[0] == 0x3FC0)", "its codes are compared"),
    "printed": ("", "print(held[0])", "`print` takes its codes"),
    "converted": ("", "print(Float32(held[0]))", "converted as the integer"),
    "indexing": ("", "print(x if [1, 2][Int(held[0])] else 0)", "used as an index"),
    "counted": ("", "held.append(UInt16(len(held) * 2))", "computed as integers"),
    "a_length": ("", "held.append(UInt16(len(held)))", "it also holds a length"),
    "a_count": (
        "",
        "var bins = 0\n    held.append(UInt16(bins))\n    for _ in range(bins):\n        pass",
        "`bins`, which is a count",
    ),
    "a_version": ("", "held.append(3)", "it stores 3, which may be a real integer"),
    "a_named_version": ("comptime VERSION = 3\n", "held.append(VERSION)", "a real integer"),
    "a_size_in_an_int": ("", "var size = 16000\n    held.append(UInt16(size))", "a real integer"),
    "a_tag_in_an_int": ("", "var tag = 0x0003\n    held.append(UInt16(tag))", "a real integer"),
    "a_tag_in_a_file": (
        "",
        "held.append(0xFFFF)\n    print(held.unsafe_ptr().unsafe_bitcast[UInt8]()[])",
        "it stores 0xFFFF, which may be a real integer",
    ),
    "given_by_others": (
        "struct Record:\n    var words: List[UInt16]\n\n    def __init__(out self, words: List[UInt16]):\n        self.words = words.copy()\n\n"
        "    def tag(mut self, version: Int):\n        self.words.append(UInt16(version))\n",
        "_ = Record(held)",
        "`version` may be a real integer",
    ),
    "taken_by_others": (
        "@fieldwise_init\nstruct Record:\n    var word: UInt16\n\n"
        "    def version(self) -> Int:\n        return Int(self.word)\n",
        "_ = Record(held[0])",
        "`version` may give a real integer",
    ),
    "the_counter": (
        "",
        "for at, _ in enumerate(held.copy()):\n        held.append(UInt16(at))",
        "cannot be followed",
    ),
    "searched": ("", "print(0x3F80 in held)", "`in` takes its codes for integers"),
    "sorted": ("", "sort(held)", "`sort` takes its codes"),
    "two_formats": ("", "print(bitcast[DType.float16](held[0]))", "holds float16 here"),
    "other_view": ("", "print(held.unsafe_ptr().unsafe_bitcast[Int8]()[])", "also holds int8"),
    "required": (
        "trait Takes:\n    def take(self, code: UInt16) -> Float32:\n        ...\n\n\n"
        "@fieldwise_init\nstruct Taker(Takes):\n"
        "    def take(self, code: UInt16) -> Float32:\n        return widen(code)\n",
        "print(Taker().take(held[0]))",
        "a trait calls Taker.take",
    ),
    "required_by_an_extension": (
        "trait Takes:\n    def take(self, code: UInt16) -> Float32:\n        ...\n\n\n"
        "@fieldwise_init\nstruct Taker:\n"
        "    def take(self, code: UInt16) -> Float32:\n        return widen(code)\n\n\n"
        "__extension Taker(Takes):\n    pass\n",
        "print(Taker().take(held[0]))",
        "a trait calls Taker.take",
    ),
    "required_elsewhere": (
        "import api\n\n\n@fieldwise_init\nstruct Taker(api.Takes):\n"
        "    def take(self, code: UInt16) -> Float32:\n        return widen(code)\n",
        "print(Taker().take(held[0]))",
        "a trait calls Taker.take",
    ),
    "required_constructor": (
        "trait Made:\n    def __init__(out self, code: UInt16):\n        ...\n\n\n"
        "@fieldwise_init\nstruct Box(Made):\n    var code: UInt16\n",
        "_ = Box(held[0])",
        "a trait may call the constructor",
    ),
    "wide_display": ("", "var wide = [UInt32(held[0])]\n    _ = wide", "lie in uint32"),
    "narrow_local": ("", "var low: UInt8 = Int(held[0])\n    _ = low", "uint8 does not hold all"),
    "either": (
        "",
        "var other = List[UInt16]()\n    print(len(held.copy() or other.copy()))",
        "cannot be followed",
    ),
    "repeated": ("", "held *= 3", "`held *= 3` cannot be followed"),
    "unpacked": ("", "var first, _ = held[0], 1\n    print(widen(first))", "cannot be"),
    "foreign": ("from elsewhere import save\n", "save(held)", "cannot be read"),
    "generic": (
        "def size[T: Copyable](all: List[T]) -> Int:\n    return len(all)\n",
        "print(size(held))",
        "cannot be followed",
    ),
    "overloaded": (
        "def show(all: List[UInt16]):\n    pass\n\n\ndef show(all: List[BFloat16]):\n    pass\n",
        "show(held)",
        "has overloads",
    ),
    "as_a_value": (
        "def top(all: List[UInt16]) -> Float32:\n    return widen(all[0])\n",
        "var chosen = top\n    print(top(held), chosen([1]))",
        "is used as a value",
    ),
    "derived": (
        "@fieldwise_init\nstruct Box(Writable):\n    var code: UInt16\n",
        "print(Box(held[0]))",
        "that Box derives",
    ),
    "represented": (
        "@fieldwise_init\nstruct Box(Writable):\n    var code: UInt16\n\n    def write_to(self, mut writer: Some[Writer]):\n        pass\n",
        "print(repr(Box(held[0])))",
        "`write_repr_to` that Box derives",
    ),
    "inherited": (
        "trait Showy(Writable):\n    pass\n\n\ncomptime Both = Copyable & Showy\n\n\n@fieldwise_init\nstruct Box(Both):\n    var code: UInt16\n",
        "print(Box(held[0]))",
        "that Box derives",
    ),
    "reflected": (
        "@fieldwise_init\nstruct Box:\n    var code: UInt16\n",
        "print(reflect[Box].field_ref[0](Box(held[0])))",
        "uses reflection",
    ),
    "built_unseen": (
        '@fieldwise_init("implicit")\nstruct Box:\n    var code: UInt16\n',
        "_ = Box(held[0])",
        "where no call is written",
    ),
    "rival_constructors": (
        "struct Box:\n    def __init__(out self, code: UInt16):\n        pass\n\n    def __init__(out self, value: BFloat16):\n        pass\n",
        "_ = Box(held[0])",
        "another constructor",
    ),
    "spread": (
        WIDEN_ALL,
        "print(widen_all(held[0]))",
        "spread over several lanes",
    ),
    "spread_bits": ("", "print(SIMD[DType.bfloat16, 4](from_bits=held[0]))", "spread over"),
    "spread_load": (
        WIDEN_ALL,
        "print(widen_all(held.unsafe_ptr().unsafe_load[width=1](0)))",
        "spread over several lanes",
    ),
    "spread_literal": (
        "def cut[w: Int = 1](x: SIMD[DType.float32, w]) -> SIMD[DType.uint16, w]:\n    return bitcast[DType.uint16, w](x.cast[DType.bfloat16]())\n",
        "held.append(cut(0.5))",
        "spread over several lanes",
    ),
    "spread_by_a_named_width": (
        f"comptime STEP = 1\n\n\n{WIDEN_ALL}",
        "print(widen_all(held.unsafe_ptr().unsafe_load[width=STEP](0)))",
        "spread over several lanes",
    ),
    "spread_from_a_named_width": (
        f"comptime STEP = 1\n\n\n{WIDEN_ALL}",
        "var one: SIMD[DType.uint16, STEP] = held[0]\n    print(widen_all(one))",
        "spread over several lanes",
    ),
    "spread_field": (SIZED + WIDEN_ALL, "print(widen_all(Sized[1](held[0]).all))", "spread over"),
    "spread_member": (
        SIZED + WIDEN_ALL,
        "print(widen_all(Sized[1](held[0]).get()))",
        "spread over",
    ),
    "spread_by_a_structs_width": (
        SIZED + WIDEN_ALL,
        "print(widen_all(held.unsafe_ptr().unsafe_load[width = Sized[1].lanes](0)))",
        "spread over several lanes",
    ),
    "spread_by_an_alias_with_parameters": (
        f"comptime Same[n: Int] = n\n{WIDEN_ALL}",
        "print(widen_all(held.unsafe_ptr().unsafe_load[width = Same[1]](0)))",
        "spread over several lanes",
    ),
    "spread_by_default": (CUT, "held.unsafe_ptr().unsafe_store(0, cut(x))", "spread over"),
    "spread_import": (f"from std.math import pi\n{CUT}", "held.append(cut[1](pi))", "spread over"),
    "spread_result": (
        f"from std.math import exp\n{CUT}",
        "held.unsafe_ptr().unsafe_store(0, cut[4](exp(Float64(1)).cast[DType.float32]()))",
        "spread over several lanes",
    ),
    "given_by_an_extension": (
        f"{EXTENDED}    def get(self) -> UInt16:\n        return self.code\n",
        "print(Box(held[0]).get())",
        "in a trait or an extension",
    ),
    "taken_by_an_extension": (
        f"{EXTENDED}    def put(mut self, code: UInt16):\n        self.code = code\n",
        "var box = Box(held[0])\n    box.put(0x3F80)",
        "in a trait or an extension",
    ),
    "built_by_an_extension": (
        f"{EXTENDED}    def __init__(out self, value: BFloat16):\n        self.code = 0\n",
        "_ = Box(held[0])",
        "an extension gives Box another constructor",
    ),
    "switched": (
        "comptime ONES = True\ncomptime FIRST: UInt16 = 0x3F80 if ONES else 0\n",
        "held.append(FIRST)",
        "`FIRST` hangs on a switch",
    ),
    "in_a_copy": ("", "var twin = List(held)\n    print(Int(twin[0]))", "`print` takes its codes"),
    "in_a_slice": ("", "var part = List(held[0:1])\n    print(1 if part[0] else 0)", "tested as"),
    "wide_bytes": (
        "",
        "var word = UInt32(held[0])\n    print(Pointer(to=word).unsafe_bitcast[UInt8]()[unsafe_offset=3])",
        "lie in uint32",
    ),
    "named_in_a_load": (
        "",
        "print(widen(held.unsafe_ptr().unsafe_load[dtype=DType.uint16, width=2](0)[0]))",
        "cannot be followed",
    ),
    "named_in_a_call": (
        "",
        "var other = held.copy()\n    swap[List[UInt16]](held, other)",
        "cannot be followed",
    ),
    "built_by_a_display": (
        "struct Box:\n    var code: UInt16\n\n    def __init__(out self, code: UInt16, __list_literal__: NoneType = None):\n        self.code = code\n",
        "_ = Box(held[0])",
        "where no call is written",
    ),
    "chained": ("", "var other: List[Int] = [0]\n    other[0] = held[0] = 1", "cannot be followed"),
    "raised": (
        "def fail(code: UInt16) raises UInt16:\n    raise code\n",
        "try:\n        fail(7)\n    except caught:\n        held.append(caught)",
        "`caught` cannot be followed",
    ),
    "as_a_place": ("", "var other = [1]\n    other.insert(Int(held[0]), 7)", "as an index"),
    "narrowed": (
        "",
        "held[0] = UInt16(SIMD[DType.uint8, 1](held[0]))",
        "uint8 does not hold all",
    ),
    "truncated": (
        "",
        "held.append(UInt16(bitcast[DType.uint32](x) >> 16))",
        "as integers",
    ),
}
"""Each with its declarations, a use of `held`, and the reason."""


def function(name, declarations, body):
    return f"\n\n{declarations}\n\ndef {name}(x: Float32) -> Float32:\n    {body}\n"
