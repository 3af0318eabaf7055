from std.memory import bitcast

struct S:
    var o: List[Float32]
    var n: Int
    def __init__(out self):
        self.o = [0]
        self.n = 0
    def take(mut self) -> UInt16:
        self.o = List[Float32](length=4000, fill=0)
        return 0x3F80
    def g(mut self):
        var w = UInt32(self.take()) << 16
        self.o[0] = bitcast[DType.float32](w)
def run():
    var s = S()
    s.g()
    print(s.o[0])
