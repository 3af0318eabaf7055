from std.memory import bitcast


def narrow(x: Float32) -> UInt8:
    var sign = UInt8(bitcast[DType.uint32](x) >> 31) << 7
    var size = min(abs(x), Float32(448.0))
    var exponent = max(Int(bitcast[DType.uint32](size) >> 23) - 127, -6)
    var step = bitcast[DType.float32](UInt32(exponent + 124) << 23)
    return sign | UInt8(((exponent + 6) << 3) + Int(round(size / step)))
