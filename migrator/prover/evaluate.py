"""Run a program on many input intervals at once. A concrete input is a one-point interval."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numpy as np

from migrator.catalog.formats import FORMATS, Format
from migrator.catalog.machines import Machine, is_gpu
from migrator.prover import ir
from migrator.prover.domains import casts, floats, integers, interval, standard
from migrator.prover.domains.interval import Array, Interval, point, select, unsigned
from migrator.prover.endless import is_endless
from migrator.prover.ir import FLOATS, Fate, Place, Undecidable

MAX_ITERATIONS = 1200
"""Of one loop: enough to walk a Float64's exponent."""
MAX_WORK = 1_500_000_000
"""Operations times lanes in one proof, which is a few seconds."""
_OVERHEAD = 25_000
"""What an operation costs besides its lanes, so that the limit bounds small runs too."""

_CROWD = 512
"""Of so many lanes, a few that stay in a loop are cheaper to run again by themselves."""

_PATIENCE = 70
"""The turns after which a loop is seen to be endless. By then a shift by its count has failed."""

MAX_GUESSES = 3
"""How many two-way choices one run may leave to its caller."""

_VARYING_TABLE = "a table that depends on the input"
_EXACT = {"code_of": Fate.OFF_GRID, "if_exact": Fate.SKIPPED}
"""Each takes a float to the code that holds it. They differ in the fate of other floats."""
_STEPPING = ("rshift", "floor", "trunc", "ceil", "round", "cast", "and")
_COMPARISONS = {
    "lt": interval.less,
    "le": interval.less_or_equal,
    "eq": interval.equal,
    "not": interval.negation,
}
_ARITHMETIC = frozenset({*integers.OPERATIONS, "truediv"})
_NEVER_IDLE = frozenset(
    {*_COMPARISONS, "isnan", "isinf", "isfinite", "floor", "ceil", "trunc", "round", "pow2"}
    | {"power", "clz", "lookup", "encode", "decode", "widen", "log", "log2", "exponent", *_EXACT}
    | {"exact", "rounded", "rounded_product"}
)


def _may_be_idle(expr: ir.Op) -> bool:
    """Whether the compiler could drop an operation. `neg`, `abs` and `blend` see to themselves."""
    source = expr.args[0].dtype
    if expr.name == "cast":
        return (source in FLOATS) == (expr.dtype in FLOATS)
    if source in FLOATS and expr.name in ("neg", "abs"):
        return False
    return expr.name not in _NEVER_IDLE and expr.name != "blend"


def _merged_casts(operations: list[ir.Op]) -> set[str]:
    """The integer types to which an old compiler may skip a cast, as it widens the result again."""
    casts = {(each.args[0].dtype, each.dtype) for each in operations if each.name == "cast"}
    casts = {each for each in casts if all(map(ir.is_integer, each))}
    return {
        middle
        for middle, last in casts
        if ir.width(last) > ir.width(middle)
        and any(first[0] != middle[0] and ir.width(first) <= ir.width(middle) for first, _ in casts)
    }


def held_as(dtype: str) -> str:
    if dtype == "table":
        return "uint8"  # That of an empty one.
    return FORMATS[dtype].storage if dtype in FORMATS else dtype


_ALIKE: dict[str, Machine] = {}


def first_alike(program: ir.Program, machine: Machine) -> Machine:
    """Return the first machine seen that is like this one in all that an `Evaluator` asks."""
    used = [(way, FORMATS[dtype]) for way, dtype in sorted(program.casts)]
    casts = [(form.dtype, machine.cast(form), machine.hazards(form, way)) for way, form in used]
    is_exposed = bool(_merged_casts(program.operations)) or any(
        op.dtype == "int64" and op.name in ("add", "sub", "mul") for op in program.operations
    )
    wraps = machine.mojo.has("sound-integers") if is_exposed else None
    facts = (wraps, is_gpu(machine.arch), sorted(program.casts), casts)
    return _ALIKE.setdefault(repr(facts), machine)


