"""Hand-written encoders, right and faulty, in several styles."""

from tests.rewrites.formats import BF16, E4M3, E8M0, FP4, FP16
from tests.rewrites.spelling import dtype_of, grouped
from tests.rewrites.writer import Writer


def write_encoder(conversion, scope, operand, switches):
    """Return the body that encodes the Float32 expression `operand`."""
    writer = ScaleEncoder if scope.program.form == E8M0 else SignedEncoder
    return writer(conversion, scope, operand, switches).write()


class Encoder(Writer):
    def code(self, integer):
        return self.spell.convert(integer, self.conversion.code_type)

    def word(self):
        return self.set_up("word", self.spell.as_integer(self.spell.bits_of(self.operand)))

    def native_cast(self):
        value = f"{grouped(self.operand)}.cast[DType.{self.form.dtype}]()"
        return self.code(f"{value}.to_bits[{dtype_of(self.form.storage)}]()")

    def pick_style(self, styles):
        if self.spell.lanes:
            return "branch-free"
        if self.conversion.kind == "struct" and self.form != FP4:
            styles = styles | {"native": 1}
        return self.choices.pick("style", styles)


class SignedEncoder(Encoder):
    """It writes the encoders of every format that has a sign and a mantissa."""

    def write(self):
        styles = {"loop": 3, "power": 5, "fields": 2, "branch-free": 1}
        if self.form != BF16:
            styles["long loop"] = 1 + self.slowness()
        if self.form == FP4:
            styles |= {"ladder": 5, "table": 5}
        if self.form == BF16:
            styles |= {"branch-free": 4, "loop": 1}  # So long a loop takes seconds to prove.
        style = self.pick_style(styles)
        self.rounding = self.fault("rounding", ["truncate", "ties away", "ties down"]) or "even"
        self.top = self.fault("overflow", self._wrong_tops()) or self.form.overflow
        self.bits = self.word()
        self.is_read_once = style != "native" and self.choices.chance("only from bits", 0.4)
        self.sign = self._sign()
        size = f"abs({self.operand})"
        if self.is_read_once:
            size = self.spell.float_of(f"{self.bits} & 0x7FFFFFFF")
        self.size = self.set_up("size", size)
        self._guard_specials()
        if style == "native":
            self.body.value = self.native_cast()
            return self.body
        magnitudes = {
            "loop": self._by_loop,
            "long loop": self._by_long_loop,
            "power": self._by_power,
            "fields": self._by_fields,
            "branch-free": self._without_branches,
            "ladder": self._by_ladder,
            "table": self._by_table,
        }
        magnitude = self.step("magnitude", f"min({magnitudes[style]()}, {self.top:#x})")
        self.body.steps.append("# Combine the sign and the magnitude")
        self.body.value = self.code(f"{self.sign} | {magnitude}")
        if not self.form.has_minus_zero:
            is_zero = self.spell.compare(magnitude, "==", "0")
            self.body.value = self.spell.choose(is_zero, self.code("0"), self.body.value)
        return self.body

    def _wrong_tops(self):
        form = self.form
        if form == FP4:
            return []
        if form == E4M3:
            return [0x77, form.nan]
        if form.infinity is None:
            return [form.largest - 1]
        return [form.largest if form.bits == 16 else form.infinity]

    def _sign(self):
        spell, sign_bit = self.spell, f"{self.form.sign_bit:#x}"
        self.body.setup.append("# Extract the sign bit")
        if self.fault("sign", ["dropped"]):
            return self.set_up("sign", f"{spell.integer}(0)")
        if self.fault("zero", ["minus zero is lost"]):
            sign = spell.choose(
                self._is_negative(), f"{spell.integer}({sign_bit})", f"{spell.integer}(0)"
            )
            return self.set_up("sign", sign)
        return self.set_up("sign", f"({self.bits} >> {32 - self.form.bits}) & {sign_bit}")

    def _is_negative(self):
        if self.is_read_once and not self.spell.lanes:
            return f"{self.bits} > 0x80000000"
        return self.spell.compare(self.operand, "<", "0")

    def _guard_specials(self):
        form, spell, body = self.form, self.spell, self.body
        is_nan, is_infinite = spell.is_nan(self.operand), spell.is_infinite(self.operand)
        if self.is_read_once:
            is_nan = spell.compare(f"{self.bits} & 0x7FFFFFFF", ">", "0x7F800000")
            is_infinite = spell.compare(f"{self.bits} & 0x7FFFFFFF", "==", "0x7F800000")
        body.setup.append("# Handle NaN and infinity")
        body.guard(is_nan, self.code(self._nan_code()))
        is_subnormal = spell.compare(self.size, "<", repr(form.least_normal))
        zero = self.code(self.sign if form.has_minus_zero else "0")
        self.rounding_switch = None
        for role, switch in self.switches.items():
            effect = self.choices.pick(f"{role} effect", ["flush", "clamp", "no sign", "rounding"])
            if effect == "clamp":
                is_large = spell.compare(self.size, ">", self._size_of(form.largest - 1))
                body.guard(is_large, self.code(f"{self.sign} | {form.largest - 1:#x}"), switch)
            elif effect == "no sign":
                body.guard(self._is_negative(), self.code("0"), switch)
            elif effect == "rounding" and role == "mode":
                self.rounding_switch = switch
            else:
                body.guard(is_subnormal, zero, switch)
        wrong_codes = [code for code in (form.infinity, form.nan, form.largest - 1) if code]
        infinity = self.fault("infinity", wrong_codes) or self.top
        if infinity != self.top or form == BF16:
            body.guard(is_infinite, self.code(f"{self.sign} | {infinity:#x}"))
        if form != BF16:
            limit = self.constant("LIMIT", self._size_of(form.largest + 1))
            is_large = spell.compare(self.size, ">=", limit)
            body.guard(is_large, self.code(f"{self.sign} | {self.top:#x}"))
        if self.fault("subnormals", ["flush"]):
            body.guard(is_subnormal, zero)

    def _nan_code(self):
        form = self.form
        if form.nan is None:
            return self.choices.pick("nan code", ["0", "7"])
        if wrong := self.fault("nan", ["0", f"{form.largest:#x}"]):
            return wrong
        others = [f"{self.sign} | {form.nan:#x}"]
        if form.infinity:
            others += [f"{form.infinity + 1:#x}", f"{form.sign_bit - 1:#x}"]
        if form.bits == 16:
            payload = f"({self.bits} >> {23 - form.mantissa_bits}) & {2**form.mantissa_bits - 1:#x}"
            with_payload = f"{self.sign} | {form.nan:#x} | ({payload})"
            others += [f"{form.nan:#x}", with_payload]
        if wrong := self.fault("nan-bits", others):
            return wrong
        return with_payload if form == FP16 else f"{form.nan:#x}"

    def _size_of(self, magnitude):
        return repr(float(self.form.size_of(magnitude)))

    def _round(self, kept, rest, half):
        """Add one to the variable `kept` where the rest that was cut off calls for it."""
        conditions = {
            "even": f"{rest} > {half} or ({rest} == {half} and {kept} % 2 == 1)",
            "ties away": f"{rest} >= {half}",
            "ties down": f"{rest} > {half}",
        }
        if self.rounding == "truncate":
            return
        lines = [f"if {conditions[self.rounding]}:", f"    {kept} += 1"]
        if self.rounding_switch:
            lines = self.rounding_switch.around(lines)
        self.body.steps += ["# Round to nearest", *lines]

    def _from_fraction(self, fraction, exponent):
        """Return the magnitude for a size that is `fraction` times a biased power of two."""
        scaled = self.step("scaled", f"{fraction} * {1 << self.form.mantissa_bits}")
        if self.form.bits <= 8 and self.choices.pick("counting", {False: 1, True: self.slowness()}):
            # Counting is slow, and counting in small parts is slower than any compiler's cast.
            parts = 16 >> self.form.mantissa_bits
            count = self.step("count", "0")
            self.body.steps += [
                f"while Float32({count} + 1) <= {scaled} * {parts}:",
                f"    {count} += 1",
            ]
            kept = self.step("kept", f"{count} >> {4 - self.form.mantissa_bits}")
        else:
            kept = self.step("kept", f"Int({scaled})")
        self._round(kept, f"{scaled} - Float32({kept})", "0.5")
        return f"(({exponent} - 1) << {self.form.mantissa_bits}) + {kept}"

    def _by_loop(self):
        self.body.steps.append("# Find the exponent")
        exponent = self.step("exponent", self.constant("BIAS", self.form.bias))
        rest = self.step("rest", self.size)
        self.body.steps += [
            f"while {rest} >= 2 and {exponent} < {1 << self.form.exponent_bits}:",
            f"    {rest} {self.choices.pick('halving', ['*= 0.5', '/= 2'])}",
            f"    {exponent} += 1",
            f"while {rest} < 1 and {exponent} > 1:",
            f"    {rest} *= 2",
            f"    {exponent} -= 1",
        ]
        return self._from_fraction(rest, exponent)

    def _by_long_loop(self):
        """Halve the size once for each step from the least exponent."""
        self.body.steps.append("# Find the exponent")
        exponent = self.step("exponent", "1")
        rest = self.step("rest", f"{self.size} / {self.form.least_normal!r}")
        self.body.steps += [
            f"while {rest} >= 2 and {exponent} < {1 << self.form.exponent_bits}:",
            f"    {rest} {self.choices.pick('halving', ['*= 0.5', '/= 2'])}",
            f"    {exponent} += 1",
        ]
        return self._from_fraction(rest, exponent)

    def _biased_exponent(self):
        self.body.steps.append("# Extract the exponent")
        bias = self.constant("BIAS", self.form.bias)
        return f"(({self.bits} >> 23) & 255) - 127 + {bias}"

    def _by_power(self):
        exponent = self.step("exponent", f"max({self._biased_exponent()}, 1)")
        power = self.spell.power_of_two(f"{exponent} - {self.form.bias}", "Float32")
        # The bound keeps `Int` defined when the operand is read twice and has changed in between.
        fraction = f"{self.size} / {power}"
        if self.conversion.kind == "inline":
            fraction = f"({fraction} if {self.size} / 2 < {power} else 2)"
        return self._from_fraction(fraction, exponent)

    def _split(self):
        """Return the significand, how many of its bits go, and what the exponent adds to a code."""
        if self.form == BF16:
            return self.step("whole", f"{self.bits} & 0x7FFFFFFF"), "16", ""
        mantissa_bits = self.form.mantissa_bits
        exponent = self.step("exponent", self._biased_exponent())
        dropped = self.step("dropped", f"min(max(1 - {exponent}, 0) + {23 - mantissa_bits}, 25)")
        whole = self.step("whole", f"({self.bits} & 0x7FFFFF) | 0x800000")
        return whole, dropped, f" + (max({exponent} - 1, 0) << {mantissa_bits})"

    def _by_fields(self):
        whole, dropped, above = self._split()
        kept = self.step("kept", f"{whole} >> {dropped}")
        self._round(kept, f"{whole} - ({kept} << {dropped})", f"(1 << ({dropped} - 1))")
        return kept + above

    def _without_branches(self):
        whole, dropped, above = self._split()
        half = f"({self.spell.integer}(1) << ({dropped} - 1))"
        added = {
            "even": f" + {half} - 1 + (({whole} >> {dropped}) & 1)",
            "ties away": f" + {half}",
            "ties down": f" + {half} - 1",
            "truncate": "",
        }
        return f"({grouped(whole + added[self.rounding])} >> {dropped}){above}"

    def _thresholds(self):
        """Yield each magnitude but 0, with the comparison that a size must pass to reach it."""
        for magnitude in range(1, self.form.largest + 1):
            below, above = self.form.size_of(magnitude - 1), self.form.size_of(magnitude)
            edge = float(above if self.rounding == "truncate" else (below + above) / 2)
            is_odd = magnitude % 2 == 1
            is_strict = self.rounding == "ties down" or (self.rounding == "even" and is_odd)
            yield magnitude, ">" if is_strict else ">=", edge

    def _by_ladder(self):
        level = self.step("level", "0")
        keyword = "if"
        for magnitude, operator, edge in reversed(list(self._thresholds())):
            self.body.steps.append(f"{keyword} {self.size} {operator} {edge}:")
            self.body.steps.append(f"    {level} = {magnitude}")
            keyword = "elif"
        return level

    def _by_table(self):
        listed = ", ".join(str(edge) for _, _, edge in self._thresholds())
        edges, index = self.scope.new("edges"), self.scope.new("index")
        self.body.steps.append(f"var {edges}: List[Float32] = [{listed}]")
        level = self.step("level", "0")
        edge = f"{edges}[{index}]"
        passes = f"{self.size} {'>' if self.rounding == 'ties down' else '>='} {edge}"
        if self.rounding == "even":
            passes = f"{self.size} > {edge} or ({self.size} == {edge} and {index} % 2 == 1)"
        self.body.steps += [
            f"for {index} in range({self.form.largest}):",
            f"    if {passes}:",
            f"        {level} += 1",
        ]
        return level


