from std.memory import bitcast

def g(l: List[UInt16]):
    var a = UInt32(0)
    print(bitcast[DType.float32](a | (a := UInt32(1)) - 1 | UInt32(l[0]) << 16))
def run():
    g([0x3F80])
