"""What a rewrite keeps of a conversion's scale: its tests, its spelling, and what skips it."""

import math
from dataclasses import dataclass

import numpy as np
from tree_sitter import Node

from migrator.mojo.names.scopes import is_reference
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import child, field_text, parent, statements, text, unwrap, walk
from migrator.mojo.types.infer import Index
from migrator.prover.analysis import Behaviour
from migrator.prover.domains import standard
from migrator.prover.domains.interval import Array, unsigned
from migrator.prover.domains.steps import Steps
from migrator.prover.ir import Undecidable
from migrator.prover.verdicts import decimal
from migrator.targets.model import Codec

_SKIPPING = {"zero": (0.0, -0.0), "infinity": (math.inf, -math.inf)}
"""The values that a scale of zero or infinity would turn into NaN."""
_ODD_SCALES = (0, math.inf, -1, math.nan)
_AWKWARD_SCALES = (13 / 448, 3, -0.7, 1e-42, 3e38)
_INPUTS = np.array([1, -1, math.inf, -math.inf, 0, math.nan], np.float32)


@dataclass(frozen=True)
class Scaling:
    name: str
    quotient: str
    """For an encoder, the expression that scales its argument, as the old code wrote it."""
    guards: tuple[Node, ...]
    """The statements that only test the scale. They stay, ahead of the new code."""
    skipped_by: tuple[str, ...]
    """The kinds of value to which the scale is not applied."""
    lost: Node | None
    """A use of the scale that is neither such a test nor the scaling itself."""
    is_reordered: bool
    """Whether some input left the old code before it got to one of those tests."""


def scaling(index: Index, old: Codec, name: str, wanted: Behaviour) -> Scaling:
    function, argument = old.function, old.inputs[0].name
    body = statements(function.body)
    guards = tuple(each for each in body if _is_guard(index, function, each, name))
    uses = [use for each in body if each not in guards for use in _uses(each, name)]
    quotient = f"{argument} / {name}"
    if old.encodes:
        ways = [_way_of(use, argument) for use in uses]
        quotient = next(filter(None, ways), quotient)
        others = [use for use, way in zip(uses, ways, strict=True) if way != quotient]
    else:
        others = [use for use in uses if not _multiplies(use)]
    skipped_by = tuple(kind for kind in _SKIPPING if _skips(old, wanted, kind))
    earlier = [s for s in body[: body.index(guards[-1])] if s not in guards] if guards else []
    exits = ("return_statement", "raise_statement")
    is_reordered = any(node.type in exits for statement in earlier for node in walk(statement))
    return Scaling(name, quotient, guards, skipped_by, next(iter(others), None), is_reordered)


def scale_of(index: Index, old: Codec) -> str | None:
    """The name of its one further argument, if that is a scale."""
    function, dtype = old.function, "float32" if old.encodes else old.gives.dtype
    last = function.inputs[-1].annotation if function.inputs else None
    is_float = len(old.fixed) == 1 and index.annotated(function.module, last).dtype == dtype
    return old.fixed[0].partition("=")[0] if is_float and old.analysis.is_scaled else None


def is_only_multiplied(index: Index, old: Codec, name: str) -> bool:
    """Return whether a decoder multiplies by its scale, with no test of it, infinity too."""
    known = old.analysis.behaviour
    if isinstance(known, Undecidable):
        return False
    kept = scaling(index, old, name, known)
    is_plain = not (kept.guards or kept.lost or "infinity" in kept.skipped_by)
    return is_plain and only_scales(old, kept)


def _uses(code: Node, name: str) -> list[Node]:
    return [n for n in walk(code) if n.type == "identifier" and text(n) == name and is_reference(n)]


def _multiplies(use: Node) -> bool:
    return field_text(parent(use), "operator").removesuffix("=") == "*"


def _way_of(use: Node, argument: str) -> str | None:
    """Return `x / s` or `x * (1 / s)` for a use of the scale `s`. The two round differently."""
    division = parent(use)
    if field_text(division, "operator") not in ("/", "/=") or child(division, "right") != use:
        return None
    dividend = text(unwrap(child(division, "left")))
    if dividend in ("1", "1.0", "Float32(1)", "Float32(1.0)"):
        return f"{argument} * ({dividend} / {text(use)})"
    return f"{argument} / {text(use)}"


