from std.memory import bitcast

def bump(mut pos: Int) -> UInt16:
    pos += 1
    return 0x3F80
def g(mut o: List[Float32]):
    var pos = 0
    var w = UInt32(bump(pos)) << 16
    o[pos] = bitcast[DType.float32](w)
    var u = UInt32(bump(pos)) << 16
    o[pos] += bitcast[DType.float32](u)
def run():
    var o: List[Float32] = [0, 0, 0]
    g(o)
    print(o)
