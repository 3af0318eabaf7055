"""Hand-written conversions of all speeds, from tuned to naive, for benchmarks/rewrites.py.

Each is the body of a function from `x` to its result. The dtypes of both stand before it.
"""

E4M3_NAN = """
    if x & 0x7F == 0x7F:
        return bitcast[DType.float32](UInt32(x & 0x80) << 24 | 0x7FC00000)"""
HALF_SPECIALS = """
    if x & 0x7FFF > 0x7C00:
        return nan[DType.float32]()
    if x & 0x7FFF == 0x7C00:
        return -inf[DType.float32]() if x > 0x7FFF else inf[DType.float32]()"""


def decoder(specials, exponent, mantissa, bias, scaling):
    """A decoder by fields. `scaling` makes `size` from `digits` and the exponent `power`."""
    return f"""{specials}
    var power = Int(x >> {mantissa} & {2**exponent - 1})
    var digits = Float32(x & {2**mantissa - 1}) / {2**mantissa}
    if power > 0:
        digits += 1
    power = max(power, 1) - {bias}{scaling}
    return -size if x >> {exponent + mantissa} == 1 else size
"""


SCALINGS = {
    "power": "\n    var size = digits * Float32(2) ** Float32(power)",
    "int_power": "\n    var size = digits * Float32(2) ** power",
    "exp2": "\n    var size = digits * exp2(Float32(power))",
    "ldexp": "\n    var size = ldexp(digits, Int32(power))",
    "field": "\n    var size = digits * bitcast[DType.float32](UInt32(power + 127) << 23)",
    "steps": """
    var size = digits
    for _ in range(power):
        size *= 2
    for _ in range(-power):
        size /= 2""",
    "doubling": """
    var size = digits / 16384
    for _ in range(power + 14):
        size *= 2""",
}


def encoder(exponent):
    """An exact E4M3 encoder. `exponent` sets `power` and `unit` for a normal `size`."""
    return f"""
    if isnan(x):
        return 0x7F
    var sign = UInt8(bitcast[DType.uint32](x) >> 24) & 0x80
    var size = min(abs(x), 448)
    if size < 0.015625:
        return sign | UInt8(Int(round(size * 512))){exponent}
    return sign | UInt8((power + 6) * 8 + Int(round(size / unit * 8)))
"""


CONVERSIONS = {
    **{
        f"e4m3_by_{name}": ("uint8", "float32", "float8_e4m3fn", decoder(E4M3_NAN, 4, 3, 7, code))
        for name, code in SCALINGS.items()
    },
    **{
        f"half_by_{name}": ("uint16", "float32", "float16", decoder(HALF_SPECIALS, 5, 10, 15, code))
        for name, code in SCALINGS.items()
    },
    "e4m3_by_shifts": ("uint8", "float32", "float8_e4m3fn", E4M3_NAN + """
    var body = UInt32(x & 0x7F)
    var size = bitcast[DType.float32]((body << 20) + (120 << 23))
    if body < 8:
        size = Float32(body) / 512
    return -size if x >= 0x80 else size
"""),
    "half_by_shifts": ("uint16", "float32", "float16", HALF_SPECIALS + """
    var body = UInt32(x & 0x7FFF)
    var size = bitcast[DType.float32]((body << 13) + (112 << 23))
    if body < 1024:
        size = Float32(body) / 16777216
    return -size if x >= 0x8000 else size
"""),
    "e5m2_through_half": ("uint8", "float32", "float8_e5m2", """
    var wide = UInt16(x) << 8
    return bitcast[DType.float16](wide).cast[DType.float32]()
"""),
    "e8m0_by_power": ("uint8", "float32", "float8_e8m0fnu", """
    if x == 255:
        return nan[DType.float32]()
    var power = Int(x) - 127
    var size = Float32(2) ** Float32(power)
    return size
"""),
    "e8m0_by_shift": ("uint8", "float32", "float8_e8m0fnu", """
    if x == 255:
        return nan[DType.float32]()
    if x == 0:
        return bitcast[DType.float32](UInt32(0x400000))
    return bitcast[DType.float32](UInt32(x) << 23)
"""),
    "to_e4m3_by_bits": ("float32", "uint8", "float8_e4m3fn", """
    var bits = bitcast[DType.uint32](x)
    var top = UInt8((bits >> 24) & 0x80)
    var size = bits & 0x7FFFFFFF
    if size > 0x7F800000:
        return 0x7F
    if size >= 0x43E00000:
        return top | 0x7E
    if size < 0x3C800000:
        return top | UInt8(Int(round(abs(x) * 512)))
    return top | UInt8(((size + 0x7FFFF + ((size >> 20) & 1)) >> 20) - 960)
"""),
    "to_e4m3_by_steps": ("float32", "uint8", "float8_e4m3fn", encoder("""
    var power = 0
    var unit = Float32(1)
    while size >= unit * 2:
        unit *= 2
        power += 1
    while size < unit:
        unit /= 2
        power -= 1""")),
    "to_e4m3_by_doubling": ("float32", "uint8", "float8_e4m3fn", encoder("""
    var power = -6
    var unit = Float32(0.015625)
    while size >= unit * 2:
        unit *= 2
        power += 1""")),
    "to_e4m3_by_power": ("float32", "uint8", "float8_e4m3fn", encoder("""
    var power = Int(bitcast[DType.uint32](size) >> 23) - 127
    var unit = Float32(2) ** Float32(power)""")),
    "to_e4m3_by_logarithm": ("float32", "uint8", "float8_e4m3fn", encoder("""
    var power = Int(floor(log2(size)))
    var unit = exp2(Float32(power))""")),
}  # fmt: skip

