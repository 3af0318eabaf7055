"""Skip the functions whose words show that no conversion can be in them.

Every conversion has a power of two, a float's bits, bit fields, a table or a ladder of comparisons:
in its own text, or in a table or a helper that it names.
"""

import re
from collections.abc import Sequence

_NUMBER = rb"(?:\w*+\(){0,2}"
_FIELDS = (rb"<<", rb">>", rb"&=? *" + _NUMBER + rb"(?:0[xb]|[2-9]|1\d|[A-Z_~])")
_FLOAT = (
    rb"loat",
    rb"DType",
    rb"Scalar",
    rb"SIMD",
    rb"[fF](?:16|32)",
    rb"-> *UInt(?:16|32)",
    rb"0x7[fF]8_?0_?0",
)
_TWO = _NUMBER + rb"(?:2(?:\.0*)?|0\.50*)(?![\w.])\)?"
_POWERS = (
    *(rb"to_bits", rb"from_bits", rb"FPUtils", rb"count_leading_zeros"),
    *(rb"%s(?<!\w%s)\b" % (word, word) for word in b"ldexp frexp exp2 log2 bit_width".split()),
    rb"bitcast(?:\[(?:[^\[\]]|\[[^\[\]]*\])*\])?\(\s*[^\s)]",
    *(rb"2(?<![\w.]2)(?:\.0*)?\)? *\*\*", rb"pow\( *" + _NUMBER + rb"2"),
)
_TWICE = (rb"\w++ *+[*/] *\(?" + _TWO, _TWO + rb" *\* *\w+", rb"\w++ *+(?:<<|>>) *1")
_DOUBLED = rb"\(?(?:" + b"|".join(_TWICE) + rb"|(?P<x>\w++) *+\+ *(?P=x))\)* *\n"
_DOUBLINGS = (
    *(rb"\*= *" + _TWO, rb"/= *" + _TWO),
    rb"\n[ \t]*+\w++ *+= *+" + _DOUBLED,
    # The new value may pass through a local on the line before.
    rb"var (\w++) = " + _DOUBLED + rb"\s*\w+ = \1\b",
)
_SELF_SUM = rb"[\n:;.][ \t]*+(\w++) *+\+= *\1\b"
DOUBLED_TABLE = rb"6(?:\.0*)?\)?,\s*" + _NUMBER + rb"8(?:\.0*)?\)?,\s*" + _NUMBER + rb"12\b"
_LOOPS = (rb"for ", rb"while ")
_CELLS = (rb"alloc(?:\[[^()]*\])?\(\s*(?:\w+ *= *)?(?:1|[A-Z_]+)[\s,]*\)", rb"allocation\[")
_RUNG = rb"(?:[<>=]=? *" + _NUMBER + rb"-?\d[\d.]*|\d\)? *[<>=]=? *\w+)\)*\s*(?::|else)"
_NO_LITERAL = rb"(?:=|(?! *" + _NUMBER + rb"\d+\)?[^ \w]| *\d+\b))"
_BY_A_VARIABLE = (rb"<<" + _NO_LITERAL, rb">>" + _NO_LITERAL)

_TABLES = (
    rb"1\.50*\)?,\s*" + _NUMBER + rb"(?:2|1\.[67])",
    DOUBLED_TABLE,
    rb"1\.250*\)?,\s*" + _NUMBER + rb"1\.75",
)
_POINTER_CAST = rb"bitcast\[[^()]*?[iI]nt(?:32|64)"
_ADDRESSES = (rb"to ?=", rb"address_of", *_CELLS)
_LADDER = rb"(?s)(?>" + _RUNG + rb")(?>.{0,400}?" + _RUNG + rb"){4}"


class _Sign:
    """It shows if one pattern of each list is found. One search for each is the faster way."""

    def __init__(self, *lists: Sequence[bytes], at: Sequence[bytes] = ()) -> None:
        """`at` finds the statements that make it up, where the first list does not."""
        self._lists = [[re.compile(pattern) for pattern in either] for either in lists]
        self.at = at or lists[0]

    def shows(self, code: bytes) -> bool:
        return all(any(pattern.search(code) for pattern in either) for either in self._lists)


_INGREDIENTS = [
    _Sign(_POWERS),
    _Sign([_POINTER_CAST], (*_FIELDS, rb"\* *(?:65536|0x10000)")),
    _Sign(_BY_A_VARIABLE, _FLOAT),
    _Sign(_LOOPS, _FLOAT, _DOUBLINGS, at=(*_DOUBLINGS[:2], rb"= *+" + _DOUBLED)),
    _Sign([rb"\+= *[A-Za-z_]\w* *(?:[\r\n;]|$)"], _LOOPS, _FLOAT, [_SELF_SUM], at=[_SELF_SUM]),
    _Sign((rb"bitcast(?!\[NoneType)", rb"memcpy", rb"unsafe_from_address *= *Int\("), _ADDRESSES),
    _Sign(_TABLES),
    _Sign([rb"1\.(?:5|25|75)0*\b"], [_LADDER], at=[_RUNG]),
]
"""A power or a float's bits, a cast pointer, a shift, doublings, a pun, a table, a ladder."""
_BIT_FIELDS = _Sign(_FIELDS, _FLOAT)


def has_ingredient(code: bytes) -> bool:
    return any(sign.shows(code) for sign in _INGREDIENTS)


def has_signs(code: bytes) -> bool:
    """For a whole function, bit fields will do."""
    return _BIT_FIELDS.shows(code) or has_ingredient(code)


def ingredient_patterns(code: bytes) -> list[re.Pattern[bytes]]:
    """Return what finds the statements of a function that may be an ingredient."""
    return [re.compile(pattern) for sign in _INGREDIENTS if sign.shows(code) for pattern in sign.at]
