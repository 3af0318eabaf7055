"""Compute operations on constant integers, where every compiler gives the plain result."""

import operator
from collections.abc import Callable

from migrator.prover.ir import Const, is_integer, width

ON_INTEGERS: dict[str, Callable[..., int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "floordiv": operator.floordiv,
    "mod": operator.mod,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "lshift": operator.lshift,
    "rshift": operator.rshift,
    "min": min,
    "max": max,
    "lt": operator.lt,
    "le": operator.le,
    "eq": operator.eq,
    "not": operator.not_,
    "cast": int,
}


def folded(op: str, dtype: str, args: list[Const]) -> int | None:
    """Return the result, or None if a sign, a wrap or a float has any part in it."""
    if op not in ON_INTEGERS or not all(_is_plain(arg.dtype, arg.bits) for arg in args):
        return None
    if op in ("floordiv", "mod") and args[1].bits == 0:
        return None
    if op.endswith("shift") and args[1].bits >= width(dtype):
        return None
    result = int(ON_INTEGERS[op](*(arg.bits for arg in args)))
    return result if _is_plain(dtype, result) else None


def _is_plain(dtype: str, number: int) -> bool:
    if dtype == "bool":
        return number in (0, 1)
    return is_integer(dtype) and 0 <= number < 2 ** (width(dtype) - dtype.startswith("int"))
