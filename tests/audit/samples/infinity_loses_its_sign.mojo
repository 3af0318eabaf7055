from std.memory import bitcast


def widen(code: UInt8) -> Float32:
    if code == 0xFC:
        return bitcast[DType.float32](UInt32(0x7F800000))
    return Float32(bitcast[DType.float16](UInt16(code) << 8))
