"""An 8-bit float with four exponent bits."""

from std.math import isnan
from std.memory import bitcast

comptime _LARGEST = Float32(448)


struct Mini(ImplicitlyCopyable, Movable, Writable):
    var raw: UInt8

    def __init__(out self, raw: UInt8 = 0):
        self.raw = raw

    @staticmethod
    def pack(x: Float32) -> Self:
        if isnan(x):
            return Mini(0x7F)
        var sign = UInt8(0x80) if x < 0 else UInt8(0)
        var size = min(abs(x), _LARGEST)
        if size < 0.015625:
            return Mini(sign | UInt8(Int(size * 512)))
        var exponent = 1
        size *= 64
        while size >= 2:
            size /= 2
            exponent += 1
        return Mini(sign | UInt8(exponent * 8 + Int((size - 1) * 8)))

    def unpack(self) -> Float32:
        if self.raw & 0x7F == 0x7F:
            return bitcast[DType.float32](UInt32(0x7FC00000))
        var exponent = Int((self.raw >> 3) & 15)
        var steps = Int(self.raw & 7)
        if exponent > 0:
            steps = (steps + 8) << (exponent - 1)
        var size = Float32(steps) / 512
        return -size if self.raw >= 0x80 else size

    def __eq__(self, other: Self) -> Bool:
        return self.raw == other.raw

    def write_to(self, mut writer: Some[Writer]):
        writer.write("Mini(", self.unpack(), ")")
