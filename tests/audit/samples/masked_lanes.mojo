def sizes(byte: UInt8) -> SIMD[DType.float32, 2]:
    var pair = SIMD[DType.uint32, 2](UInt32(byte), UInt32(byte >> 4))
    var doubled = (SIMD[DType.uint32, 2](0xC8643210) >> ((pair & 7) * 4)) & 15
    return doubled.cast[DType.float32]() * 0.5