@cache
def _constant(dtype: str, bits: int) -> Interval:
    held = np.dtype(held_as(dtype))
    return point(np.array([bits], f"u{held.itemsize}").view(held))


class Evaluation(NamedTuple):
    value: Interval
    """An enclosure of the result, on the lanes that have one."""
    fates: Array
    shaky: Array
    """The lanes whose result holds only on CPUs with the plain casts."""
    stuck: Undecidable | None
    """Why the first lane that has no firm result has none."""
    guessed: int = 0
    leaves_by: Place = ir.NOWHERE
    """For a single lane: the `return` or assignment that gave its result."""

    @property
    def alive(self) -> Array:
        return np.asarray((self.fates == Fate.RESULT) & ~self.shaky)


class _Outcome(NamedTuple):
    """What a call gave, and the state of the lanes after it."""

    result: Interval
    active: Array
    alive: Array
    shaky: Array
    late: Array
    fates: Array
    work: int
    """The run's work by then. It also tells how far a run has got."""


@dataclass(slots=True)
class _Activation:
    result: Interval | None = None
    left_by: Place | None = None
    """For a single lane, the `return` or assignment that gave the result."""
    broken: list[Array] = field(default_factory=list)
    """For each loop that is running, the lanes that have left it."""


class Evaluator:
    """Owns one program's work budget. Statements run on the lanes of the `active` mask."""

    def __init__(
        self, program: ir.Program, machine: Machine, turns: int = MAX_ITERATIONS, fuses: bool = True
    ) -> None:
        self.turns, self.budget = turns, MAX_WORK * turns // MAX_ITERATIONS
        self.program = program
        self.machine = machine
        self.work = 0
        operations = program.operations
        self._may_fuse = fuses and any(
            each.name in ("add", "sub") and each.dtype in FLOATS for each in operations
        )
        self._may_merge = any(each.name == "encode" for each in operations)
        self._decoded = {each.args[0].dtype for each in operations if each.name == "decode"}
        self._wraps = machine.mojo.has("sound-integers")
        self._merged = set() if self._wraps else _merged_casts(operations)

    def run(self, inputs: Interval, *, noise: Array | None = None) -> Evaluation:
        return self._whole_run(inputs, noise, None, None)

    def each_way(self, inputs: Interval) -> Iterator[Evaluation]:
        """Yield a run for each way that the lanes can go, where they could go two ways."""
        guesses, ways, recalled = 0, 1, dict[int, _Outcome]()
        while guesses < ways:
            yield (ran := self._whole_run(inputs, None, guesses, recalled))
            guesses, ways = guesses + 1, max(ways, 1 << ran.guessed)

    def _whole_run(
        self,
        inputs: Interval,
        noise: Array | None,
        guesses: int | None,
        recalled: dict[int, _Outcome] | None,
    ) -> Evaluation:
        """With `guesses`, a lane that could go two ways takes the one that its next bit names."""
        self._recalled = recalled
        ran = self._run(inputs, noise, guesses)
        if not (late := self._late).any():
            return ran
        part = noise[late] if noise is not None and len(noise) > 1 else noise
        rest = self._whole_run(inputs.each(lambda side: side[late]), part, guesses, None)
        lo, hi = ran.value.lo.copy(), ran.value.hi.copy()
        lo[late], hi[late] = rest.value[:2]
        ran.fates[late], ran.shaky[late] = rest.fates, rest.shaky
        guessed = max(ran.guessed, rest.guessed)
        return ran._replace(value=Interval(lo, hi), stuck=ran.stuck or rest.stuck, guessed=guessed)

    def _run(self, inputs: Interval, noise: Array | None, guesses: int | None) -> Evaluation:
        self._lanes = len(inputs.lo)
        self._late = self._nobody = np.zeros(self._lanes, bool)
        self._slots = {0: inputs}
        self._depth, self._work_before = 0, self.work
        self._alive = self._active = np.ones(self._lanes, bool)
        self._fates, self._shaky = np.zeros(self._lanes, np.int8), ~self._alive
        self._guesses, self._asked = guesses, np.zeros(self._lanes, np.int8)
        self._stuck: Undecidable | None = None
        self._place = self._left_by = self.program.place
        self._set_at: dict[int, Place | None] = {}
        self._chosen_at: Place | None = None
        with np.errstate(all="ignore"):
            for number, extra in enumerate(self.program.extras, 1):
                low = self._value(extra.low)
                if extra.high:
                    whole = Interval(low.lo, self._value(extra.high).lo)
                    low = whole if noise is None else point(noise)
                self._slots[-number] = low
            result = self._value(self.program.result)
        spread = result.each(lambda side: np.broadcast_to(side, self._lanes))
        guessed = 0 if guesses is None else int(self._asked.max())
        return Evaluation(spread, self._fates, self._shaky, self._stuck, guessed, self._left_by)

    def _drop(self, lanes: Array, why: str, fate: Fate = Fate.UNSURE, /) -> None:
        if not np.count_nonzero(lanes) or not np.count_nonzero(lanes := lanes & self._active):
            return
        self._alive, self._active = self._alive & ~lanes, self._active & ~lanes
        self._fates[lanes] = fate
        if self._stuck is None:
            self._stuck, self._left_by = Undecidable(why, self._place), self._place

    def _guess(self, value: Interval, two_way: Array) -> Interval:
        """Take one end of the lanes that hold just their two ends, if the caller is guessing."""
        if self._guesses is None or value.exact:
            return value
        two_way = two_way & self._active & (self._asked < MAX_GUESSES)
        if not np.count_nonzero(two_way):
            return value
        chosen = np.where(self._guesses >> self._asked & 1, value.hi, value.lo)
        self._asked = self._asked + two_way
        return select(two_way, point(chosen), value)

    def _decide(self, condition: ir.Expr, place: Place) -> tuple[Array, Array]:
        """The active lanes where a condition holds, and those where it fails."""
        truth = self._value(condition)
        if truth.lo is not truth.hi and np.count_nonzero(unsure := truth.lo != truth.hi):
            self._place, truth = place, self._guess(truth, unsure)
            why = "a branch on an uncertain value (a fused multiply-add or a NaN's bits)"
            self._drop(truth.lo != truth.hi, why)
        holds = self._active & truth.lo
        return holds, self._active ^ holds

    def _block(self, block: ir.Block, activation: _Activation) -> None:
        for statement in block:
            if isinstance(statement, ir.Assign):
                self._assign(statement, activation)
                continue
            if isinstance(statement, ir.If):
                self._branch(statement, activation)
            elif isinstance(statement, ir.Loop):
                self._loop(statement, activation)
            elif isinstance(statement, ir.Exit):
                self._exit(statement, activation)
            elif isinstance(statement, ir.Check):
                self._check(statement, activation)
            else:
                self._place = statement.place
                self._drop(self._active, statement.construct, statement.fate)
            if self._active is self._nobody or not np.count_nonzero(self._active):
                return

    def _check(self, statement: ir.Check, activation: _Activation) -> None:
        self._block(statement.body, activation)

    def _assign(self, statement: ir.Assign, activation: _Activation) -> None:
        value = self._value(statement.value)
        if self._lanes == 1:
            self._set_at[statement.slot] = self._origin(statement.value)
        if not statement.declares and statement.value.dtype == "table":
            if activation.broken[-1].any():
                self._drop(self._active, _VARYING_TABLE, Fate.OPEN)
                return
        elif not statement.declares and np.count_nonzero(self._active) < self._lanes:
            value = select(self._active, value, self._slots[statement.slot])
        self._slots[statement.slot] = value

    def _branch(self, statement: ir.If, activation: _Activation) -> None:
        then, otherwise = self._decide(statement.condition, statement.place)
        if statement.then and np.count_nonzero(then):
            self._active = then
            self._block(statement.then, activation)
            then = self._active
        if statement.otherwise and np.count_nonzero(otherwise):
            self._active = otherwise
            self._block(statement.otherwise, activation)
            otherwise = self._active
        self._active = otherwise if then is self._nobody else then | otherwise

    def _loop(self, statement: ir.Loop, activation: _Activation) -> None:
        nobody = self._nobody
        activation.broken.append(nobody)
        self._depth += 1
        for turn in range(self.turns + 1):
            staying = int(np.count_nonzero(self._active))
            if turn > 16 and self._lanes >= max(_CROWD, 8 * staying):
                self._late, self._alive = self._late | self._active, self._alive & ~self._active
                self._active, staying = nobody, 0
            if not staying:
                break
            before = dict(self._slots) if turn % _PATIENCE == _PATIENCE - 1 else None
            self._block(statement.body, activation)
            if before and is_endless(statement, before, self._slots, self._active):
                break
        self._place = statement.place
        self._drop(self._active, f"a loop that runs more than {self.turns} times", Fate.OPEN)
        self._active = activation.broken.pop()
        self._depth -= 1

    def _exit(self, statement: ir.Exit, activation: _Activation) -> None:
        if statement.value is None:
            activation.broken[-1] = activation.broken[-1] | self._active
        else:
            value = self._value(statement.value)
            if self._lanes == 1 and self._active[0]:
                own = statement.place if statement.place.line else None
                origin = None if statement.is_early else self._origin(statement.value)
                activation.left_by = origin or own
            if activation.result is None:
                activation.result = value
            elif statement.value.dtype == "table":
                self._drop(self._active, _VARYING_TABLE, Fate.OPEN)
            else:
                activation.result = select(self._active, value, activation.result)
        self._active = self._nobody

    def _origin(self, value: ir.Expr) -> Place | None:
        """Where a value that was just computed was chosen, if it is one of several."""
        while isinstance(value, ir.Op) and len(value.args) == 1:
            value = value.args[0]
        if isinstance(value, ir.Call):
            return self._chosen_at
        return self._set_at.get(value.slot) if isinstance(value, ir.Var) else None

    def _value(self, expr: ir.Expr) -> Interval:
        if isinstance(expr, ir.Var):
            return self._slots[expr.slot]
        if isinstance(expr, ir.Const):
            return _constant(expr.dtype, expr.bits)
        self.work += self._lanes + _OVERHEAD
        if self.work > self.budget:
            raise Undecidable("a proof that exceeds the work limit", self.program.place)
        if isinstance(expr, ir.Call):
            return self._call_or_recall(expr)
        if expr.name == "lookup" and all(isinstance(each, ir.Const) for each in expr.args[1:]):
            return self._constant_item(expr)
        args = [self._value(each) for each in expr.args]
        self._place = expr.place
        result = self._operation(expr, args)
        if self._guesses is not None and expr.name in _STEPPING:
            result = self._guess(result, _two_ends(expr, args, result))
        for each in args:
            if each.unrounded and expr.dtype != "table" and _may_be_idle(expr):
                result = floats.passed_through(result, each.unrounded, self._drop)
        return result

    def _call(self, expr: ir.Call) -> Interval:
        caller, activation = self._active, _Activation()
        self._block(expr.body, activation)
        self._active = caller & self._alive
        if self._lanes == 1 and activation.result:
            if self._active[0]:
                self._left_by = activation.left_by or self._left_by
            chooses = any(isinstance(node, ir.If) for node in ir.nodes(expr))
            self._chosen_at = activation.left_by if chooses else None
        return activation.result or _constant(expr.dtype, 0)

    def _call_or_recall(self, expr: ir.Call) -> Interval:
        """Until the first guess, the runs on the same inputs do just the same."""
        recalled, start = self._recalled, self.work - self._work_before
        if recalled is None or self._depth or self._asked.any():
            return self._call(expr)
        if start in recalled:
            result, self._active, self._alive, self._shaky, self._late, fates, end = recalled[start]
            self._fates, self.work = fates.copy(), self._work_before + end
            return result
        result = self._call(expr)
        if not self._asked.any():
            masks = (self._active, self._alive, self._shaky, self._late, self._fates.copy())
            recalled[start] = _Outcome(result, *masks, self.work - self._work_before)
        return result

    def _operation(self, expr: ir.Op, args: list[Interval]) -> Interval:
        name, drop = expr.name, self._drop
        if name in _COMPARISONS:
            return _COMPARISONS[name](*args)  # type: ignore[operator, no-any-return]
        if name in _ARITHMETIC:
            return self._arithmetic(name, expr.args[0].dtype, args)
        if name == "nan":
            return floats.any_nan(expr.dtype)
        if expr.dtype == "table" or name in ("item", "length"):
            return self._on_table(expr, args)
        source, target = expr.args[0].dtype, held_as(expr.dtype)
        if name == "blend":
            truth = self._guess(args[0], args[0].lo != args[0].hi)
            drop(truth.lo != truth.hi, "a choice on an uncertain value")
            return select(truth.lo, args[1], args[2])
        if name == "rounded_product":  # A fused multiply-add would not round it.
            name = "exact" if self._may_fuse else "rounded"
        if name == "rounded":
            drop(np.isnan(args[0].lo), f"a {expr.dtype} NaN", Fate.OPEN)
            return casts.encode(args[0], FORMATS[expr.dtype], self.machine, drop)
        if name == "exact":
            return casts.narrowed(args[0], FORMATS[expr.dtype], drop)
        if name in _EXACT:
            return casts.exact_code(args[0], FORMATS[expr.dtype], drop, _EXACT[name])
        if name == "odd":
            return Interval(casts.rounded_to_odd(args[0].lo), casts.rounded_to_odd(args[0].hi))
        if name == "widen":
            return casts.widened(args[0], FORMATS[source], drop)
        if name == "lookup":
            return self._picked(args[0], self._table_of(args[1:]))
        if name in ("encode", "decode"):
            return self._native(name, FORMATS[expr.dtype if name == "encode" else source], args[0])
        if name in ("cast", "bitcast"):
            if source not in FLOATS and target not in FLOATS:
                if target in self._merged and source[0] != target[0] and name == "cast":
                    sign = 1 << ir.width(target) - 1
                    changes = (args[0].lo < 0) | ((args[0].hi >= sign) & (target[0] == "i"))
                    drop(changes, "a change of sign between two casts, which this Mojo may skip")
                return integers.cast(args[0], target)
            if name == "cast":
                result = floats.cast(args[0], target, drop)
                if self._may_merge and (source, target) == ("float64", "float32"):
                    rounds = (result.lo < args[0].hi) | (result.hi > args[0].lo)
                    return floats.or_unrounded(result, Interval(*args[0][:2]), rounds)
                return result
            if source in FLOATS:
                return args[0] if target in FLOATS else floats.to_bits(args[0], target)
            return floats.from_bits(args[0], target, drop)
        return self._arithmetic(name, source, args)

    def _arithmetic(self, name: str, source: str, args: list[Interval]) -> Interval:
        drop = self._drop
        if source == "int64" and name in ("add", "sub", "mul") and not self._wraps:
            drop(integers.overflows(name, *args), "an Int that overflows")
        if source not in FLOATS:
            return integers.OPERATIONS[name](*args, drop)
        if name in ("mul", "truediv"):
            return floats.product(
                args[0], args[1], drop, divide=name != "mul", may_fuse=self._may_fuse
            )
        return floats.OPERATIONS[name](*args, drop)

    def _on_table(self, expr: ir.Op, args: list[Interval]) -> Interval:
        """A table's arrays run over its items, and not over the lanes."""
        if expr.name == "table":
            return self._table_of(args)
        table = args[0]
        if expr.name == "length":
            return point(np.array([len(table.lo)]))
        if expr.name == "item" and len(table.lo) and table.lo.dtype == held_as(expr.dtype):
            return self._picked(args[1], table)
        if expr.name == "item":
            self._drop(self._active, "an index outside its table", Fate.UNDEFINED)
            return _constant(expr.dtype, 0)

        item = self._table_of(args[1:2])
        at = int(self._table_of(args[2:]).lo[0]) if expr.name == "put" else len(table.lo)
        if expr.name == "put" and not 0 <= at < len(table.lo):
            self._drop(self._active, "an index outside its table", Fate.UNDEFINED)
        sides = zip(table[:2], item[:2], strict=True)
        low, high = (
            np.concatenate([old[:at], new, old[at + 1 :]], dtype=new.dtype, casting="unsafe")
            for old, new in sides
        )
        return Interval(low, high)

    def _table_of(self, items: list[Interval]) -> Interval:
        """Return a table of values that must be the same for all active lanes."""
        lane = int(self._active.argmax())
        for side in (side for item in items for side in item[:2] if len(side) > 1):
            if ((unsigned(side) != unsigned(side)[lane]) & self._active).any():
                self._drop(self._active, _VARYING_TABLE, Fate.OPEN)
        low = np.array([item.lo[lane % len(item.lo)] for item in items])
        high = np.array([item.hi[lane % len(item.hi)] for item in items])
        return Interval(low, high)

    def _constant_item(self, expr: ir.Op) -> Interval:
        index, held = self._value(expr.args[0]), np.dtype(held_as(expr.args[1].dtype))
        bits = [each.bits for each in expr.args[1:] if isinstance(each, ir.Const)]
        self._place = expr.place
        return self._picked(index, point(np.array(bits, f"u{held.itemsize}").view(held)))

    def _picked(self, index: Interval, table: Interval) -> Interval:
        index = self._guess(index, index.hi - index.lo == 1)
        self._drop(index.lo >= len(table.lo), "an index outside its table", Fate.UNDEFINED)
        outside = (index.lo != index.hi) | (index.lo < 0) | (index.lo >= len(table.lo))
        self._drop(outside, "an index outside its table")
        return table.each(lambda side: side[np.where(outside, 0, index.lo)])

    def _native(self, direction: str, form: Format, a: Interval) -> Interval:
        machine, drop = self.machine, self._drop
        if machine.cast(form) is None:
            why = f"a {form.dtype} cast, which Mojo {machine.mojo.version} lacks"
            drop(self._active, why, Fate.OPEN)
        if direction == "encode":
            if form.dtype in self._decoded:
                why = "a cast there and back, which the compiler may drop"
                drop(~np.isfinite(a.lo), why, Fate.OPEN)
            result, wide = casts.encode(a, form, machine, drop), a
        else:
            values = standard.cast_values(form, on_cpu=not is_gpu(machine.arch))
            result = wide = casts.decode(a, values, drop)
        for hazard in machine.hazards(form, direction):
            tiny = np.minimum(np.abs(wide.lo), np.abs(wide.hi)) < 2.0**-126
            odd = self._active & (np.isnan(wide.lo) | (tiny & ((wide.lo != 0) | (wide.hi != 0))))
            self._shaky = self._shaky | odd
            if odd.any() and self._stuck is None:
                self._stuck = Undecidable(f"a cast that depends on the CPU ({hazard})", self._place)
        return result


def _two_ends(expr: ir.Op, args: list[Interval], result: Interval) -> Array:
    """The lanes on which an operation that moves in steps can give only the ends of its range."""
    if expr.name == "and":
        step = integers.cleared_span(args[1]) if ir.is_integer(expr.dtype) else 0
    else:
        step = expr.name != "cast" or (expr.args[0].dtype in FLOATS and expr.dtype not in FLOATS)
    return np.asarray(result.hi - result.lo == step if step else False)
