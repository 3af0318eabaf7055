from std.memory import bitcast


def to_code(value: Float32) -> UInt8:
    var sign = UInt8(bitcast[DType.uint32](value) >> 31) << 7
    var size = abs(value)
    if not (size <= 464.0):
        return sign | 0x7F
    if size < 0.015625:
        return sign | UInt8(Int(round(size * 512.0)))
    var word = bitcast[DType.uint32](size) - 0x3C000000
    return sign | UInt8((word + 0x7FFFF + ((word >> 20) & 1)) >> 20)


def quantise(block: List[Float32], mut codes: List[UInt8]) -> UInt8:
    var peak = Float32(0)
    for value in block:
        peak = max(peak, abs(value))
    var exponent = max(Int(bitcast[DType.uint32](peak) >> 23) - 8, 0)
    var gain = bitcast[DType.float32](UInt32(254 - exponent) << 23)
    for i in range(len(block)):
        codes[i] = to_code(block[i] * gain)
    return UInt8(exponent)
