from std.memory import bitcast


def widen(code: UInt8) -> Float32:
    var exponent = UInt32(code >> 3) & 15
    var mantissa = UInt32(code & 7)
    var biased = UInt32(255) if exponent == 15 else exponent + 120
    var size = bitcast[DType.float32](biased << 23 | mantissa << 20)
    if exponent == 0:
        size = Float32(mantissa) / 512
    return -size if code >= 128 else size
