"""Rows of bfloat16 codes."""

from std.memory import bitcast


def widen(code: UInt16) -> Float32:
    return bitcast[DType.float32](UInt32(code) << 16)


# migrate-dtypes: ignore[legacy-dtype]
def truncate(x: Float32) -> UInt16:
    return UInt16(bitcast[DType.uint32](x) >> 16)
