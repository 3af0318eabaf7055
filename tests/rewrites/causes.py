"""Which differences `--accept` allows, by the table of causes in docs/verdicts.md.

An input has the first cause that fits. Where the table leaves room for two readings, both count.
"""

import numpy as np

from tests.rewrites.formats import BF16

LEAST_NORMAL_FLOAT32 = 2.0**-126


class EncoderCauses:
    """The causes for one encoder. Its results on the sample say where it saturates or drops signs."""

    def __init__(self, form, accepted, numbers, old_codes):
        self.form = form
        self.accepted = accepted
        zones = [self._saturation(numbers, codes) for codes in (old_codes, form.encode(numbers))]
        self.may_overflow = min(start for start, _ in zones)
        self.must_overflow = min(end for _, end in zones)
        has_lost_sign = (old_codes[(numbers <= -1) & (numbers >= -4)] & form.sign_bit) == 0
        self.may_drop_signs = has_lost_sign.any()
        self.must_drop_signs = has_lost_sign.all()

    def _saturation(self, numbers, codes):
        """Return the input from which an encoder gives its last code, and that code's own value.

        Either can be called the value at which it saturates. With a mode, there may be two last codes.
        """
        is_positive = (numbers > 0) & np.isfinite(numbers)
        numbers, codes = numbers[is_positive], codes[is_positive]
        last_codes = np.unique(codes[numbers == numbers.max()])
        is_last = np.isin(codes, last_codes)
        values = self.form.decode(last_codes)
        after_the_rest = np.nextafter(numbers[~is_last].max(initial=0), np.inf)
        start = numbers[is_last].min()
        return start, max(start, after_the_rest, *values[np.isfinite(values)])

    def allows(self, numbers, old_codes, new_codes):
        """Return a mask of the inputs that may go from the old code to the new."""
        form, accepted = self.form, self.accepted
        size = np.abs(numbers)
        old, new = form.decode(old_codes), form.decode(new_codes)
        are_zeros = (old == 0) & (new == 0) & (old_codes != new_codes)
        is_flushed = (form == BF16) & (new == 0) & ("flush" in accepted)
        allowed = _first_that_fits(
            (np.isinf(numbers), "infinity" in accepted),
            ((numbers == 0) | are_zeros, "zero" in accepted),
            (size >= self.must_overflow, "overflow" in accepted),
            (size >= self.may_overflow, "overflow" in accepted or "rounding" in accepted),
            (size < form.least_normal, ("subnormals" in accepted) | is_flushed),
            # E8M0's least value is a subnormal Float32, so its lowest binade can count as either.
            (size < LEAST_NORMAL_FLOAT32, "subnormals" in accepted or "rounding" in accepted),
            otherwise="rounding" in accepted,
        )
        is_negative = np.signbit(numbers)
        if "sign" in accepted and self.may_drop_signs:
            allowed |= is_negative
        elif self.must_drop_signs and form.is_signed:
            allowed &= ~is_negative
        allowed |= _may_be_flushed(form, accepted, old) & (new == 0)
        return np.where(np.isnan(numbers), _allows_nan(accepted, old, new), allowed)

    def may_change(self, numbers, old_codes):
        """Return a mask of the inputs whose codes a right rewrite may change."""
        standard = self.form.encode(numbers)
        is_wrong = (old_codes != standard) | np.isnan(numbers)
        changes = is_wrong & self.allows(numbers, old_codes, standard)
        return changes | _may_be_flushed(self.form, self.accepted, numbers)


class DecoderCauses:
    """The causes for one decoder, whose values are given as Float64."""

    def __init__(self, form, accepted):
        self.form = form
        self.accepted = accepted

    def allows(self, codes, old, new):
        """Return a mask of the codes that may go from the old value to the new."""
        form, accepted = self.form, self.accepted
        standard = form.decode(codes)
        are_zeros = (old == 0) & (new == 0)
        is_flushed = (form == BF16) & (new == 0) & ("flush" in accepted)
        is_small = np.abs(standard) < form.least_normal
        if not form.is_signed:
            is_small = codes == 0  # The value of this code is a subnormal Float32.
        return _first_that_fits(
            (np.isnan(old) | np.isnan(standard), _allows_nan(accepted, old, new)),
            ((np.signbit(old) != np.signbit(new)) & (old != 0) & (new != 0), "sign" in accepted),
            (np.isinf(old) | np.isinf(standard), "infinity" in accepted),
            ((standard == 0) | are_zeros, "zero" in accepted),
            (is_small, ("subnormals" in accepted) | is_flushed),
            otherwise="rounding" in accepted,
        )

    def may_change(self, codes, old):
        """Return a mask of the codes whose values a right rewrite may change."""
        standard = self.form.decode(codes)
        is_wrong = (old != standard) | (np.signbit(old) != np.signbit(standard))
        changes = is_wrong & self.allows(codes, old, standard)
        if self.form == BF16 and "nan-bits" in self.accepted:
            changes |= np.isnan(standard)  # Even a move may change these codes.
        return changes | _may_be_flushed(self.form, self.accepted, standard)


def _first_that_fits(*causes, otherwise):
    tests, answers = zip(*causes, strict=True)
    return np.select(tests, answers, default=otherwise)


def _allows_nan(accepted, old, new):
    return ("nan" in accepted) | (np.isnan(old) & np.isnan(new) & ("nan-bits" in accepted))


def _may_be_flushed(form, accepted, numbers):
    is_subnormal = (numbers != 0) & (np.abs(numbers) < form.least_normal)
    return is_subnormal & (form == BF16 and "flush" in accepted)
