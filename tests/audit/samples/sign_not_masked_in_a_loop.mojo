def decode_e2m1(c: UInt8) -> Float32:
    var e = Int(c >> 1)
    var m = Float32(c & 1)
    return m * 0.5 if e == 0 else (1 + m * 0.5) * Float32(1 << (e - 1))

def unpack(word: UInt32, mut values: List[Float32]):
    var w = word
    for _ in range(8):
        values.append(decode_e2m1(UInt8(w & 0xF)))
        w >>= 4
