from std.memory import bitcast


def quantise(
    block: SIMD[DType.float32, 32]
) -> Tuple[UInt8, SIMD[DType.float8_e4m3fn, 32]]:
    var ratio = abs(block).reduce_max() / 448.0
    var exponent = min((bitcast[DType.uint32](ratio) + 0x7FFFFF) >> 23, UInt32(253))
    var gain = bitcast[DType.float32]((254 - exponent) << 23)
    return (UInt8(exponent), (block * gain).cast[DType.float8_e4m3fn]())
