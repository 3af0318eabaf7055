"""The low-precision formats of rules/formats.toml."""

from dataclasses import dataclass

from migrator.catalog.tables import table


@dataclass(frozen=True)
class Format:
    dtype: str
    summary: str
    exponent: int
    mantissa: int
    bias: int
    special: str
    alias: str = ""
    builtin: str = ""
    signed: bool = True
    zero: bool = True
    carrier: str = ""

    @property
    def bits(self) -> int:
        return self.signed + self.exponent + self.mantissa

    @property
    def storage(self) -> str:
        """The unsigned dtype that holds one code."""
        return "uint16" if self.bits > 8 else "uint8"

    @property
    def magnitudes(self) -> int:
        return 1 << (self.exponent + self.mantissa)

    @property
    def sign_bit(self) -> int:
        return self.magnitudes if self.signed else 0

    @property
    def largest(self) -> int:
        """The code of the largest finite value."""
        reserved = {"ieee": 1 << self.mantissa, "fn": 1}.get(self.special, 0)
        return self.magnitudes - 1 - reserved

    @property
    def one(self) -> int:
        """The code of 1.0."""
        return self.bias << self.mantissa

    @property
    def is_scale(self) -> bool:
        """Whether it holds only powers of two."""
        return self.mantissa == 0

    @property
    def min_normal_bits(self) -> int:
        """The Float32 bit pattern of the smallest normal value."""
        return (128 - self.bias) << 23


FORMATS = {dtype: Format(dtype, **entry) for dtype, entry in table("formats").items()}
NATIVE = {dtype: form for dtype, form in FORMATS.items() if form.alias}
"""The formats that code can be migrated to."""