def _is_guard(index: Index, function: Symbol, statement: Node, name: str) -> bool:
    uses, nodes = _uses(statement, name), walk(statement)
    found = [
        index.entity_of(function.module, each)
        for each in nodes
        if each.type == "identifier" and is_reference(each)
    ]
    return (
        statement.type in ("if_statement", "assert_statement", "expression_statement")
        and bool(uses)
        and not any(field_text(parent(each), "operator") in ("*", "/") for each in uses)
        and not any(each.type == "return_statement" and _uses(each, name) for each in nodes)
        and not any(each.type.endswith(("assignment", "else_clause")) for each in nodes)
        and not any(
            isinstance(each, Symbol) and (each.kind == "variable" or each.name == "self")
            for each in found
        )
    )


def _at(of: Codec, scale: float, inputs: Array) -> tuple[Array, Array]:
    """A conversion's results at a scale, and which of them are certain."""
    run = of.analysis.at_scale(scale, inputs)
    return run.value.lo, run.certain


def same_values(a: Array, b: Array) -> Array:
    return np.asarray((a == b) | ((a != a) & (b != b)))


def same_bits(a: Array, b: Array) -> Array:
    """Unlike `same_values`, it tells the two zeros apart. Any two NaNs are still the same."""
    return np.asarray((unsigned(a) == unsigned(b)) | ((a != a) & (b != b)))


def _skips(old: Codec, wanted: Behaviour, kind: str) -> bool:
    """Whether the old code ignores the scale for these values, where applying it would show."""
    inputs = np.array(_SKIPPING[kind], np.float32)
    if isinstance(wanted, Steps):
        codes = {wanted.code(int(bits)) for bits in inputs.view(np.uint32)}
        meanings = standard.values(old.form)
        if set(meanings[list(wanted.nan_codes())]) == set(meanings[list(codes)]):
            return False
    else:
        inputs = old.reachable[np.isin(_at(old, 1, old.reachable)[0], inputs)]
    runs = [_at(old, scale, inputs) for scale in (1, 0, math.inf)] if len(inputs) else []
    return bool(runs) and all(
        sure.all() and same_values(got, runs[0][0]).all() for got, sure in runs
    )


def odd_scales(old: Codec, new: Codec) -> list[str]:
    """A witness for each odd scale at which the two differ on a value where they agree at 1."""
    inputs = _INPUTS if old.encodes else old.reachable
    agreed = same_values(_at(old, 1, inputs)[0], _at(new, 1, inputs)[0])

    def shown(value: float, *, is_code: bool) -> str:
        return f"{int(value):#04x}" if is_code else decimal(float(value))

    witnesses = []
    for scale in _ODD_SCALES:
        (was, known), (now, sure) = _at(old, scale, inputs), _at(new, scale, inputs)
        for at in np.flatnonzero(agreed & known & ~(sure & same_values(was, now)))[:1]:
            result = shown(now[at], is_code=old.encodes) if sure[at] else "an unknown result"
            witnesses.append(
                f"at {decimal(float(scale))}, {shown(inputs[at], is_code=not old.encodes)} gives "
                f"{shown(was[at], is_code=old.encodes)} now and {result} afterwards"
            )
    return witnesses


def only_scales(old: Codec, kept: Scaling) -> bool:
    """Return whether the old code, at other scales, still does what it does at 1 and just scales.

    A proof covers the scale 1. This tries the scales at which another order of the operations
    would show, on the values at both sides of each of the code's own steps.
    """
    known = old.analysis.behaviour
    if isinstance(known, Steps):
        edges = np.concatenate([known.starts, known.starts - 1]).astype(np.uint32)
        plain = edges[:: len(edges) // 4096 | 1].view(np.float32)
    else:
        plain = old.reachable if not old.encodes else _INPUTS
    for scale in map(np.float32, (*_AWKWARD_SCALES, *_ODD_SCALES)):
        with np.errstate(all="ignore"):
            if old.encodes:
                inputs = np.concatenate([plain * scale, plain, _INPUTS])
                scaled = inputs * (1 / scale) if "*" in kept.quotient else inputs / scale
                expected, is_known = _at(old, 1, _unless_skipped(kept, inputs, scaled))
            else:
                inputs, (values, is_known) = plain, _at(old, 1, plain)
                expected = _unless_skipped(kept, values, values * scale)
        results, is_sure = _at(old, float(scale), inputs)
        is_same = same_bits(results, expected)
        # A test of the scale stays, so it may go on giving one result for all inputs.
        is_guarded = bool(kept.guards) and len(np.unique(unsigned(results)[is_sure])) < 2
        if (is_known & is_sure & ~is_same).any() and not is_guarded:
            return False
    return True


def _unless_skipped(kept: Scaling, values: Array, scaled: Array) -> Array:
    skipped = [value for kind in kept.skipped_by for value in _SKIPPING[kind]]
    return np.where(np.isin(values, skipped), values, scaled)
