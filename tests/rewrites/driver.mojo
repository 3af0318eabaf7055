"""Runs cases on rows of inputs. The arguments are triples: a case's number, a file, a row count."""

from std.memory import bitcast
from std.sys import argv

from harness import Log

# IMPORTS


@no_inline
def call(
    number: Int,
    x: Float32,
    y: Float32,
    code: UInt32,
    other: UInt32,
    scale: Float32,
    turn: Int,
    mut log: Log,
) raises:
    # CALLS
    pass


def word(bytes: List[UInt8], index: Int) -> UInt32:
    var result = UInt32(0)
    for at in range(4):
        result |= bytes[index * 4 + at].cast[DType.uint32]() << UInt32(at * 8)
    return result


def main() raises:
    var arguments = argv()
    for at in range(1, len(arguments), 3):
        var number = atol(arguments[at])
        var rows = open(arguments[at + 1], "r").read_bytes()
        var log = Log()
        for row in range(atol(arguments[at + 2])):
            try:
                call(
                    number,
                    bitcast[DType.float32](word(rows, row * 6)),
                    bitcast[DType.float32](word(rows, row * 6 + 1)),
                    word(rows, row * 6 + 2),
                    word(rows, row * 6 + 3),
                    bitcast[DType.float32](word(rows, row * 6 + 4)),
                    Int(word(rows, row * 6 + 5)),
                    log,
                )
            except error:
                log.put(String(error))
            log.end_row()
        with open(String(number, ".log"), "w") as file:
            file.write_bytes(log.bytes)
