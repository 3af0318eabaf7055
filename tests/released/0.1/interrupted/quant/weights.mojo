"""Weights stored as FP4, two to a byte."""

comptime FP4 = DType.float4_e2m1fn


def show(mut data: List[UInt8], count: Int):
    var values = data.unsafe_ptr().unsafe_bitcast[Scalar[FP4]]()
    for i in range(count):
        print(values[unsafe_offset=i].cast[DType.float32](), end=" ")
    print()
