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
    *(rb"to_bits", rb"from_bits", rb"FPUtils", rb"ldexp", rb"frexp", rb"exp2", rb"log2"),
    *(rb"count_leading_zeros", rb"bit_width"),
    rb"bitcast(?:\[(?:[^\[\]]|\[[^\[\]]*\])*\])?\(\s*[^\s)]",
    *(rb"2(?:\.0*)?\)? *\*\*", rb"pow\( *" + _NUMBER + rb"2"),
)
_TWICE = (rb"\w++ *+[*/] *\(?" + _TWO, _TWO + rb" *\* *\w+", rb"\w++ *+(?:<<|>>) *1")
_DOUBLED = rb"\(?(?:" + b"|".join(_TWICE) + rb"|(?P<x>\w++) *+\+ *(?P=x))\)* *\n"
_DOUBLINGS = (
    *(rb"\*= *" + _TWO, rb"/= *" + _TWO, rb"[\n:;.][ \t]*+(\w++) *+\+= *\1\b"),
    rb"\n[ \t]*+\w++ *+= *+" + _DOUBLED,
    # The new value may pass through a local on the line before.
    rb"var (\w++) = " + _DOUBLED + rb"\s*\w+ = \1\b",
)
DOUBLED_TABLE = rb"6(?:\.0*)?\)?,\s*" + _NUMBER + rb"8(?:\.0*)?\)?,\s*" + _NUMBER + rb"12\b"
_LOOPS = (rb"for ", rb"while ")
_CELLS = (rb"alloc(?:\[[^()]*\])?\(\s*(?:\w+ *= *)?(?:1|[A-Z_]+)[\s,]*\)", rb"allocation\[")
_RUNG = rb"(?:[<>=]=? *" + _NUMBER + rb"-?\d[\d.]*|\d\)? *[<>=]=? *\w+)\)*\s*(?::|else)"
_NO_LITERAL = rb"(?:=|(?! *" + _NUMBER + rb"\d+\)?[^ \w]| *\d+\b))"
_BY_A_VARIABLE = (rb"<<" + _NO_LITERAL, rb">>" + _NO_LITERAL)

Sign = list[list[re.Pattern[bytes]]]
"""It shows if one pattern of each list is found. One search for each is the faster way."""


def _sign(*lists: Sequence[bytes]) -> Sign:
    return [[re.compile(pattern) for pattern in either] for either in lists]


_INGREDIENTS = [
    _sign(_POWERS),
    _sign([rb"bitcast\[[^()]*?[iI]nt(?:32|64)"], (*_FIELDS, rb"\* *(?:65536|0x10000)")),
    _sign(_BY_A_VARIABLE, _FLOAT),
    _sign(_LOOPS, _FLOAT, _DOUBLINGS),
    _sign((rb"to ?=", rb"address_of", *_CELLS), (rb"bitcast", rb"memcpy")),
    _sign([rb"1\.50*\)?,\s*" + _NUMBER + rb"(?:2|1\.[67])"]),
    _sign([DOUBLED_TABLE, rb"1\.250*\)?,\s*" + _NUMBER + rb"1\.75"]),
    _sign([rb"1\.(?:5|25|75)0*\b"], [rb"(?s)(?>" + _RUNG + rb")(?>.{0,400}?" + _RUNG + rb"){4}"]),
]
"""A power or a float's bits, a cast pointer, a shift, a doubling, a pun, a table, a ladder."""
_BIT_FIELDS = _sign(_FIELDS, _FLOAT)


def has_ingredient(code: bytes) -> bool:
    return any(_shows(sign, code) for sign in _INGREDIENTS)


def has_signs(code: bytes) -> bool:
    """For a whole function, bit fields will do."""
    return _shows(_BIT_FIELDS, code) or has_ingredient(code)


def _shows(sign: Sign, code: bytes) -> bool:
    return all(any(pattern.search(code) for pattern in either) for either in sign)