STRUCT = """
@fieldwise_init
struct Coded(ImplicitlyCopyable, Movable):
    var raw: Scalar[DType.{takes}]

    def real(self) -> Float32:
        var x = self.raw{body}"""

INLINE = {
    "inline_sum": ("""
@no_inline
def total(codes: List[UInt16], mut result: Float32):
    var sum = Float32(0)
    for i in range(len(codes)):
        var wide = UInt32(codes[i])
        sum += bitcast[DType.float32](wide << 16)
    result = sum
""", "total(bfloat16, float32_out[0])"),
    "inline_stores": ("""
@no_inline
def inflate(codes: List[UInt8], mut values: List[Float32]):
    for at in range(len(codes)):
        var body = Int(codes[at] & 0x7F)
        var size = Float32(body) / 512
        if body >= 8:
            size = Float32(8 + (body & 7)) * Float32(2) ** Float32((body >> 3) - 10)
        values[at] = -size if codes[at] > 0x7F else size
""", "inflate(float8_e4m3fn, float32_out)"),
}  # fmt: skip
"""Loops that hold their conversion, each with its call."""

METHODS = """
    def is_nan(self) -> Bool:
        return self.raw & {magnitude} > {largest}

    def __neg__(self) -> Self:
        return Self(self.raw ^ {sign})

    def __abs__(self) -> Self:
        return Self(self.raw & {magnitude})

    def __lt__(self, other: Self) -> Bool:
        return self.real() < other.real()
"""
MOVE = """
@no_inline
def {name}(codes: List[Scalar[DType.{takes}]], mut results: List[Scalar[DType.{takes}]]):
    var given = codes.unsafe_ptr().unsafe_bitcast[Coded]()
    var made = results.unsafe_ptr().unsafe_bitcast[Coded]()
    var held = given[unsafe_offset=0]
    for start in range(0, len(codes), 8):
        comptime for turn in range(8):
            var i = start + turn
            var value = given[unsafe_offset=i]
            {step}
    made[unsafe_offset=0] = held
"""
STEPS = {
    "largest": "if held < value:\n                held = value",
    "by_bits": "if held.raw < value.raw:\n                held = value",
    "choice": "made[unsafe_offset=i] = held if value.raw & 1 == 1 else value",
    "copy": "made[unsafe_offset=i] = value",
    "negation": "made[unsafe_offset=i] = -value",
    "magnitude": "made[unsafe_offset=i] = abs(value)",
    "nan_test": "made[unsafe_offset=i] = held if value.is_nan() else value",
}
"""What loops do with a struct's values besides converting them. The native type must keep up."""
MOVED = {
    "half_by_shifts": {"magnitude": 0x7FFF, "largest": 0x7C00, "sign": 0x8000},
    "e4m3_by_shifts": {"magnitude": 0x7F, "largest": 0x7E, "sign": 0x80},
}
