from std.sys import argv
from std.memory import bitcast
from std.math import isnan, isinf, floor, inf, nan


def main():
    var w: List[UInt8] = [0x38, UInt8(0xB7 + len(argv()))]  # 1.0, -1.0
    var acc: Float32 = 0
    for b in w:
        var e = Int((b >> 3) & 15)
        var m = Int(b & 7)
        var v: Float32
        if e == 0:
            v = Float32(m) / 512.0
        else:
            v = (1.0 + Float32(m) / 8.0) * Float32(2.0) ** Float32(e - 7)
        if b >= 128:
            acc -= v
        else:
            acc += v
    print(acc)
