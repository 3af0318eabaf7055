from std.memory import bitcast

def g(c: UInt16, mut s: List[UInt32], mut o: List[Float32]):
    s[0] = 0
    ref a = s[0]
    s[1] = 0
    ref b = s[1]
    a = 16
    o.append(bitcast[DType.float32](UInt32(c) << b))
def run() raises:
    var o = List[Float32]()
    var s: List[UInt32] = [0, 0]
    g(0x3F80, s, o)
    print(o[0])
