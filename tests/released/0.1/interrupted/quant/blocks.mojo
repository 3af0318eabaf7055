"""Four-bit values that share one power-of-two scale."""


struct Power(ImplicitlyCopyable, Movable):
    var biased: UInt8

    def __init__(out self, biased: UInt8 = 127):
        self.biased = biased

    @staticmethod
    def pack(x: Float32) -> Self:
        if not x > 0:
            return Power(0)
        var biased = 127
        var rest = x
        while rest >= 2 and biased < 254:
            rest *= 0.5
            biased += 1
        while rest < 1 and biased > 0:
            rest *= 2
            biased -= 1
        return Power(UInt8(biased))

    def unpack(self) -> Float32:
        var size = Float32(1)
        for _ in range(127, Int(self.biased)):
            size *= 2
        for _ in range(Int(self.biased), 127):
            size *= 0.5
        return size


struct Nibble(ImplicitlyCopyable, Movable):
    var code: UInt8

    def __init__(out self, code: UInt8 = 0):
        self.code = code & 15

    @staticmethod
    def pack(x: Float32, scale: Float32 = 1.0) -> Self:
        var size = abs(x / scale)
        var edges: List[Float32] = [0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5.0]
        var code = UInt8(8) if x < 0 else UInt8(0)
        for i in range(7):
            if size >= edges[i]:
                code += 1
        return Nibble(code)

    def unpack(self, scale: Float32 = 1.0) -> Float32:
        var sizes: List[Float32] = [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0]
        var size = sizes[Int(self.code & 7)] * scale
        return -size if self.code & 8 != 0 else size


struct Block(Copyable, Movable):
    var values: List[Nibble]
    var scale: Power

    def __init__(out self, numbers: List[Float32]):
        var largest = Float32(0)
        for number in numbers:
            largest = max(largest, abs(number))
        self.scale = Power.pack(largest / 6)
        self.values = List[Nibble]()
        for number in numbers:
            self.values.append(Nibble.pack(number, scale=self.scale.unpack()))

    def get(self, index: Int) -> Float32:
        return self.values[index].unpack(self.scale.unpack())
