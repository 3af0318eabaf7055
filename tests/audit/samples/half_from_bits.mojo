def narrowed(word: UInt32) -> UInt16:
    var sign = UInt16((word >> 16) & 0x8000)
    var size = word & 0x7FFFFFFF
    if size > 0x7F800000:
        return sign | 0x7E00
    if size >= 0x477FF000:
        return sign | 0x7C00
    if size < 0x38800000:
        return sign
    return sign | UInt16((size - 0x38000000 + 0xFFF + ((size >> 13) & 1)) >> 13)
