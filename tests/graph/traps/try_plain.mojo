from std.memory import bitcast

def chk(n: Int) raises:
    if n > 0:
        raise Error("x")
def g(l: List[UInt16]):
    var s = UInt32(16)
    try:
        s = 15
        chk(len(l))
    except:
        print(bitcast[DType.float32](UInt32(l[0]) << s))
def run():
    g([0x3F80])
