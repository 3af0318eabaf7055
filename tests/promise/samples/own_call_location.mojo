from std.memory import bitcast
from std.sys import argv
from std.testing import assert_equal, assert_not_equal


struct Mini(ImplicitlyCopyable, Movable, Equatable, Writable):
    var bits: UInt8

    def __init__(out self, bits: UInt8):
        self.bits = bits

    @staticmethod
    def pack(x: Float32) -> Self:
        return Mini(bitcast[DType.uint8](x.cast[DType.float8_e4m3fn]()))

    def unpack(self) -> Float32:
        return Float32(bitcast[DType.float8_e4m3fn](self.bits))

    def __eq__(self, other: Self) -> Bool:
        return self.bits == other.bits

    def write_to(self, mut writer: Some[Writer]):
        writer.write("Mini(", self.unpack(), ")")

    def where(self) -> Int:
        return call_location()

def call_location() -> Int:
    return 3


def main() raises:
    var m = Mini.pack(Float32(len(argv())))
    assert_equal(m, m)
    print(call_location())
