"""Weights stored as FP4, two to a byte."""

from .dtype_helpers import fp4_decode, fp4_load

comptime FP4 = DType.float4_e2m1fn


def show(mut data: List[UInt8], count: Int):
    var values = data.unsafe_ptr()
    for i in range(count):
        print(fp4_decode(fp4_load(values, i)), end=" ")
    print()
