from std.memory import bitcast


def squeeze(row: List[Float32], mut scales: List[UInt8], mut codes: List[Float8_e4m3fn]):
    var peak = Float32(1e-12)
    for x in row:
        peak = max(peak, abs(x))
    var power = bitcast[DType.uint32](peak) >> 23
    scales.append(UInt8(power))
    for x in row:
        codes.append((x / bitcast[DType.float32]((power - 8) << 23)).cast[DType.float8_e4m3fn]())
