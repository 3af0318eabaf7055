"""New text for a conversion, and what that text computes."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

from migrator.catalog.formats import FORMATS
from migrator.catalog.machines import Machine
from migrator.editing import codegen
from migrator.editing.codegen import Ends
from migrator.editing.guarded import NO_GUARDS, guarded_body
from migrator.mojo.names.modules import Modules
from migrator.mojo.syntax.nodes import arguments, text
from migrator.mojo.types.infer import Index
from migrator.passes.conversions.scales import Scaling
from migrator.passes.conversions.speed import Slowdown
from migrator.passes.conversions.splices import Splice
from migrator.prover.analysis import Behaviour
from migrator.prover.domains.steps import Steps
from migrator.prover.fit import Shape, fit_decoder, fit_each_sign, fit_encoder
from migrator.prover.ir import Program, Undecidable
from migrator.records import Verdict
from migrator.targets.lowering import lower_function
from migrator.targets.model import Candidate, Codec
from migrator.targets.regions import Lowered

_UNTRIED = Verdict("unknown")


@dataclass(frozen=True)
class Proposal:
    """New text for a codec, with its verdict."""

    codec: Codec
    shape: Shape | None = None
    """Of a template. None for the compiler's cast."""
    verdict: Verdict = _UNTRIED
    """The original against the new text."""
    scaling: Scaling | None = None
    behaviour: Behaviour | None = None
    guards: Shape | None = None
    """What stands ahead of the cast."""
    splice: Splice | None = None
    """Where it replaces less than a whole body."""
    machine: Machine | None = None
    """On which it has that behaviour, if that is not the codec's own."""
    accepted: tuple[str, ...] = ()
    """The causes for which results change, or may on some machine."""
    slowdown: Slowdown | None = None
    program: Program | None = None
    """The new text as it was read back for its proof."""

    @property
    def kind(self) -> Literal["native", "generated"]:
        return "native" if self.casts else "generated"

    @property
    def casts(self) -> bool:
        return not self.shape and not self.repairs

    @property
    def repairs(self) -> tuple[str, ...]:
        return self.splice.repairs if self.splice else ()

    def body(self, ends: Ends) -> list[str]:
        form, encodes = self.codec.form, self.codec.encodes

        def write(ends: Ends) -> list[str]:
            if self.shape is None:
                return guarded_body(self.guards or NO_GUARDS, form, encodes, ends)
            writer = codegen.encoder_body if encodes else codegen.decoder_body
            return writer(self.shape, form, ends)

        if self.scaling:
            ends = replace(ends, scale=self.scaling.name, quotient=self.scaling.quotient)
        if self.scaling and self.scaling.skipped_by:
            return codegen.partly_scaled(write, encodes, ends, self.scaling.skipped_by)
        return write(ends)


def ends_of(candidate: Candidate, codec: Codec) -> Ends:
    """A struct's conversions move to the native type; a function's keep their signature."""
    form, is_struct = candidate.form, candidate.is_struct
    takes_value = codec.encodes or not codec.function.takes_self
    argument = codec.inputs[0].name if takes_value else "value"
    held = (form.carrier or form.dtype) if is_struct else codec.code.dtype
    builtin = "" if is_struct or not codec.code.builtin else "UInt" if held[0] == "u" else "Int"
    result = "float32" if codec.encodes else codec.gives.dtype
    name = f"DType.{form.dtype}"
    if held in FORMATS and not is_struct and not codec.region.nodes:
        written = codec.function.result if codec.encodes else codec.function.inputs[0].annotation
        name = text(arguments(written)[0][1]) if written and written.type == "subscript" else name
    function = codec.function
    declared = [*function.formals, *function.parameters]
    taken = () if is_struct else tuple(formal.name for formal in declared)
    return Ends(argument, held, result, name, builtin, vector=codec.takes.vector, taken=taken)


def fit(old: Codec, behaviour: Behaviour) -> Shape | None:
    if isinstance(behaviour, Steps):
        return fit_encoder(behaviour, old.form) or fit_each_sign(behaviour, old.form)
    return fit_decoder(behaviour, old.form)


def emitted(candidate: Candidate, proposal: Proposal) -> Codec | None:
    """What a whole new body computes, read back like any other Mojo."""
    old = proposal.codec
    ends = replace(ends_of(candidate, old), argument="x", format_name=f"DType.{old.form.dtype}")

    def spelled(dtype: str) -> str:
        return f"SIMD[DType.{dtype}, {4 if ends.vector else 1}]"

    code = ends.builtin or spelled(ends.code_dtype)
    takes, gives = (spelled("float32"), code) if old.encodes else (code, spelled(ends.float_dtype))
    source = codegen.function(f"def new(x: {takes}) -> {gives}", ["New."], proposal.body(ends))
    lowered = _read(f"from std.math import inf, isinf, isnan, nan\n{source}")
    return old.rewritten(lowered) if lowered else None


@lru_cache(maxsize=64)
def _read(source: str) -> Lowered | None:
    index = Index(Modules({"generated": source.encode()}, {}, ""))
    try:
        return lower_function(index, index.top(index.modules.all["generated"])["new"][0])
    except Undecidable:
        return None
