"""Hand-written decoders, right and faulty, in several styles."""

from dataclasses import replace

from tests.rewrites.formats import BF16, E4M3, E5M2, E8M0, FP4, FP16
from tests.rewrites.spelling import dtype_of, grouped
from tests.rewrites.writer import Writer


def write_decoder(conversion, scope, operand, switches):
    """Return the body that decodes the integer expression `operand`."""
    writer = ScaleDecoder if scope.program.form == E8M0 else SignedDecoder
    return writer(conversion, scope, operand, switches).write()


def scale_results(body, scale, has_scaled_guards):
    """Multiply what a decoder gives by `scale`. Its guards may leave their values unscaled."""
    body.value = f"{grouped(body.value)} * {scale}"
    if has_scaled_guards:
        body.guards = [
            replace(guard, value=f"{grouped(guard.value)} * {scale}") for guard in body.guards
        ]


class Decoder(Writer):
    def real(self, number):
        return self.spell.convert(number, self.conversion.real_type)

    def widened(self, single):
        """Return a Float32 expression as the type that the decoder gives."""
        if self.conversion.real_type == "Float32":
            return single
        return f"{grouped(single)}.cast[{dtype_of(self.conversion.real_type)}]()"

    def native_cast(self):
        code = self.spell.convert(self.operand, self.form.storage)
        value = self.spell.reinterpret(code, f"DType.{self.form.dtype}")
        return f"{value}.cast[{dtype_of(self.conversion.real_type)}]()"

    def pick_style(self, styles):
        if self.spell.lanes:
            return "shift" if self.form == BF16 else "fields"
        if self.conversion.kind == "struct" and self.form != FP4:
            styles = styles | {"native": 1}
        return self.choices.pick("style", styles)

    def multiply_by_steps(self, size, exponent):
        """Double or halve the variable `size` once for each step of the biased exponent."""
        bias = self.constant("BIAS", self.form.bias)
        self.body.steps += [
            "# Apply the exponent",
            f"for _ in range({bias}, {exponent}):",
            f"    {size} *= 2",
            f"for _ in range({exponent}, {bias}):",
            f"    {size} *= 0.5",
        ]

    def power(self, exponent):
        bias = self.constant("BIAS", self.form.bias)
        return self.spell.power_of_two(f"{exponent} - {bias}", self.conversion.real_type)


