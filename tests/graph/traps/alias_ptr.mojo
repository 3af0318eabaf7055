from std.memory import bitcast

def g(c: UInt16, mut l: List[UInt32]):
    var p = l.unsafe_ptr()
    l[0] = UInt32(c) << 16
    p[unsafe_offset=0] += 1
    print(bitcast[DType.float32](l[0]))
def run():
    var l: List[UInt32] = [0]
    g(0x3F80, l)
