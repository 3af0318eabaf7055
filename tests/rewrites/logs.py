"""Read what harness.mojo records."""

import numpy as np

RECORD = np.dtype([("kind", "u1"), ("bits", "<u8")])
KINDS = "end encoded code decoded String Bool Int mask UInt8 UInt16 UInt32 integer Float16 Float32 Float64 other".split()
FLOATS = {"Float16": "f2", "Float32": "f4", "Float64": "f8"}


class Log:
    """The records of one case. A row of inputs gives any number of them, and then an `end`."""

    def __init__(self, data):
        self.records = np.frombuffer(data, RECORD)
        self.ends = np.flatnonzero(self.records["kind"] == 0)
        self.starts = np.concatenate([[0], self.ends[:-1] + 1])
        self.row_of = np.repeat(np.arange(len(self.ends)), self.ends - self.starts + 1)

    def row(self, index):
        return self.records[self.starts[index] : self.ends[index] + 1]

    def results(self):
        """Return the last record of each row, which is the result of a direct case."""
        return self.records[self.ends - 1]

    def of_kind(self, name):
        """Return the rows that the records of one kind are in, and their bits."""
        is_wanted = self.records["kind"] == KINDS.index(name)
        return self.row_of[is_wanted], self.records["bits"][is_wanted]

    def differing_rows(self, other):
        """Return a mask of the rows whose records are not exactly those of the other log."""
        differs = self.ends - self.starts != other.ends - other.starts
        own, others = ~differs[self.row_of], ~differs[other.row_of]
        is_changed = self.records[own] != other.records[others]
        differs[self.row_of[own][is_changed]] = True
        return differs


def as_floats(bits, kind="Float32"):
    dtype = np.dtype(FLOATS[kind])
    with np.errstate(invalid="ignore"):  # Widening a signalling NaN is no fault here.
        return np.asarray(bits).astype(f"u{dtype.itemsize}").view(dtype).astype("f8")


def described(record):
    kind = KINDS[record["kind"]]
    if kind == "end":
        return "nothing more"
    value = f" ({as_floats(record['bits'], kind):.9g})" if kind in FLOATS else ""
    return f"{kind} {record['bits']:#x}{value}"
