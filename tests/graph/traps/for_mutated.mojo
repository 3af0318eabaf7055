from std.memory import bitcast

def f(c: UInt16) -> Float32:
    var w = UInt32(c)
    var steps: List[UInt32] = [8, 8]
    for s in steps:
        w <<= s
        steps[1] = 7
    return bitcast[DType.float32](w)

def run():
    print(f(0x3F80), f(0x3F81))
