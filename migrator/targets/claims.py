"""Find the functions that are named for a format and do not convert it.

The name is only a reason to look.
"""

import re
from itertools import dropwhile
from typing import NamedTuple

from migrator.catalog.formats import FORMATS, Format
from migrator.catalog.machines import Machine
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.types.infer import Index
from migrator.prover import ir
from migrator.targets.lowering import lower_functions
from migrator.targets.model import Codec
from migrator.targets.regions import Lowered

_FP8 = ("float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz", "float8_e3m4")
_NAMES: dict[str, tuple[str, ...]] = {
    r"bf16|bfloat(?:_?16)?": ("bfloat16",),
    r"f(?:p|loat)?16|half": ("float16",),
    r"u?e4m3_?(?:fn)?uz": ("float8_e4m3fnuz",),
    r"u?e4m3(?:fn)?": ("float8_e4m3fn",),
    r"e5m2_?(?:fn)?uz": ("float8_e5m2fnuz",),
    r"e5m2": ("float8_e5m2",),
    r"e3m4": ("float8_e3m4",),
    r"e2m3(?:fn)?": ("float6_e2m3fn",),
    r"e3m2(?:fn)?": ("float6_e3m2fn",),
    r"u?e8m0(?:fnu)?": ("float8_e8m0fnu",),
    r"e2m1(?:fn)?": ("float4_e2m1fn",),
}
_FAMILIES = {
    r"(?:mx)?f(?:p|loat)?8": (*_FP8, "float8_e8m0fnu"),
    r"bf8": ("float8_e5m2", "float8_e5m2fnuz"),
    r"(?:mx)?f(?:p|loat)?6": ("float6_e2m3fn", "float6_e3m2fn"),
    r"(?:mx|nv)?f(?:p|loat)?4": ("float4_e2m1fn",),
}
_VERBS = r"to|from|as|2|(?:en|de)code|(?:de)?quant\w*|(?:un)?pack|convert|cvt|cast|round|ceil|floor"
_FLOATS = r"f(?:p|loat)?(?:32|64)|float|double|single"
_OTHERS = (
    r"bits|raw|codes?|byte|value|val|u(?:int)?(?:8|16)|scalar|simd|fast|rne?|sat|scale|ref|up|down"
)


class Claim(NamedTuple):
    function: Symbol
    message: str


def is_a_name_of(form: Format, name: str) -> bool:
    """Return whether a name says a format and nothing else, as `F16` and `BF16_DTYPE` do."""
    word = name.lower().strip("_").removesuffix("_dtype")
    return any(form.dtype in dtypes and re.fullmatch(key, word) for key, dtypes in _NAMES.items())


def named_formats(name: str) -> list[Format]:
    """Return the formats that a name may mean, or none if it is not that of a conversion."""
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z][a-z]|[BFE][FP\d])(?<!E\d)", "_", name).lower()
    words = re.sub(r"(?<=n|\d)_(?=(?:fn)?uz)|(?<=bfloat)_", "", words)
    known = re.compile("|".join([*_NAMES, *_FAMILIES, _VERBS, _FLOATS, _OTHERS]))
    # A library's own name may come first. Any other word says that it does something more.
    listed = list(dropwhile(lambda word: not known.fullmatch(word), filter(None, words.split("_"))))
    is_noun = listed[1:] in (["scale"], ["value"]) and words.startswith(listed[0])
    if not all(map(known.fullmatch, listed)) or not (is_noun or _has(listed, _VERBS)):
        return []

    def among(names: dict[str, tuple[str, ...]]) -> list[str]:
        return [dtype for key in names if _has(listed, key) for dtype in names[key]]

    if "half" in listed and not _has(listed, _FLOATS):
        listed.remove("half")
    exact = among(_NAMES)
    has_narrow = any(FORMATS[dtype].bits <= 8 for dtype in exact)
    dtypes = exact if has_narrow else [*among(_FAMILIES), *exact]
    if "scale" in listed and not has_narrow:
        return []  # It is the scale of that format's blocks.
    return [FORMATS[dtype] for dtype in dtypes]


def spellings(form: Format) -> list[str]:
    """Return patterns for the names that people give a format."""
    return [pattern for pattern, dtypes in _NAMES.items() if form.dtype in dtypes]


def _has(words: list[str], pattern: str) -> bool:
    return any(re.fullmatch(pattern, word) for word in words)


def false_claim(
    index: Index, function: Symbol, machine: Machine, codecs: list[Codec]
) -> Claim | None:
    """`codecs` are those that were found in the function, whole or inside."""
    forms = [] if function.takes_self else named_formats(function.name)
    if not forms or any(_is_meant(codec, forms) for codec in codecs):
        return None
    for code in lower_functions(index, [function]):
        for form in (form for form in forms if _has_signature(code, form)):
            return _claim(code, form, forms, machine)
    return None


def _is_meant(codec: Codec, forms: list[Format]) -> bool:
    """Plain "E4M3" is also said of the fnuz format, so that counts unless the code is in doubt."""
    fields = [(form.exponent, form.mantissa) for form in forms if form.special != "fnuz"]
    is_fnuz = (codec.form.exponent, codec.form.mantissa) in fields and not codec.rival
    return codec.form in forms or (
        is_fnuz and not re.search("fn(?!_?uz)", codec.function.name.lower())
    )


def _has_signature(code: Lowered, form: Format) -> bool:
    ends = (code.takes.dtype, code.gives.dtype)
    held = code.gives.dtype if ends[0] in ir.FLOATS else code.takes.dtype
    is_code = held == form.dtype or (ir.is_integer(held) and ir.width(held) >= form.bits)
    is_code &= held != "int32"  # Fixed point is held so, and is also called "fp16".
    has_float = not {*ir.FLOATS, *ir.HALVES}.isdisjoint(set(ends) - {held})
    # Of two further floats one is no scale, and at 1.0 it can make a right function look wrong.
    has_one_value = sum(given.role == "scale" for given in code.inputs) < 2 and not code.is_open
    return is_code and has_float and has_one_value


def _claim(code: Lowered, form: Format, forms: list[Format], machine: Machine) -> Claim | None:
    from migrator.prover import recognise

    views = [recognise.as_format(code.program, other, machine) for other in forms]
    seen = views[forms.index(form)]
    if seen is None or any(view and view.share >= recognise.ENOUGH for view in views):
        return None
    shown = recognise.first_difference(seen.program, form, machine)
    if shown is None:
        return None
    at = f" at {', '.join(code.fixed)}" if code.fixed else ""
    message = f"{code.function.name} is named for {form.dtype}, but computes something else{at}"
    return Claim(code.function, f"{message}: {shown}")
