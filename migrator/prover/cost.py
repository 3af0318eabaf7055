"""Estimate how long a conversion takes, by counting what it does on ordinary values.

The unit is one simple integer operation, as in rules/costs.toml, which has the measured cost of
each native cast. `python -m benchmarks.rewrites` holds the estimates against the clock.
"""

from collections import defaultdict
from collections.abc import Set
from functools import cache, lru_cache
from typing import Any

import numpy as np

from migrator.catalog.formats import FORMATS, Format
from migrator.catalog.machines import Machine
from migrator.prover import ir
from migrator.prover.domains import standard
from migrator.prover.domains.interval import Array, Interval, point
from migrator.prover.evaluate import Evaluator, first_alike, held_as

Casts = Set[tuple[str, str]]
"""Each is a direction and a dtype."""

_WEIGHTS = {
    **dict.fromkeys(("not", "within", "exact", "if_exact", "code_of", "widen"), 0),
    **dict.fromkeys(("lookup", "item", "floor", "ceil", "trunc", "round"), 2),
    **dict.fromkeys(("pow2", "exponent", "significand"), 4),
    **dict.fromkeys(("log", "log2"), 20),
    "power": 35,
}
"""The operations that do not cost 1. Those at 0 are the checker's own, or vanish in a branch."""
_LOOP = 3
"""What it costs to load a value, store its result and go on to the next."""
_MARGIN = 1.15
"""A cast's time varies with the code around it, so it has to win by this much."""


class _Counter(Evaluator):
    """An evaluator that adds up the work of the lanes that reach each operation."""

    def __init__(self, program: ir.Program, machine: Machine) -> None:
        super().__init__(program, machine, fuses=False)
        self.total = 0.0
        self.casts: dict[tuple[str, str], float] = defaultdict(float)
        """How often each of the compiler's casts runs. Their work is not in the total."""
        self._from_input = _slots_from_input(program)
        self._reads_input: dict[int, bool] = {}

    def _check(self, statement: ir.Check, activation: Any) -> None:
        """What only the checker computes takes no time."""

    def _varies(self, value: Interval) -> bool:
        return len(value.lo) == len(self._active) and len(np.unique(value.lo[self._active])) > 1

    def _operation(self, expr: ir.Op, args: list[Interval]) -> Interval:
        if id(expr) not in self._reads_input:
            self._reads_input[id(expr)] = _reads(expr, self._from_input)
        numbers = (arg for arg, e in zip(args, expr.args, strict=True) if e.dtype != "table")
        # What owes nothing to the input is a constant, which the compiler folds.
        if self._reads_input[id(expr)] or any(map(self._varies, numbers)):
            share = np.count_nonzero(self._active) / len(self._active)
            if expr.name in ("encode", "decode"):
                dtype = expr.dtype if expr.name == "encode" else expr.args[0].dtype
                self.casts[expr.name, dtype] += float(share)
            else:
                self.total += float(share) * _weight(expr)
        return super()._operation(expr, args)


def _slots_from_input(program: ir.Program) -> set[int]:
    """Return the variables that follow from the input, or that a loop on it assigns to."""
    steps = ir.nodes(program.result)[::-1]
    slots, known = {0}, 0
    while len(slots) > known:
        known = len(slots)
        for step in steps:
            if isinstance(step, ir.Assign):
                if step.slot not in slots and _reads(step.value, slots):
                    slots.add(step.slot)
            elif isinstance(step, ir.Loop) and _reads(_test_of(step), slots):
                slots.update(node.slot for node in ir.nodes(step) if isinstance(node, ir.Assign))
    return slots


def _test_of(loop: ir.Loop) -> ir.Expr:
    return next(step.condition for step in loop.body if isinstance(step, ir.If))


def _reads(term: ir.Expr | ir.Stmt, slots: set[int]) -> bool:
    return any(isinstance(inner, ir.Var) and inner.slot in slots for inner in ir.nodes(term))


def _weight(expr: ir.Op) -> int:
    if expr.name in ("cast", "bitcast"):
        return int((expr.dtype in ir.FLOATS) != (expr.args[0].dtype in ir.FLOATS))
    return _WEIGHTS.get(expr.name, 1)


@cache
def _ordinary_values(form: Format) -> Array:
    sizes = np.linspace(0.3, 3, 32, dtype=np.float32)
    return np.concatenate([sizes, -sizes]) if form.signed else sizes


def cost(
    program: ir.Program, form: Format, machine: Machine, *, vector: bool, going: Casts = frozenset()
) -> float | None:
    """Return the cost of converting one value in a loop, or None if the program cannot be run.

    The casts that a rewrite takes away are `going`. Each is counted at the best that it can be.
    """
    inputs = _ordinary_values(form)
    if not program.encodes:
        inputs = standard.table(form, machine).at(inputs.view(np.uint32).astype(np.int64))
    counter = _counted(program, first_alike(program, machine), tuple(inputs.tolist()))
    if counter is None:
        return None
    total = _LOOP + counter.total
    for (way, dtype), share in counter.casts.items():
        measured = machine.cost(FORMATS[dtype], way, vector=vector)
        if (way, dtype) in going:
            measured = min(measured, machine.cost(FORMATS[dtype], way, vector=True))
        total += share * measured * _MARGIN
    return total


@lru_cache(maxsize=64)
def _counted(program: ir.Program, machine: Machine, inputs: tuple[float, ...]) -> _Counter | None:
    counter = _Counter(program, machine)
    try:
        fates = counter.run(point(np.array(inputs).astype(held_as(program.input)))).fates
    except ir.Undecidable:
        return None
    return None if (fates == ir.Fate.OPEN).any() else counter
