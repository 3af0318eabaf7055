"""Four-bit values that share one power-of-two scale."""

from .dtype_aliases import E8M0, FP4Code
from .dtype_helpers import nibble_pack, nibble_unpack, power_pack, power_unpack


struct Block(Copyable, Movable):
    var values: List[FP4Code]
    var scale: Scalar[E8M0]

    def __init__(out self, numbers: List[Float32]):
        var largest = Float32(0)
        for number in numbers:
            largest = max(largest, abs(number))
        self.scale = power_pack(largest / 6)
        self.values = List[FP4Code]()
        for number in numbers:
            self.values.append(
                nibble_pack(number, scale=power_unpack(self.scale))
            )

    def get(self, index: Int) -> Float32:
        return nibble_unpack(self.values[index], power_unpack(self.scale))
