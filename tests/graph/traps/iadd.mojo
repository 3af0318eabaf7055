from std.memory import bitcast

def g(l: List[UInt16]):
    var s = UInt32(16)
    s.__isub__(1)
    print(bitcast[DType.float32](UInt32(l[0]) << s))
def run() raises:
    g([0x3F80])