class SignedDecoder(Decoder):
    """It writes the decoders of every format that has a sign and a mantissa."""

    def write(self):
        styles = {"power": 6, "loop": 2, "fields": 1}
        if self.form != BF16:
            styles["long loop"] = 1 + self.slowness() / 2
        if self.form.bits <= 8:
            styles["table"] = 6 if self.form == FP4 else 0.6
        if self.form == FP4:
            styles["ladder"] = 4
        if self.form in (BF16, E5M2):
            styles["shift"] = 8 if self.form == BF16 else 1
        style = self.pick_style(styles)
        if style in ("shift", "native"):
            return self._at_once(style)
        self._extract_fields()
        self._guard_specials()
        sizes = {
            "power": self._by_power,
            "loop": self._by_loop,
            "long loop": self._by_long_loop,
            "fields": self._by_fields,
            "table": self._by_table,
            "ladder": self._by_ladder,
        }
        size = sizes[style]()
        if self.body.steps:
            self.body.steps.append("# Apply the sign")
        self.body.value = self._signed(size)
        return self.body

    def _at_once(self, style):
        spell = self.spell
        for switch in self.switches.values():
            exponent_mask = (2**self.form.exponent_bits - 1) << self.form.mantissa_bits
            is_small = spell.compare(f"{self.operand} & {exponent_mask:#x}", "==", "0")
            self.body.guard(is_small, self.real("0"), switch)
        if style == "native":
            self.body.value = self.native_cast()
            return self.body
        wide, dtype = ("UInt32", "float32") if self.form == BF16 else ("UInt16", "float16")
        word = f"{spell.convert(self.operand, wide)} << {self.form.bits}"
        if self.choices.chance("has local", 0.5):
            self.body.setup.append("# Shift into the upper half")
            word = self.set_up("word", word)
        value = spell.reinterpret(word, f"DType.{dtype}")
        self.body.value = self.widened(value if self.form == BF16 else f"Float32({value})")
        return self.body

    def _extract_fields(self):
        form, spell, setup = self.form, self.spell, self.body.setup
        code = grouped(self.operand)
        if self.choices.chance("widened first", 0.4):
            code = self.set_up("word", spell.as_integer(self.operand))
        setup.append("# Extract the sign bit")
        sign = f"{code} >> {form.bits - 1}"
        if not self.choices.chance("unmasked sign", 0.15):
            sign = f"({sign}) & 1"
        self.sign = self.set_up("sign", spell.as_integer(sign))
        setup.append("# Extract the exponent and the mantissa")
        exponent = f"({code} >> {form.mantissa_bits}) & {2**form.exponent_bits - 1}"
        self.exponent = self.set_up("exponent", spell.as_integer(exponent))
        mantissa = f"{code} & {2**form.mantissa_bits - 1}"
        self.mantissa = self.set_up("mantissa", spell.as_integer(mantissa))
        self.is_negative = spell.compare(self.sign, "!=", "0")

    def _signed(self, size, may_multiply=True):
        way = self.choices.pick("signing", {"negate": 4, "multiply": 2, "copysign": 1})
        if way == "negate" or not may_multiply:
            return self.spell.choose(self.is_negative, f"-{grouped(size)}", size)
        factor = self.spell.choose(self.is_negative, f"-{self.real('1')}", self.real("1"))
        if way == "multiply":
            return f"({factor}) * {grouped(size)}"
        return f"copysign({size}, {factor})"

    def _guard_specials(self):
        form, spell, body = self.form, self.spell, self.body
        is_top = spell.compare(self.exponent, "==", 2**form.exponent_bits - 1)
        is_bottom = spell.compare(self.exponent, "==", "0")
        is_whole = spell.compare(self.mantissa, "==", "0")
        nan_fault = self.fault("nan", ["number", "zero", "as IEEE"])
        if form.infinity or (form == E4M3 and nan_fault == "as IEEE"):
            infinity = self.widened(spell.infinity())
            if self.fault("infinity", ["largest"]):
                infinity = self.real(repr(float(form.size_of(form.largest))))
            body.guard(spell.both(is_top, is_whole), self._signed(infinity))
            is_nan = is_top
        elif form == E4M3:
            is_nan = spell.both(is_top, spell.compare(self.mantissa, "==", "7"))
        else:
            is_nan = spell.both(self.is_negative, spell.both(is_bottom, is_whole))
        if form.nan is not None and (nan_fault != "number" or form == BF16):
            body.setup.append("# Handle the special values")
            body.guard(is_nan, self.real("0") if nan_fault == "zero" else self._nan())
        for role, switch in self.switches.items():
            if self.choices.chance(f"{role} effect", 0.4):
                is_high = spell.compare(self.exponent, "==", 2**form.exponent_bits - 2)
                body.guard(is_high, self._signed(self.real("2")), switch)
            else:
                body.guard(is_bottom, self._signed(self.real("0")), switch)
        if self.fault("zero", ["minus zero is lost"]):
            body.guard(spell.both(is_bottom, is_whole), self.real("0"))
        factor = self.fault("subnormals", ["0", "0.5"]) or "1"
        step = float(form.size_of(1)) * float(factor)
        body.guard(is_bottom, self._signed(f"{self.real(self.mantissa)} * {step!r}"))

    def _nan(self):
        """Return the NaN that the cast gives, or often one that differs from it in its bits."""
        spell, form = self.spell, self.form
        payload = f"({self.mantissa} << {23 - form.mantissa_bits})"
        nans = {
            "plain": self.widened(spell.nan()),
            "signed": self._signed(self.widened(spell.nan()), may_multiply=False),
            "payload": f"({self.sign} << 31) | 0x7F800000 | {payload}",
            "quiet payload": f"({self.sign} << 31) | 0x7FC00000 | {payload}",
        }
        as_cast = "signed" if form.has_minus_zero else "plain"
        if form in (FP16, BF16):
            as_cast = "quiet payload" if form == FP16 else "payload"
        others = [name for name in nans if name != as_cast]
        if not form.has_minus_zero:
            others.remove("payload")  # Without a mantissa, that would be an infinity.
        name = self.fault("nan-bits", others) or as_cast
        # The tool can keep a plain NaN with a guard, but does not count on the cast's payloads.
        is_struct = self.conversion.kind == "struct"
        if form == FP16 and self.choices.chance("plain NaN", 0.3 if is_struct else 0.8):
            name = "plain"
        if "payload" in name:
            return self.widened(spell.float_of(nans[name]))
        return nans[name]

    def _fraction(self):
        """Return the significand of a normal number, which is at least 1 and less than 2."""
        bits = self.form.mantissa_bits
        ways = {"division": 1, "bit by bit": self.slowness() / 8}
        if bits <= 3:
            ways["counting"] = self.slowness()
        way = self.choices.pick("fraction", ways)
        if way == "division":
            return f"1 + {self.real(self.mantissa)} / {1 << bits}"
        if way == "counting":
            fraction = self.step("fraction", self.real("0"))
            left = self.step("uncounted", f"({self.mantissa} + {1 << bits}) << {4 - bits}")
            self.body.steps += [
                f"while {left} > 0:",
                f"    {fraction} += 0.0625",
                f"    {left} -= 1",
            ]
            return fraction
        fraction, weight = (
            self.step("fraction", self.real("1")),
            self.step("weight", self.real("1")),
        )
        bit = self.scope.new("bit")
        self.body.steps += [
            f"for {bit} in range({bits}):",
            f"    {weight} /= 2",
            f"    if ({self.mantissa} >> ({bits - 1} - {bit})) & 1 == 1:",
            f"        {fraction} += {weight}",
        ]
        return fraction

    def _by_power(self):
        size = f"{grouped(self._fraction())} * {self.power(self.exponent)}"
        return self.step("size", size) if self.choices.chance("has local", 0.7) else size

    def _by_loop(self):
        size = self.step("size", self._fraction())
        self.multiply_by_steps(size, self.exponent)
        return size

    def _by_long_loop(self):
        """Double the size once for each step from the least exponent."""
        steps = self.body.steps
        size = self.step("size", f"{grouped(self._fraction())} * {self.form.least_normal!r}")
        steps.append("# Apply the exponent")
        if self.choices.chance("counts down", 0.5):
            left = self.step("remaining", self.exponent)
            steps += [f"while {left} > 1:", f"    {size} *= 2", f"    {left} -= 1"]
        else:
            steps += [f"for _ in range(1, {self.exponent}):", f"    {size} *= 2"]
        return size

    def _by_fields(self):
        exponent = f"({self.exponent} + {127 - self.form.bias}) << 23"
        mantissa = f"{self.mantissa} << {23 - self.form.mantissa_bits}"
        return self.step("size", self.widened(self.spell.float_of(f"({exponent}) | ({mantissa})")))

    def _magnitude(self):
        return f"{self.exponent} * {1 << self.form.mantissa_bits} + {self.mantissa}"

    def _by_table(self):
        count = self.form.sign_bit
        listed = ", ".join(repr(float(self.form.size_of(code))) for code in range(count))
        if self.choices.chance("constant table", 0.5):
            table = self.global_constant("SIZES", f"SIMD[DType.float32, {count}]({listed})")
        else:
            table = self.scope.new("sizes")
            self.body.steps.append(f"var {table}: List[Float32] = [{listed}]")
        return self.step("size", self.widened(f"{table}[{self._magnitude()}]"))

    def _by_ladder(self):
        level = self.step("level", self._magnitude())
        size = self.step("size", self.real("1"))
        keyword = "if"
        for magnitude in range(3, self.form.largest + 1):
            self.body.steps.append(f"{keyword} {level} == {magnitude}:")
            self.body.steps.append(f"    {size} = {float(self.form.size_of(magnitude))}")
            keyword = "elif"
        return size


