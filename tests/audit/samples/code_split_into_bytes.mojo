from std.memory import bitcast


def save(values: List[Float32], mut file: List[UInt8]):
    for value in values:
        var word = bitcast[DType.uint32](value)
        var code = (word + 0x7FFF + ((word >> 16) & 1)) >> 16
        file.append(UInt8(code & 0xFF))
        file.append(UInt8(code >> 8))
