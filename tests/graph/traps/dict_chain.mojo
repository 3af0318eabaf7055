from std.memory import bitcast

def g(d: Dict[Int, UInt16], k: Int, a: Float32, b: Float32) raises:
    var w = UInt32(d[k]) << 16
    print(a < b < bitcast[DType.float32](w))
def run() raises:
    try:
        g(Dict[Int, UInt16](), 5, 2, 1)
    except:
        print("missing")
