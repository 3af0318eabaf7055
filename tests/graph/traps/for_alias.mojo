from std.memory import bitcast

def g(mut codes: List[UInt16], mut o: List[Float32]):
    var i = 0
    for c in codes:
        var hi = UInt32(c & 0xFF00) << 16
        codes[i] = 1
        var lo = UInt32(c & 0xFF) << 16
        o.append(bitcast[DType.float32](hi | lo))
        i += 1
def run() raises:
    var o = List[Float32]()
    var s: List[UInt16] = [0x3F80]
    g(s, o)
    print(o[0])
