"""The smallest struct that can migrate, and a plan that lets it."""

import migrator
from tests.support import BFLOAT16

HALF = """from std.memory import bitcast


struct Half(ImplicitlyCopyable, Movable):
    var raw: UInt16

    def __init__(out self, raw: UInt16):
        self.raw = raw

    @staticmethod
    def pack(x: Float32) -> Self:
        var w = bitcast[DType.uint32](x)
        return Half((w >> 16).cast[DType.uint16]())

    def unpack(self) -> Float32:
        return bitcast[DType.float32](self.raw.cast[DType.uint32]() << 16)
"""


def plan_of(root):
    return migrator.plan_migration(root, accept=BFLOAT16)
