def quantise(rows: List[Float32], mut codes: List[Float8_e4m3fn], mut scales: List[Float32]):
    var peak = Float32(1e-9)
    for at in range(0, len(rows), 32):
        for i in range(at, at + 32):
            peak = max(peak, abs(rows[i]))
        var scale = peak / 448
        scales.append(scale)
        for i in range(at, at + 32):
            codes.append((rows[i] / scale).cast[DType.float8_e4m3fn]())