class ScaleEncoder(Encoder):
    """It writes the encoders of E8M0, whose codes are powers of two."""

    def write(self):
        spell, body = self.spell, self.body
        style = self.pick_style({"loop": 3, "branch-free": 2})
        # The cast rounds up and the tool's standard is nearest, so both count as right.
        rounding = self.fault("rounding", ["down"]) or self.choices.pick(
            "rounding", {"up": 3, "nearest": 1}
        )
        size = self.set_up("size", f"abs({self.operand})")
        body.setup.append("# Handle NaN and infinity")
        body.guard(spell.is_nan(self.operand), self.code(self.fault("nan", ["0"]) or "0xFF"))
        for role, switch in self.switches.items():
            if self.choices.chance(f"{role} effect", 0.5):
                body.guard(spell.compare(size, ">", "65536"), self.code("143"), switch)
            else:
                body.guard(spell.compare(size, "<", "1"), self.code("127"), switch)
        if self.fault("sign", ["zero"]):
            body.guard(spell.compare(self.operand, "<=", "0"), self.code("0"))
        infinity = self.fault("infinity", ["0xFE"]) or "0xFF"
        body.guard(spell.is_infinite(self.operand), self.code(infinity))
        if style == "native":
            body.value = self.native_cast()
            return body
        exponent = self._by_loop(size, rounding) if style == "loop" else self._by_bits(rounding)
        body.value = self.code(f"min({exponent}, {self.fault('overflow', [255]) or 254})")
        return body

    def _by_loop(self, size, rounding):
        self.body.steps.append("# Find the exponent")
        exponent = self.step("exponent", self.constant("BIAS", 127))
        rest = self.step("rest", size)
        self.body.steps += [
            f"while {rest} >= 2 and {exponent} < 254:",
            f"    {rest} *= 0.5",
            f"    {exponent} += 1",
            f"while {rest} < 1 and {exponent} > 0:",
            f"    {rest} *= 2",
            f"    {exponent} -= 1",
        ]
        if rounding != "down":
            test = "> 1" if rounding == "up" else ">= 1.5"
            self.body.steps += [f"if {rest} {test}:", f"    {exponent} += 1"]
        return exponent

    def _by_bits(self, rounding):
        added = {"down": "0", "nearest": "0x400000", "up": "0x7FFFFF"}[rounding]
        return f"(({self.word()} & 0x7FFFFFFF) + {added}) >> 23"