class ScaleDecoder(Decoder):
    """It writes the decoders of E8M0, whose codes are powers of two."""

    def write(self):
        spell, body = self.spell, self.body
        style = self.pick_style({"loop": 5, "power": 5, "fields": 1})
        body.setup.append("# Extract the exponent")
        exponent = self.set_up("exponent", spell.as_integer(f"{grouped(self.operand)} & 0xFF"))
        if not self.fault("nan", ["infinity"]):
            nan = spell.nan() if self.fault("nan-bits", ["plain"]) else spell.float_of("0x7FFFFFFF")
            body.guard(spell.compare(exponent, "==", "255"), self.widened(nan))
        for switch in self.switches.values():
            body.guard(spell.compare(exponent, "<", "8"), self.real("0"), switch)
        if self.fault("subnormals", ["zero"]):
            body.guard(spell.compare(exponent, "==", "0"), self.real("0"))
        elif style != "loop":
            body.guard(spell.compare(exponent, "==", "0"), self.widened(spell.float_of("0x400000")))
        if style == "native":
            body.value = self.native_cast()
        elif style == "fields":
            body.value = self.widened(spell.float_of(f"{exponent} << 23"))
        elif style == "power":
            body.value = self.power(exponent)
        else:
            body.value = self.step("size", self.real("1"))
            self.multiply_by_steps(body.value, exponent)
        return body
