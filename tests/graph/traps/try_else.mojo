from std.memory import bitcast

def chk(n: Int) raises:
    if n > 0:
        raise Error("x")
def g(l: List[UInt16]) raises:
    var s = UInt32(15)
    try:
        chk(0)
    except:
        s = 16
    else:
        chk(len(l))
        s = 16
    finally:
        print(bitcast[DType.float32](UInt32(l[0]) << s))
def run():
    try:
        g([0x3F80])
    except:
        pass
