"""How much a difference from the standard matters."""

import math
from enum import IntEnum

from migrator.records import Cause, Verdict


class Gravity(IntEnum):
    """The worst first."""

    ORDINARY = 0
    RANGE = 1
    SPECIALS = 2
    UNDECIDED = 3
    STOCHASTIC = 4
    CONVENTION = 5
    EXACT = 6


def _number(shown: str) -> float | None:
    try:
        return float(shown)
    except ValueError:
        return None  # It raises, or is undefined.


def _meant(encodes: bool, cause: Cause) -> float | None:
    """Return the value that should survive: an encoder's input, or a code's standard value."""
    return _number(cause.input_decimal if encodes else cause.new_decimal)


def gravity_of(encodes: bool, cause: Cause) -> Gravity:
    size = abs(_meant(encodes, cause) or 0)
    if not _is_finite_fault(encodes, cause):
        is_infinite = cause.cause == "infinity" or math.isinf(size)
        return Gravity.RANGE if is_infinite else Gravity.SPECIALS
    is_ordinary = cause.cause in ("rounding", "sign") or (
        cause.cause == "zero" and _number(cause.new_decimal) == 0
    )
    # The narrowest formats have their subnormals among everyday numbers, and any code can go wrong.
    is_ordinary |= cause.cause != "overflow" and 0.1 <= size <= 10
    return Gravity.ORDINARY if is_ordinary else Gravity.RANGE


def _is_finite_fault(encodes: bool, cause: Cause) -> bool:
    """Whether a finite value comes out as another, and not just as the other zero."""
    old, new = _number(cause.old_decimal), _number(cause.new_decimal)
    meant = _meant(encodes, cause)
    is_other = old != new or (old != 0 and cause.old != cause.new)
    return meant is not None and math.isfinite(meant) and is_other


def gravity(encodes: bool, verdict: Verdict) -> Gravity:
    if noisy := verdict.stochastic:
        if noisy.witness is None:
            return Gravity.STOCHASTIC if noisy.neighbours else Gravity.UNDECIDED
        return gravity_of(encodes, noisy.witness)
    if verdict.verdict == "unknown":
        return Gravity.UNDECIDED
    rest = Gravity.EXACT if verdict.equivalent else Gravity.SPECIALS
    worst = min((gravity_of(encodes, cause) for cause in verdict.causes), default=rest)
    is_open = verdict.undecided and not (verdict.undecided == "nan" and verdict.causes)
    return Gravity.UNDECIDED if is_open and worst >= Gravity.SPECIALS else worst


def worst_first(encodes: bool, verdict: Verdict) -> list[Cause]:
    def rank(cause: Cause) -> tuple[Gravity, bool, float]:
        may_be_meant = cause.cause == "sign" or not _is_finite_fault(encodes, cause)
        return gravity_of(encodes, cause), may_be_meant, -cause.error

    return sorted(verdict.causes, key=rank)


def is_wrong_on_finite(encodes: bool, verdict: Verdict) -> bool:
    if verdict.stochastic:
        return verdict.stochastic.finite is False
    return any(_is_finite_fault(encodes, each) for each in verdict.causes)


def changes_kind(cause: Cause) -> bool:
    """Whether one side has a number, an infinity, a NaN or no result, and the other another."""

    def kind(shown: str) -> str:
        number = _number(shown)
        return "number" if number is not None and math.isfinite(number) else shown.lstrip("-")

    return kind(cause.old_decimal) != kind(cause.new_decimal)
