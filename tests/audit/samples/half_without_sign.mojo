from std.memory import bitcast


def widen(half: UInt16) -> Float32:
    var moved = UInt32(half & 0x7FFF) << 13
    if half & 0x7C00 == 0x7C00:
        return bitcast[DType.float32](moved | 0x7F800000)
    return bitcast[DType.float32](moved) * 5.192296858534828e33
