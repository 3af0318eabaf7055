from std.math import nan


def scale_of(byte: UInt8) -> Float32:
    var code = Int(byte & 127)
    if code == 127:
        return nan[DType.float32]()
    return Float32(code if code < 8 else (8 + (code & 7)) << ((code >> 3) - 1)) / 512
