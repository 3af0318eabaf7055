"""Conversions that a cast, with or without guards, can stand in for."""

HEAD = "from std.math import isnan\nfrom std.memory import bitcast\n"

LOADER = """
def load(code: UInt8) -> Float32:
    var power = Int(code >> 3 & 15)
    var digits = Float32(code & 7)
    var size = digits / 512
    if power > 0:
        size = (8 + digits) * Float32(2) ** Float32(power - 10)
    return -size if code >= 0x80 else size
"""
"""E4M3, but the two NaN codes are 480 and -480."""

GAIN = """
def gain(x: Float32) -> UInt8:
    # Large gains saturate.
    if isnan(x) or x <= 0:
        return 0
    if x >= 240:
        return 0x7E
    return bitcast[DType.uint8](x.cast[DType.float8_e4m3fn]())
"""

LADDER = """
def nibble(x: Float32) -> UInt8:
    var sign = UInt8(bitcast[DType.uint32](x) >> 28) & 8
    var size = abs(x)
    if size < 0.25:
        return sign | 0
    if size < 0.75:
        return sign | 1
    if size < 1.25:
        return sign | 2
    if size < 1.75:
        return sign | 3
    if size < 2.5:
        return sign | 4
    if size < 3.5:
        return sign | 5
    if size < 5.0:
        return sign | 6
    return sign | 7
"""

MODES = """
def brain(x: Float32, noisy: Bool, noise: UInt16 = 0) -> UInt16:
    if noisy:
        return UInt16((bitcast[DType.uint32](x) + UInt32(noise)) >> 16)
    else:
        return UInt16(bitcast[DType.uint32](x) >> 16)
"""

SUM = """
def total(codes: List[UInt16]) -> Float32:
    var sum = Float32(0)
    for i in range(len(codes)):
        var wide = UInt32(codes[i])
        var moved = wide << 16
        sum += bitcast[DType.float32](moved)
    return sum
"""

LANES = """
def widen(rows: List[SIMD[DType.uint8, 4]], mut out_rows: List[SIMD[DType.float32, 4]]):
    for i in range(len(rows)):
        var wide = rows[i].cast[DType.uint32]()
        var body = wide & 0x7F
        var normal = bitcast[DType.float32, 4]((body << 20) + (120 << 23))
        var small = body.cast[DType.float32]() / 512
        var size = body.lt(8).select(small, normal)
        var sign = (wide & 0x80) * body.ne(0).cast[DType.uint32]() << 24
        out_rows.append(bitcast[DType.float32, 4](bitcast[DType.uint32, 4](size) | sign))
"""
"""E4M3 with no NaN and no -0.0."""

HALF_LANES = """
def widen(rows: List[SIMD[DType.uint16, 4]], mut out_rows: List[SIMD[DType.float32, 4]]):
    for i in range(len(rows)):
        var wide = rows[i].cast[DType.uint32]()
        var body = wide & 0x7FFF
        var bias = body.ge(0x7C00).select(SIMD[DType.uint32, 4](224), 112)
        var normal = bitcast[DType.float32, 4]((body << 13) + (bias << 23))
        var small = body.cast[DType.float32]() / 16777216
        var size = body.lt(1024).select(small, normal)
        out_rows.append(wide.gt(0x8000).select(-size, size))
"""
"""Float16 with no -0.0."""

STORES = """
def inflate(codes: List[UInt8], mut values: List[Float16]):
    for at in range(len(codes)):
        var body = Int(codes[at] & 0x7F)
        if body >= 0x7F:
            values[at] = 1
            continue
        var size = Float16(body) / 512
        if body >= 8:
            size = Float16(8 + (body & 7)) / 512
            for _ in range(1, body >> 3):
                size *= 2
        values[at] = -size if codes[at] > 0x7F else size
"""

EVERY_CODE = """
def main():
    for n in range(256):
        var rows = List[SIMD[DType.float32, 4]]()
        widen([SIMD[DType.uint16, 4](UInt16(n * 257), 0x7C00, 0x8000, 1)], rows)
        var halves: List[Float16] = [0]
        inflate([UInt8(n)], halves)
        print(load(UInt8(n)), rows[0], halves[0])
"""
