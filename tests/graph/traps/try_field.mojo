from std.memory import bitcast

@fieldwise_init
struct Cfg(Copyable, Movable):
    var shift: UInt32
def check(n: Int) raises:
    if n > 1:
        raise Error("x")
def g(codes: List[UInt16], mut o: List[Float32]):
    var cfg = Cfg(16)
    try:
        cfg.shift = 15
        check(len(codes))
    except:
        o.append(bitcast[DType.float32](UInt32(codes[0]) << cfg.shift))
def run() raises:
    var o = List[Float32]()
    g([0x3F80, 0x4000], o)
    print(o[0])
