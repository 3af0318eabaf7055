from std.memory import bitcast

def f(c: UInt16) -> Float32:
    comptime LOW = UInt32(1)
    var w = UInt32(c) << 16
    var n = UInt32(0)
    for _ in range(Int(c & 3)):
        n += LOW
    if n == 0:
        w |= LOW
    return bitcast[DType.float32](w)

def run():
    print(f(0x3F80), f(0x3F81))
