"""The low-precision formats, and their standard conversions in numpy."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Format:
    dtype: str
    exponent_bits: int
    mantissa_bits: int
    bias: int
    largest: int
    """The code of the largest finite value."""
    nan: int | None = None
    """The code that the standard encoder gives a quiet, positive NaN."""
    infinity: int | None = None
    is_signed: bool = True

    @property
    def bits(self):
        return self.is_signed + self.exponent_bits + self.mantissa_bits

    @property
    def sign_bit(self):
        return self.is_signed << (self.bits - 1)

    @property
    def storage(self):
        return "UInt16" if self.bits == 16 else "UInt8"

    @property
    def has_minus_zero(self):
        return self.is_signed and self.nan != self.sign_bit

    @property
    def least_normal(self):
        return 2.0 ** (self.is_signed - self.bias)

    @property
    def overflow(self):
        """The code that the standard encoder gives a value that is too large."""
        return self.infinity if self.bits == 16 else self.largest

    @property
    def two(self):
        """The code of 2.0, which every format holds exactly."""
        return (self.bias + 1) << self.mantissa_bits

    def size_of(self, magnitude):
        """Return what a code without its sign stands for, as if no code were special."""
        exponent, mantissa = np.divmod(magnitude, 1 << self.mantissa_bits)
        is_normal = (exponent > 0) | (not self.is_signed)
        fraction = is_normal + mantissa / (1 << self.mantissa_bits)
        return fraction * 2.0 ** (np.where(is_normal, exponent, 1) - self.bias)

    def decode(self, codes):
        """Return the standard values of the codes as Float64. All NaNs are alike."""
        codes = np.asarray(codes, np.int64)
        magnitude = codes & ~self.sign_bit
        values = np.where(magnitude > self.largest, np.nan, self.size_of(magnitude))
        values = np.where(magnitude == self.infinity, np.inf, values)
        values = np.where(codes == self.nan, np.nan, values)
        return np.where(codes & self.sign_bit, -values, values)

    def encode(self, values):
        """Return the standard codes: nearest, with ties to even, or upwards for E8M0."""
        sizes = self.size_of(np.arange(self.overflow + 1))
        midpoints = (sizes[:-1] + sizes[1:]) / 2
        codes = np.searchsorted(midpoints, np.abs(values), side="right")
        if self.is_signed:
            is_tie = np.isin(np.abs(values), midpoints)
            codes -= is_tie & (codes % 2 == 1)
        is_negative = np.signbit(values) & (self.has_minus_zero | (codes != 0))
        codes |= np.where(is_negative, self.sign_bit, 0)
        if self.nan is None:
            return codes
        return np.where(np.isnan(values), self.nan, codes)


E4M3 = Format("float8_e4m3fn", 4, 3, bias=7, largest=0x7E, nan=0x7F)
E5M2 = Format("float8_e5m2", 5, 2, bias=15, largest=0x7B, nan=0x7F, infinity=0x7C)
E4M3_FNUZ = Format("float8_e4m3fnuz", 4, 3, bias=8, largest=0x7F, nan=0x80)
E5M2_FNUZ = Format("float8_e5m2fnuz", 5, 2, bias=16, largest=0x7F, nan=0x80)
FP16 = Format("float16", 5, 10, bias=15, largest=0x7BFF, nan=0x7E00, infinity=0x7C00)
BF16 = Format("bfloat16", 8, 7, bias=127, largest=0x7F7F, nan=0x7FC0, infinity=0x7F80)
FP4 = Format("float4_e2m1fn", 2, 1, bias=1, largest=7)
E8M0 = Format("float8_e8m0fnu", 8, 0, bias=127, largest=0xFE, nan=0xFF, is_signed=False)
FORMATS = [E4M3, E5M2, E4M3_FNUZ, E5M2_FNUZ, FP16, BF16, FP4, E8M0]
