"""Storage is looked for only in the files that take the bits of a value."""

import pytest

from migrator.mojo.names.modules import Modules
from migrator.targets.prefilter.files import may_hold_storage


@pytest.mark.parametrize(
    ("expression", "is_searched"),
    [
        ("bitcast[DType.bfloat16](codes[0])", True),
        ("BFloat16(from_bits=codes[0])", True),
        ("BFloat16(1).to_bits()", True),
        ("codes.bitcast[BFloat16]()[0]", False),
    ],
)
def test_a_cast_pointer_is_no_reason_to_parse(expression, is_searched):
    source = f"def first(codes: UnsafePointer[UInt16]):\n    print({expression})\n"
    assert bool(may_hold_storage(Modules({"a.mojo": source.encode()}, {}, ""))) == is_searched
