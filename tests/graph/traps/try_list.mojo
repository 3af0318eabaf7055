from std.memory import bitcast

def check(n: Int) raises:
    if n > 1:
        raise Error("x")
def g(codes: List[UInt16], mut o: List[Float32]):
    var shifts: List[UInt32] = [16, 16]
    try:
        shifts[0] = 15
        check(len(codes))
    except:
        o.append(bitcast[DType.float32](UInt32(codes[0]) << shifts[0]))
def run() raises:
    var o = List[Float32]()
    g([0x3F80, 0x4000], o)
    print(o[0])
