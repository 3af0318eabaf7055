"""Aliases for the native low-precision dtypes."""

# OCP E8M0, a power of two. Build it from bits: its literals are wrong.
comptime E8M0 = DType.float8_e8m0fnu

# OCP E2M1. It has no run-time cast, so its values travel as UInt8 codes.
comptime FP4 = DType.float4_e2m1fn

# One FP4 value, as its code.
comptime FP4Code = UInt8

# Float32's range, with 7 mantissa bits.
comptime BF16 = DType.bfloat16

# OCP E4M3: finite up to 448, with no infinities.
comptime FP8 = DType.float8_e4m3fn
