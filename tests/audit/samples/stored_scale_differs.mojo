def squeeze(row: List[Float32], mut scales: List[Float8_e4m3fn], mut codes: List[Float8_e5m2]):
    var peak = Float32(1e-12)
    for x in row:
        peak = max(peak, abs(x))
    var step = peak / 57344
    scales.append(step.cast[DType.float8_e4m3fn]())
    for x in row:
        codes.append((x / step).cast[DType.float8_e5m2]())
