from std.memory import bitcast


def show(code: UInt8):
    var word = Int(code)
    var sign = Int(word >> 7)
    var exponent = Int((word >> 3) & 15)
    var mantissa = Int(word & 7)
    var outcome: Float32
    if exponent == 15 and mantissa == 7:
        outcome = -bitcast[DType.float32](UInt32(0x7FC00000)) if sign != 0 else bitcast[DType.float32](UInt32(0x7FC00000))
    elif exponent == 0:
        outcome = -(Float32(mantissa) * 0.0009765625) if sign != 0 else (Float32(mantissa) * 0.0009765625)
    else:
        var fraction = Float32(0)
        var left = (mantissa + 8) << 1
        while left > 0:
            fraction += 0.0625
            left -= 1
        var result = fraction * 0.015625
        var turns = exponent
        while turns > 1:
            result *= 2
            turns -= 1
        outcome = -result if sign != 0 else result
