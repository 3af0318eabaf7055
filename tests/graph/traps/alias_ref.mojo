from std.memory import bitcast

def g(c: UInt16, mut l: List[UInt32]):
    l[0] = UInt32(c) << 16
    ref x = l[0]
    x += 1
    print(bitcast[DType.float32](l[0]))
def run():
    var l: List[UInt32] = [0]
    g(0x3F80, l)
