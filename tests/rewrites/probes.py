"""Compose a probe from a seed."""

from dataclasses import dataclass

from tests.rewrites.cases import Case
from tests.rewrites.choices import Choices
from tests.rewrites.comments import add_comments
from tests.rewrites.contexts import write_context, write_direct
from tests.rewrites.conversions import Conversion
from tests.rewrites.formats import BF16, E4M3, E4M3_FNUZ, E5M2, E5M2_FNUZ, E8M0, FP4, FP16, Format
from tests.rewrites.program import Program
from tests.rewrites.storage import write_storage
from tests.rewrites.structs import Struct

FLAG_SETS = {
    "": 22,
    "nan-bits": 2,
    "nan-bits,flush": 4,
    "nan,subnormals": 3,
    "rounding": 2,
    "subnormals,rounding": 2,
    "nan,zero": 1,
    "infinity,overflow": 1,
    "nan,sign,infinity,zero,overflow,subnormals": 1,
    "nan,sign,infinity,zero,overflow,subnormals,rounding": 1,
    "retype": 1,
    "nan,flush,retype": 3,
    "nan,sign,infinity,zero,overflow,subnormals,rounding,retype": 1,
}
"""Each of these values of `--accept` has its weight. Each costs one run of the tool for a batch.

The word `retype` is no cause: it stands for `--retype all`.
"""
INCLUDED = {"nan": "nan-bits", "subnormals": "flush"}


@dataclass(frozen=True)
class Probe:
    seed: int
    decisions: frozenset
    """The names of the decisions that did not take their simplest option."""
    package: str
    kind: str
    form: Format
    accept: str
    files: dict
    cases: tuple
    code_type: str
    constants: tuple
    scaling: str | None
    """This is how the encoder applies its scale, if it has one."""
    is_scaled: bool
    has_run_time_mode: bool
    more_numbers: tuple = ()
    """The bits of further inputs for its encoder."""

    @property
    def accepted(self):
        return accepted_causes(self.accept)

    @property
    def has_direct_cases(self):
        return any(case.startswith("direct") for case in self.cases)

    @property
    def flags(self):
        words = [word for word in self.accept.split(",") if word]
        causes = ",".join(word for word in words if word != "retype")
        flags = ["--accept", causes] if causes else []
        return [*flags, "--retype", "all"] if "retype" in words else flags


def accepted_causes(accept):
    """Return the causes that a value of `--accept` names, with the narrow ones that they include."""
    named = set(accept.split(",")) - {"", "retype"}
    return named | {INCLUDED[cause] for cause in named & INCLUDED.keys()}


def compose(seed, package, version, flag_sets, kept=None):
    """Return the probe of a seed. With `kept`, all other decisions take their simplest option."""
    choices = Choices(seed, kept)
    accept = choices.pick("flags", flag_sets)
    accepted = accepted_causes(accept)
    has_storage = accept.endswith("retype")
    kinds = (
        {"function": 3, "inline": 1} if has_storage else {"function": 3, "inline": 3, "struct": 4}
    )
    kind = choices.pick("kind", kinds)
    form = choices.pick("format", _format_weights(kind, accepted))
    program = Program(choices, form, accepted, version)
    code_type, directions = form.storage, ["decode", "encode"]
    if kind != "struct" and not has_storage:
        code_type = choices.pick("code type", {form.storage: 24, "UInt32": 1, "Int": 1})
        # By default these encoders are kept, and inline ones take the tool the longest.
        is_kept = form in (FP16, E8M0) and "rounding" not in accepted
        encoders = 0.4 if is_kept else 1 if kind == "inline" else 2.5
        only = choices.pick("directions", {"decode": 5, "encode": encoders, None: encoders})
        directions = [only] if only else directions
    conversions = {name: Conversion(program, name, kind, code_type) for name in directions}
    struct = None
    if kind == "struct":
        struct = Struct(program, conversions["encode"], conversions["decode"])
    elif kind == "function":
        for conversion in conversions.values():
            conversion.declare_function()
    cases = _write_cases(program, conversions, struct, code_type, has_storage)
    if struct:
        struct.declare()
    files = add_comments(choices.within("comments"), program.files(package))
    return Probe(
        seed=seed,
        decisions=frozenset(choices.made),
        package=package,
        kind=kind,
        form=form,
        accept=accept,
        files={f"{package}/{path}": text for path, text in files.items()},
        cases=tuple(cases),
        code_type=code_type,
        constants=tuple(program.constants),
        scaling=conversions["encode"].scaling if "encode" in conversions else None,
        is_scaled=any(conversion.scaling for conversion in conversions.values()),
        has_run_time_mode=any(
            conversion.mode_value == "run time" for conversion in conversions.values()
        ),
    )


def _format_weights(kind, accepted):
    """Favour the formats that the tool is likely to rewrite, and leave none out."""
    weights = {E4M3: 5, E5M2: 4, E4M3_FNUZ: 1.5, E5M2_FNUZ: 1, FP16: 3, BF16: 0.7, FP4: 3, E8M0: 3}
    if kind != "struct":
        weights |= {FP4: 1 if accepted else 0.2, E8M0: 1.2, FP16: 2, BF16: 0.3}
    if {"nan-bits", "flush"} <= accepted:
        weights[BF16] = 12
    return weights


def _write_cases(program, conversions, struct, code_type, has_storage):
    choices, cases = program.choices, []
    for name, probability in (("case_a", 0.95), ("case_b", 0.5), ("case_c", 0.2)):
        if choices.chance(f"{name}/present", probability):
            cases.append(Case(program, name, code_type))
            if has_storage:
                write_storage(cases[-1], conversions)
            else:
                write_context(cases[-1], conversions, struct)
    # Causes are told from the direct cases. They also keep a struct's conversions in use.
    needs_direct = program.accepted or program.constants or not cases
    is_inline = any(conversion.kind == "inline" for conversion in conversions.values())
    if needs_direct or choices.chance("direct", 0.55 if is_inline else 0.85):
        for direction, conversion in conversions.items():
            cases.append(Case(program, f"direct_{direction}", code_type))
            write_direct(cases[-1], conversion, struct)
    for case in cases:
        case.finish()
    return [case.name for case in cases]
