"""The public records: findings, file changes, verdicts and targets."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal

Severity = Literal["error", "warning", "note"]
CAUSES = ("nan", "sign", "infinity", "zero", "overflow", "subnormals", "rounding")
"""Of a difference, in the order in which an input is tested for them."""
NARROW_CAUSES = {"nan-bits": "nan", "flush": "subnormals"}
"""What can be accepted without changing an ordinary value, and the cause that includes each."""
ACCEPTABLE = (*CAUSES, *NARROW_CAUSES)


def with_narrow(causes: Collection[str]) -> frozenset[str]:
    """Return some causes together with the narrow ones that they include."""
    included = [narrow for narrow, wide in NARROW_CAUSES.items() if wide in causes]
    return frozenset([*causes, *included])


def allowed_by(causes: Collection[str]) -> str:
    """Return the end of a message that names the flag for some causes."""
    return f"--accept {','.join(cause for cause in ACCEPTABLE if cause in causes)} allows that"


def shortest(causes: Collection[str]) -> list[str]:
    """Return some causes in order, less the narrow ones that others include."""
    return [c for c in ACCEPTABLE if c in causes and NARROW_CAUSES.get(c) not in causes]


def as_given(causes: Collection[str], given: Collection[str]) -> tuple[str, ...]:
    """Return the causes that a change needs, in order and by the names that the user gave."""
    named = {cause if cause in given else NARROW_CAUSES.get(cause, cause) for cause in causes}
    return tuple(cause for cause in ACCEPTABLE if cause in named)


@dataclass(frozen=True, order=True)
class Finding:
    """Something to tell the user about a place.

    The path is relative to the project's root. Lines and columns count from 1, in characters.
    """

    path: str
    line: int
    column: int
    rule: str
    severity: Severity
    message: str
    end: tuple[int, int] | None = field(default=None, compare=False, kw_only=True)
    """The line and column just past the code that it is about, if that has an extent."""


@dataclass(frozen=True)
class Change:
    """A file's bytes before and after; None where it does not exist.

    The path is relative to the project's root, with forward slashes.
    """

    path: str
    before: bytes | None
    after: bytes | None

    @property
    def action(self) -> Literal["create", "edit", "delete"]:
        if self.before is None:
            return "create"
        return "delete" if self.after is None else "edit"


def position(source: bytes, offset: int) -> tuple[int, int]:
    """The line and column of a byte offset."""
    start = source.rfind(b"\n", 0, offset) + 1
    before = source[start:offset].decode("utf-8-sig" if start == 0 else "utf-8", "replace")
    return source.count(b"\n", 0, offset) + 1, len(before) + 1


@dataclass(frozen=True)
class Cause:
    """One kind of difference, with a witness in hex and in decimal.

    For an encoder, `old` and `new` are codes, and their decimals are what they decode to.
    """

    cause: str
    count: int
    input: str
    old: str
    new: str
    input_decimal: str
    old_decimal: str
    new_decimal: str
    path: str | None = None
    line: int | None = None
    """Of the `return` or assignment that the witness leaves by."""
    error: float = 0.0
    """How far apart the two results are, as a share of the larger. It is 3 if one is no number."""

    @property
    def given(self) -> str:
        """The input for people to read. A NaN other than the usual one is named by its bits."""
        is_odd = self.input_decimal == "nan" and self.input != "0x7fc00000"
        return f"the NaN {self.input}" if is_odd else self.input_decimal


@dataclass(frozen=True)
class Stochastic:
    """Whether every value of the noise gives one of an input's two neighbours.

    A value of the format must give its own code. None means neither proven nor refuted.
    """

    neighbours: bool | None
    finite: bool | None
    """The same, for finite inputs alone."""
    witness: Cause | None = None
    noise: str | None = None
    """Its value in the witness."""


@dataclass(frozen=True)
class Verdict:
    verdict: Literal["equivalent", "different", "unknown"]
    differing: int = 0
    nan_only: int = 0
    causes: tuple[Cause, ...] = ()
    construct: str | None = None
    """With the path and line: what stopped the checker, on some inputs or on all."""
    path: str | None = None
    line: int | None = None
    exact: bool = True
    """False where the verdict rests on witnesses alone, so that its counts are lower bounds."""
    stochastic: Stochastic | None = None
    undecided: str | None = None
    """Of a verdict that is `different`, an input on which the checker was stopped."""

    @property
    def equivalent(self) -> bool:
        return self.verdict == "equivalent"

    @property
    def everyday(self) -> Cause:
        """Of a verdict that has causes, the one that the most people would meet."""
        return next((each for each in self.causes if each.cause == "rounding"), self.causes[0])


@dataclass(frozen=True)
class Conversion:
    name: str
    direction: Literal["encode", "decode"]
    rewrite: Literal["native", "generated", "lifted", "kept"]
    original_vs_native: Verdict
    original_vs_rewrite: Verdict
    main: bool = True
    """Whether it is the target's encoder or decoder that is nearest the standard."""
    assumed: tuple[str, ...] = ()
    """The further arguments at whose values the verdicts hold."""
    helper: str | None = None
    path: str = ""
    line: int = 0
    end_line: int = 0
    source: str = ""
    """The argument or expression that it converts."""
    requires: tuple[str, ...] = ()
    """The conditions on that value under which it runs, and to which the verdicts are confined."""
    convention: str | None = None
    """The published rule that it follows on every input, if it follows one."""
    rule: str | None = None
    """The published rule that it is nearest to, if that is nearer than the cast."""
    original_vs_rule: Verdict | None = None
    remarks: tuple[str, ...] = ()
    repairs: tuple[str, ...] = ()
    """The edits of its own code that mend it."""
    scale_rounding: str = "nearest"
    """The rounding that an E8M0 encoder is held to."""

    @property
    def judged(self) -> Verdict:
        """The verdict that tells whether it is wrong."""
        return self.original_vs_rule or self.original_vs_native


@dataclass(frozen=True)
class Target:
    name: str
    kind: Literal["struct", "function", "inline"]
    path: str
    line: int
    dtype: str
    status: Literal["migrated", "kept", "blocked"]
    reason: str | None
    conversions: tuple[Conversion, ...]
    native: bool = False
    dropped: tuple[str, ...] = ()
    """Members that nothing used, and that were not carried over."""
    accepted: tuple[str, ...] = ()
    """The causes for which `accept` gives it the standard behaviour."""
    obstacle: str | None = None
    """The part of the reason that is not about its results: what keeps a rewrite from it."""


@dataclass(frozen=True)
class BlockQuantiser:
    """Code that scales a block by its maximum. The rule and the loss are None where undecided."""

    name: str
    path: str
    line: int
    dtype: str | None
    rule: str | None
    worst_loss: float | None
    """The largest share of a block's maximum that is lost by clipping."""
    remarks: tuple[str, ...] = ()


@dataclass(frozen=True)
class Declaration:
    name: str
    path: str
    line: int


@dataclass(frozen=True)
class StorageGroup:
    """Declarations that share the same codes, and that --retype changes together or not at all."""

    name: str
    dtype: str
    status: Literal["migrated", "blocked"]
    reason: str | None
    declarations: tuple[Declaration, ...]


@dataclass(frozen=True)
class Command:
    """A further run that would do something."""

    flags: tuple[str, ...]
    """All of its arguments but the path."""
    migrated: int
    slower: bool
    summary: str
