def squeeze(row: List[Float32], mut codes: List[Float8_e4m3fn]):
    var peak = Float32(0)
    for x in row:
        peak = max(peak, abs(x))
    for x in row:
        codes.append((x * (peak / 448)).cast[DType.float8_e4m3fn]())
