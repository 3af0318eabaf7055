from std.memory import bitcast


def narrow(x: Float32) -> UInt8:
    var word = bitcast[DType.uint32](x)
    var size = word & 0x7FFFFFFF
    if size >= 0x7F800000:
        return 0x80
    size = min(size, UInt32(0x47600000))
    var code = (size - 0x37800000 + 0xFFFFF + ((size >> 21) & 1)) >> 21
    if size < 0x38000000:
        code = bitcast[DType.uint32](bitcast[DType.float32](size) + 64.0) - 0x42800000
    return UInt8(code | ((word >> 24) & 0x80)) if code != 0 else UInt8(0)
