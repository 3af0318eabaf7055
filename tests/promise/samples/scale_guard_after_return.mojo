from std.memory import bitcast
from std.sys import argv
from std.math import nan, inf, isnan


def encode(value: Float32, scale: Float32 = 1.0) raises -> UInt8:
    if value == 0:
        return 0
    if scale <= 0:
        raise Error("bad scale")
    var x = value / scale
    if isnan(x):
        return 0x7F
    var top = UInt8((bitcast[DType.uint32](x) >> 24) & 0x80)
    var a = abs(x)
    if a >= 448:
        return top | 0x7E
    if a < 0.015625:
        return top
    var e = 1
    while a >= 0.03125:
        a /= 2
        e += 1
    var size = bitcast[DType.uint32](a) & 0x7FFFFF
    return top | UInt8((UInt32(e) << 3) + ((size + 0x7FFFF + ((size >> 20) & 1)) >> 20))


def main():
    var z = Float32(len(argv()) - 1)  # An all-zero block has the scale 0.
    try:
        print(encode(z, z))
    except e:
        print(e)
