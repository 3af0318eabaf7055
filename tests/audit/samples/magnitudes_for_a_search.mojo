def size_of(code: Int) -> Float32:
    return Float32(code if code < 4 else (4 + (code & 3)) << ((code >> 2) - 1)) / 16.0


def below(x: Float32) -> Int:
    var low = 0
    var high = 31
    while low < high:
        var middle = (low + high) // 2
        if x > size_of(middle):
            low = middle + 1
        else:
            high = middle
    return low * 3
