"""A 16-bit float with Float32's range."""

from std.math import isnan
from std.memory import bitcast


struct Brain(ImplicitlyCopyable, Movable):  # migrate-dtypes: ignore[legacy-dtype]
    var raw: UInt16

    def __init__(out self, raw: UInt16 = 0):
        self.raw = raw

    @staticmethod
    def pack(x: Float32) -> Self:
        if isnan(x):
            return Brain(0x7FC0)
        var word = bitcast[DType.uint32](x)
        var upper = word >> 16
        var lower = word & 0xFFFF
        if lower > 0x8000 or (lower == 0x8000 and upper % 2 == 1):
            upper += 1
        return Brain(upper.cast[DType.uint16]())

    def unpack(self) -> Float32:
        return bitcast[DType.float32](self.raw.cast[DType.uint32]() << 16)

    def __add__(self, other: Self) -> Self:
        """Add in Float32, and round once.

        Args:
            other: The other term.

        Returns:
            The rounded sum.
        """
        var total = self.unpack() + other.unpack()
        return Self.pack(total)
