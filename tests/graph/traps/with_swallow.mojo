from std.memory import bitcast

struct Quiet:
    def __init__(out self):
        pass
    def __enter__(self):
        pass
    def __exit__(self):
        pass
    def __exit__(self, e: Error) -> Bool:
        return True
def check(n: Int) raises:
    if n > 1:
        raise Error("x")
def g(codes: List[UInt16], mut o: List[Float32]) raises:
    var shift = UInt32(15)
    with Quiet():
        check(len(codes))
        shift = 16
    for i in range(len(codes)):
        o.append(bitcast[DType.float32](UInt32(codes[i]) << shift))
def run() raises:
    var o = List[Float32]()
    g([0x3F80, 0x4000], o)
    print(o[0], o[1])
