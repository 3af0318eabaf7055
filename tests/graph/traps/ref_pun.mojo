from std.memory import bitcast

def g(codes: List[UInt16], mut o: List[Float32]):
    var w = UInt32(codes[0]) << 16
    ref x = Pointer(to=w).unsafe_bitcast[Float32]()[]
    x *= 2
    o.append(x)
def run() raises:
    var o = List[Float32]()
    g([0x3F80], o)
    print(o[0])
