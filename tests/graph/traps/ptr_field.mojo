from std.memory import bitcast

struct S:
    var w: UInt32
    var n: Int
    def __init__(out self):
        self.w = 0
        self.n = 0
    def g(mut self, c: UInt16):
        self.w = UInt32(c) << 16
        var p = Pointer(to=self.w)
        self.w += 1
        print(p.unsafe_bitcast[Float32]()[])
def run():
    var s = S()
    s.g(0x3F80)
