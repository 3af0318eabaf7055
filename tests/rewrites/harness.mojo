"""Records what a probe computes. A record is a byte for its kind, and eight bytes of bits."""


struct Log(Movable):
    var bytes: List[UInt8]

    def __init__(out self):
        self.bytes = List[UInt8]()

    @no_inline
    def record(mut self, kind: Int, bits: UInt64):
        self.bytes.append(UInt8(kind))
        for at in range(8):
            self.bytes.append((bits >> UInt64(at * 8)).cast[DType.uint8]())

    def end_row(mut self):
        self.record(0, 0)

    @no_inline
    def encoded(mut self, number: Float32, code: Int):
        """Say that this row encodes a number that is none of its inputs."""
        self.record(1, number.to_bits[DType.uint64]())
        self.record(2, UInt64(code))

    @no_inline
    def decoded(mut self, code: Int):
        """Say that this row decodes a code that is none of its inputs."""
        self.record(3, UInt64(code))

    @no_inline
    def put(mut self, text: String):
        """Record a hash of the text. An assertion's message starts with a place, which may move."""
        var start = max(text.find("AssertionError"), 0)
        var bytes = text.as_bytes()
        var digest = UInt64(0)
        for at in range(start, len(bytes)):
            digest = digest * 1000003 + bytes[at].cast[DType.uint64]()
        self.record(4, digest)

    @no_inline
    def put(mut self, value: Bool):
        self.record(5, UInt64(1) if value else UInt64(0))

    @no_inline
    def put(mut self, value: Int):
        self.record(6, UInt64(value))

    @no_inline
    def put[dtype: DType](mut self, lanes: SIMD[dtype, _]):
        for lane in range(len(lanes)):
            self.put_lane(lanes[lane])

    def put_lane[dtype: DType](mut self, value: Scalar[dtype]):
        comptime if dtype == DType.bool:
            self.record(7, value.cast[DType.uint64]())
        elif dtype == DType.uint8:
            self.record(8, value.cast[DType.uint64]())
        elif dtype == DType.uint16:
            self.record(9, value.cast[DType.uint64]())
        elif dtype == DType.uint32:
            self.record(10, value.cast[DType.uint64]())
        elif dtype.is_integral():
            self.record(11, value.cast[DType.uint64]())
        elif dtype == DType.float16:
            self.record(12, value.to_bits[DType.uint64]())
        elif dtype == DType.float32:
            self.record(13, value.to_bits[DType.uint64]())
        elif dtype == DType.float64:
            self.record(14, value.to_bits[DType.uint64]())
        else:
            self.record(15, value.to_bits[DType.uint64]())

    def put(mut self, first: SIMD, second: SIMD):
        self.put(first)
        self.put(second)

    def put(mut self, first: Int, second: Int):
        self.put(first)
        self.put(second)

    def put(mut self, first: Int, second: Float32):
        self.put(first)
        self.put(second)

    def put(mut self, first: Float32, second: Int):
        self.put(first)
        self.put(second)

    def put(mut self, first: Int, second: Float64):
        self.put(first)
        self.put(second)

    def put(mut self, first: Float64, second: Int):
        self.put(first)
        self.put(second)
