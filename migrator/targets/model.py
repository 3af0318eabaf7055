"""The values that the search for targets hands on."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

from tree_sitter import Node

from migrator.catalog.formats import Format
from migrator.catalog.machines import Machine
from migrator.mojo.names.modules import Module
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import ancestors, line, parent
from migrator.prover import ir
from migrator.records import Verdict
from migrator.targets.regions import Direction, Lowered

if TYPE_CHECKING:
    from migrator.prover.analysis import Analysis
    from migrator.prover.domains.interval import Array
    from migrator.prover.recognise import Match


_PARTIAL = ("divided", "to the lower")


class Surroundings(NamedTuple):
    """What the code around a conversion adds to its verdict. No rewrite is proven by this."""

    conditions: tuple[str, ...] = ()
    program: ir.Program | None = None
    """The conversion, on just the inputs that can reach it."""
    power: int = 0
    """The power of two in its results that is accounted for."""
    convention: str | None = None
    doubt: str = ""
    """Why no difference that was found is certain to be a fault."""
    remarks: tuple[str, ...] = ()
    is_part: bool = False
    """Whether it converts only magnitudes, for code that sees to the sign."""
    is_quotient: bool = False
    """Whether its input has been divided by a constant, as a block's maximum is for its scale."""
    is_unscaled: bool = False
    """Whether it is a wrong conversion if it is meant for its format at all."""
    calls_a_target: bool = False
    """Whether its results rest on another target's, and so change when that one is mended."""


def times(power: int) -> str:
    return {1: "twice", -1: "half"}.get(power, f"2^{power} times")


