from std.memory import bitcast


def snapped(x: Float32) -> Float32:
    var word = bitcast[DType.uint32](x.clamp(-448, 448))
    return bitcast[DType.float32]((word + 0x7FFFF + ((word >> 20) & 1)) & 0xFFF00000)
