from std.memory import bitcast

def pick(mut a: List[UInt32]) -> ref [a] List[UInt32]:
    return a
def g(c: UInt16, mut s: List[UInt32], mut o: List[Float32]):
    ref b = pick(s)
    s[0] = 16
    b[0] = 15
    o.append(bitcast[DType.float32](UInt32(c) << s[0]))
def run() raises:
    var o = List[Float32]()
    var s: List[UInt32] = [0]
    g(0x3F80, s, o)
    print(o[0])