@dataclass(frozen=True, eq=False, kw_only=True)
class Codec(Lowered):
    """A region of code that converts to or from a low-precision format."""

    form: Format
    machine: Machine
    reachable: "Array"
    """The codes that count against the native cast."""
    view: str = ""
    """How its types differ from a plain encoder's or decoder's. The program is the plain one."""
    is_faulty: bool = False
    power: int = 0
    rival: Format | None = None
    """These three are as in its `Match`."""
    surroundings: Surroundings = field(default_factory=Surroundings)

    @property
    def direction(self) -> Direction:
        return "encode" if self.encodes else "decode"

    @property
    def is_plain(self) -> bool:
        return self.view in ("", "to float16")

    @property
    def has_its_cast(self) -> bool:
        """Whether it already leaves the conversion itself to the compiler."""
        return (self.direction, self.form.dtype) in self.program.casts

    @property
    def divisor(self) -> int:
        """What its input is divided by before it is encoded, as a block's maximum is."""
        return int(self.view.rpartition(" ")[2]) if self.view.startswith("divided") else 1

    @property
    def oddity(self) -> str | None:
        """Why no cast or template can stand in for it, if none can."""
        if self.program.noise is not None:
            return "it rounds stochastically"
        if not self.form.alias:
            return f"{self.form.dtype} is only audited"
        if self.surroundings.power:
            return f"it computes {times(self.power)} the standard's values on the way"
        if self.is_faulty:
            return "it is so far from the format that other code may rely on the difference"
        if self.region.nodes and self.fixed:
            return "it is fused with a scale"
        if self.requires:
            return "it is proven only under the conditions shown"
        if self.surroundings.is_part:
            return "it converts only magnitudes"
        if self.gives.struct and self.gives.struct is not self.function.owner:
            return f"it gives a {self.gives.struct.name}"
        if self.takes.dtype == "float64":
            return "it takes a Float64, which a cast could round twice"
        if not self.is_plain:
            return f"it is no plain {self.direction}r ({self.view})"
        return None

    @property
    def can_be_repaired(self) -> bool:
        """Whether it is known what should come out, so that an edit of its code can be proven."""
        around = self.surroundings
        is_meant = around.power or around.doubt or around.is_part or self.requires
        return self.program.noise is None and not is_meant and not self.view.startswith(_PARTIAL)

    @cached_property
    def analysis(self) -> "Analysis":
        from migrator.prover.analysis import Analysis

        return Analysis(self.program, self.form, self.machine, self.reachable)

    @cached_property
    def past_its_scale(self) -> "Codec":
        """The same code as a function of its input over its scale. A repair is proven on that."""
        from migrator.prover.variants import past_the_scale

        program = past_the_scale(self.program)
        return self if program is self.program else replace(self, program=program)

    @cached_property
    def in_place(self) -> "Analysis":
        """The analysis of what it does in its surroundings, which is what reports speak of."""
        around = self.surroundings
        if around.program is None and not around.power:
            return self.analysis
        return replace(self.analysis, program=around.program or self.program, power=around.power)

    @cached_property
    def verdict(self) -> Verdict:
        """Against the native cast, in its surroundings."""
        verdict, place = self.in_place.against_native, self.program.place
        if self.surroundings.doubt and verdict.causes:
            doubt = self.surroundings.doubt
            return Verdict("unknown", construct=doubt, path=place.path, line=place.line)
        return self._undivided(verdict)

    def _undivided(self, verdict: Verdict) -> Verdict:
        """Give each witness as the code takes it, where the program takes a quotient."""
        if self.divisor == 1:
            return verdict
        from migrator.prover.witnesses import multiplied

        causes = tuple(multiplied(cause, self.divisor) for cause in verdict.causes)
        # It counts quotients, and several inputs can have the same one.
        return replace(verdict, causes=causes, exact=verdict.exact and not causes)

    @cached_property
    def nearest_rule(self) -> tuple[str, Verdict] | None:
        """A published rule that accounts for its differences from the cast, or for some."""
        if name := self.surroundings.convention:
            finite = tuple(c for c in self.verdict.causes if c.cause not in ("nan", "zero"))
            return name, self.verdict if finite else Verdict("equivalent")
        if self.verdict.verdict == "unknown" or self.is_faulty:
            return None
        of_block = self.divisor > 1 or self.surroundings.is_quotient
        found = self.in_place.nearest_rule(of_block=of_block)
        return found and (found[0], self._undivided(found[1]))

    @property
    def judged(self) -> Verdict:
        """The verdict that tells whether it is wrong."""
        return self.nearest_rule[1] if self.nearest_rule else self.verdict

    @property
    def convention(self) -> str | None:
        rule = self.nearest_rule
        return rule[0] if rule and rule[1].equivalent else None

    @property
    def conditions(self) -> tuple[str, ...]:
        """All that its verdict rests on."""
        return (*self.requires, *self.surroundings.conditions)

    @property
    def remarks(self) -> tuple[str, ...]:
        found = list(self.surroundings.remarks)
        if self.rival:
            meant = f"{self.rival.dtype} with a bias that is off by one is meant"
            found.append(f"its special codes do not settle whether {meant}")
        if both := self.analysis.two_faced:
            found.append(f"it rounds both ways: {', and '.join(map(' gives '.join, both))}")
        if self.analysis.is_ieee_e4m3:
            found.append("IEEE-style E4M3, with infinities and nothing above 240, fits as well")
        if self._overflows_as_ocp_allows:
            found.append("OCP allows its overflow; the cast saturates, and so does a mend of that")
        if self._is_unsigned_e4m3:
            found.append("UE4M3, the scale of NVFP4 that has no sign, fits as well")
        if self.surroundings.is_quotient and self.divisor == 1:
            found.append(f"its input is `{self.inputs[0].name}`")
        if self.view.startswith("divided"):
            found.append(f"it is held against the standard for `{self.inputs[0].name}` {self.view}")
        if self.view.startswith("from the bits"):
            found.append("its argument is shown as the Float32 with those bits")
        if self.view.startswith("to the lower"):
            found.append("only the lower of its two results is judged")
        return tuple(found)

    @property
    def _overflows_as_ocp_allows(self) -> bool:
        """Whether that is listed as a fault, because no published rule accounts for the rest."""
        is_listed = any(cause.cause == "overflow" for cause in self.verdict.causes)
        return is_listed and not self.nearest_rule and self.analysis.overflows_to_infinity

    @property
    def _is_unsigned_e4m3(self) -> bool:
        from migrator.prover.recognise import keeps_sign

        causes = {cause.cause for cause in self.verdict.causes}
        is_only_sign = self.form.dtype == "float8_e4m3fn" and causes - {"zero"} == {"sign"}
        return is_only_sign and not keeps_sign(self.program, self.form, self.machine)

    def rewritten(self, new: Lowered) -> "Codec | None":
        """Other code, as a conversion of the same format. None if its types are of another kind."""
        from migrator.prover.recognise import in_view

        is_alike = (new.takes.dtype, new.gives.dtype) == (self.takes.dtype, self.gives.dtype)
        if self.view and is_alike and (seen := in_view(new.program, self.view, self.form)):
            new = replace(new, program=seen)
        elif new.direction != self.direction:
            return None
        return replace(self, **vars(new))


def codec_of(
    code: Lowered, found: "Match", machine: Machine, codes: "Array | None" = None
) -> Codec:
    """Lowered code as the conversion that it was recognised as."""
    from migrator.prover import recognise

    program, inputs, fixed = found.program, list(code.inputs), list(code.fixed)
    for at, (old, new) in enumerate(zip(code.program.extras, program.extras, strict=True), 1):
        if new != old:
            name = inputs[at].name
            inputs[at] = inputs[at]._replace(role="noise" if new.high else "setting")
            setting = [f"{name}=0.0"] if not new.high else _assumed_range(name, new)
            fixed = [each for each in fixed if not each.startswith(f"{name}=")] + setting
    code = replace(code, program=program, inputs=tuple(inputs), fixed=tuple(fixed))
    reachable = recognise.reachable(found.form, codes)
    if found.view == recognise.AS_INTEGERS:
        reachable = reachable[reachable != found.form.sign_bit]  # No integer is -0.
    codec = Codec(
        **vars(code),
        form=found.form,
        machine=machine,
        reachable=reachable,
        view=found.view,
        is_faulty=found.is_faulty,
        power=found.power,
        rival=found.rival,
    )
    return with_its_rounding(codec)


def with_its_rounding(codec: Codec) -> Codec:
    """A scale that rounds up is held to that, unless a rounding is set: it never clips."""
    if not codec.machine.scale_rounding and codec.analysis.rounds_up:
        return replace(codec, machine=replace(codec.machine, scale_rounding="up"))
    return codec


def usual_noise(dtype: str) -> list[ir.Extra]:
    """The ranges that noise of a type comes in, where the code does not show its range."""
    if dtype in ir.FLOATS:
        step = 2.0 ** -(24 if dtype == "float32" else 53)
        ends = [(0.0, 1 - step), (-0.5, 0.5 - step)]
    else:
        bits, is_signed = ir.width(dtype), dtype.startswith("int")
        ends = [(0, 2 ** (bits - is_signed) - 1)]
    return [ir.Extra(ir.constant(dtype, low), ir.constant(dtype, high)) for low, high in ends]


def _assumed_range(name: str, noise: ir.Extra) -> list[str]:
    usual = usual_noise(noise.low.dtype) if noise.low.dtype in ir.FLOATS else []
    spans = zip(usual, ("[0, 1)", "[-0.5, 0.5)"), strict=False)
    return [f"{name} in {span}" for each, span in spans if each == noise]


@dataclass(frozen=True, eq=False)
class Candidate:
    """A struct or a function that holds codecs, and that a migration may change."""

    name: str
    symbol: Symbol
    form: Format
    codecs: tuple[Codec, ...]
    marked: bool = False
    """An earlier run migrated it, and its codecs are now helper functions."""
    stays: bool = False
    """It is a struct that cannot go, so its methods are treated as functions."""

    @property
    def is_struct(self) -> bool:
        return self.symbol.kind == "struct" and not self.stays

    @property
    def at(self) -> Node:
        """Where it is reported: at its name, or where the first of its slices begins."""
        if not self.codecs or not self.codecs[0].region.nodes:
            return self.symbol.identifier
        first = self.codecs[0].region.nodes[0]
        statement = next(
            node for node in (first, *ancestors(first)) if parent(node).type == "block"
        )
        return statement if line(statement) == line(first) else first

    @property
    def kind(self) -> Literal["struct", "function", "inline"]:
        if self.symbol.kind == "struct" or self.marked:
            return "struct"
        return "inline" if self.codecs[0].region.nodes else "function"

    def main(self, *, encodes: bool) -> Codec | None:
        """Of the plain encoders or decoders, the one that is nearest the standard."""
        alike = (each for each in self.codecs if each.encodes == encodes and not each.oddity)
        return min(alike, key=_distance, default=None)

    @property
    def mains(self) -> list[Codec]:
        """Those that may be rewritten."""
        if self.kind == "inline":
            return [each for each in self.codecs if not each.oddity]
        return [each for each in (self.main(encodes=True), self.main(encodes=False)) if each]

    @property
    def changeable(self) -> list[Codec]:
        """Its mains, and outside a struct also the odd conversions that an edit may repair."""
        odd = [codec for codec in self.codecs if codec.oddity and codec.can_be_repaired]
        if self.kind == "struct":
            return [*self.mains, *(codec for codec in odd if codec.is_faulty)]
        if self.kind == "function" and self.mains:
            return self.mains
        return [*self.mains, *(odd if self.kind == "inline" else odd[:1])]


def _distance(codec: Codec) -> tuple[object, ...]:
    verdict = codec.analysis.against_native
    unsure, wide = verdict.verdict == "unknown", codec.gives.dtype == "float64"
    # Of two that are alike, the larger wraps the other, and follows whatever that becomes.
    size = len(ir.nodes(codec.program.result))
    return unsure, verdict.differing, wide, bool(codec.fixed), size


class Doubt(NamedTuple):
    """Code that may implement a format, and cannot be told to."""

    module: Module
    at: Node | int
    message: str
