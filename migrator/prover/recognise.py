"""Tell which format a program implements, from what it computes on a sample."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from migrator.catalog.formats import FORMATS, Format
from migrator.catalog.machines import Machine
from migrator.prover import ir, probe, samples, stochastic, tabulate, variants, witnesses
from migrator.prover.domains import standard
from migrator.prover.domains.interval import Array
from migrator.prover.ir import FLOATS, HALVES, Fate, Undecidable
from migrator.prover.likeness import likeness, specials_right, twin_of
from migrator.prover.samples import codes_tried, every_code, numbers_tried, sampled
from migrator.prover.verdicts import code_text, decimal

# Real codecs agree on 87.5% of their codes or more; fixed-point and int4 code on 62.5% at most.
ENOUGH = 0.75
LEAD = 0.5
_ENOUGH_TO_ROUND = 0.9
_NEAR = 0.45
"""Of a noisy encoder's results. With a mask that is a bit too wide, half are neighbours."""
_LARGEST_OFFSET = 16
_FAULTY = 0.6
"""The share of code that is only like a format. It is less than that of any which agrees."""
AS_INTEGERS, FROM_BITS = "to integers", "from the bits of a float32"


class Match(NamedTuple):
    form: Format
    program: ir.Program
    """As a plain encoder to codes, or decoder to floats."""
    share: float
    """Of the format's codes that it treats as the format does."""
    view: str = ""
    """How the code differs from a plain encoder or decoder, if it does."""
    is_faulty: bool = False
    """Whether it is only like the format, and differs from it on most values."""
    power: int = 0
    """If it is not 0, the code's values are 2 to this power times the standard's."""
    rival: Format | None = None
    """Another format that it may be meant for."""


def constructible(constructors: list[ir.Program], bits: int, machine: Machine) -> Array:
    """The codes that constructors from raw bits can make; all, where that is not certain."""
    every = np.arange(1 << min(bits, 16))
    made = np.zeros(len(every), bool)
    for each in constructors:
        results, _, stuck, _ = tabulate.run_on(each, machine, every)
        if stuck:
            return every
        made[results.lo.astype(np.int64) % len(every)] = True
    return every[made] if made.any() else every


def reachable(form: Format, codes: Array | None = None) -> Array:
    if codes is None or (1 << form.bits <= len(codes) and codes[-1] == len(codes) - 1):
        return every_code(form.bits)
    return codes[codes < 1 << form.bits]


def codes_up_to(top: int) -> Array:
    return every_code(16)[: top + 1]


def of_float_bits(program: ir.Program, machine: Machine) -> Match | None:
    """Return the format that a program encodes to, if what it takes is the bits of a Float32."""
    seen = in_view(program, FROM_BITS, FORMATS["float16"])
    # With 8 exponent bits, that would be a mere shift.
    forms = [form for form in FORMATS.values() if form.exponent < 8]
    found = nearest(seen, machine, forms=forms) if seen else None
    return _of_twins(found._replace(view=FROM_BITS), machine) if found else None


def may_match(program: ir.Program, machine: Machine) -> bool:
    """Return whether a program is worth its whole sample, in any view."""
    tried = (setting for _, seen, _ in _views(program) for setting in _settings(seen))
    if any(probe.may_convert(setting, machine) for setting in tried):
        return True
    meant = _as_meant(program)
    return meant is not None and probe.may_convert(meant, machine)


def match(program: ir.Program, machine: Machine, codes: Array | None = None) -> Match | None:
    """Return the format that a program converts to or from, in any view that its types allow."""
    views = list(_views(program))
    for view, seen, forms in views:
        for tried in _settings(seen):
            found = nearest(tried, machine, codes, forms) or _rounder(tried, machine, view)
            if found and found.form.bits == 8 and _is_swapped_half(tried, machine):
                return None
            if found:
                return _of_twins(found._replace(view=found.view or view), machine)
    for view, seen, forms in views:
        possible = [form for form in forms if len(reachable(form, codes)) >> form.bits]
        is_code = not seen.encodes or seen.result.dtype not in FLOATS
        if is_code and (like := likeness(seen, machine, possible)):
            twin = twin_of(like.form)
            if twin and like.power and specials_right(seen, twin, machine) == 2:
                return None  # There are fnuz formats with other biases.
            return Match(like.form, seen, _FAULTY, view, True, like.power)
    meant = _as_meant(program)
    found = nearest(meant, machine, codes) if meant else None
    return Match(found.form, program, _FAULTY, is_faulty=True) if found else None


def _as_meant(program: ir.Program) -> ir.Program | None:
    return variants.widened_first(program) if program.result.dtype in FLOATS else None


def _is_swapped_half(program: ir.Program, machine: Machine) -> bool:
    """A float16 whose bytes are swapped has an E5M2 code in its lower one."""
    if program.encodes or ir.width(program.input) <= 8:
        return False
    codes, half = codes_tried(FORMATS["float16"]), standard.values(FORMATS["float16"])
    run = tabulate.run_on(program, machine, codes >> 8 | (codes & 255) << 8, rough=True)
    return bool((run.value.lo == half[codes]).mean() >= ENOUGH)


def as_format(program: ir.Program, form: Format, machine: Machine) -> Match | None:
    """Return a program as a conversion of a given format, if its types allow that."""
    found = []
    for view, seen, forms in _views(program):
        is_rounder = seen.encodes and seen.result.dtype in FLOATS
        if form in forms and not is_rounder and (not view or samples.can_hold(seen, form)):
            found.append(Match(form, seen, _agreement(seen, form, machine, None)[0], view))
    return max(found, key=lambda match: match.share, default=None)


def in_view(program: ir.Program, view: str, form: Format) -> ir.Program | None:
    """Return a program as it is seen in the view that another of its types was matched in."""
    if view.startswith("kept"):
        return _as_codes(program, form)
    if view == FROM_BITS and program.input == "uint32" and ir.is_integer(program.result.dtype):
        word = ir.Op("uint32", "bitcast", (ir.Var("float32", 0),), program.place)
        return _after(program, (ir.Assign(0, word, declares=True),), "float32")
    return next((seen for name, seen, _ in _views(program) if name == view), None)


def _of_twins(found: Match, machine: Machine) -> Match:
    """E4M3 with a bias of 8 has the values of its fnuz twin. Only the special codes tell which."""
    form, twin = found.form, twin_of(found.form)
    if twin is None or found.view.startswith("kept"):
        return found
    own, other = (specials_right(found.program, each, machine) for each in (form, twin))
    is_plainly_other = form.special == "fnuz" and not found.program.encodes and other > own == 0
    if other == 2 or is_plainly_other:
        power = (twin.bias - form.bias) * (-1 if found.program.encodes else 1)
        return found._replace(form=twin, is_faulty=True, power=power)
    return found._replace(rival=twin) if form.special == "fnuz" and own <= other else found


def _views(program: ir.Program) -> Iterator[tuple[str, ir.Program, list[Format]]]:
    takes, gives, every = program.input, program.result.dtype, list(FORMATS.values())
    narrow = [form for form in every if form.bits <= 8]

    def through(*steps: tuple[str, str]) -> ir.Program:
        result = program.result
        for name, dtype in steps:
            result = ir.Op(dtype, name, (result,), program.place)
        return replace(program, result=result)

    if takes in HALVES and gives not in FLOATS:
        yield f"from {takes}", _from_half(program), narrow
        return
    if program.encodes or gives in FLOATS:
        yield "", program, every
    elif gives in HALVES:
        yield f"to {gives}", through(("widen", "float32")), narrow
    elif gives in ("uint16", "int16"):
        for half in HALVES:
            yield f"to {half} bits", through(("bitcast", half), ("widen", "float32")), narrow
    elif gives in ("uint32", "int32"):  # With 8 exponent bits, that would be a mere shift.
        shifting = [form for form in every if form.exponent < 8]
        yield "to float32 bits", through(("bitcast", "float32")), shifting
        for half in HALVES if ir.width(takes) <= 16 else ():
            yield f"to two copies of {half} bits", _from_copies(program, half), narrow
            lower = through(("cast", "uint16"), ("bitcast", half), ("widen", "float32"))
            shifting = [form for form in narrow if form.exponent < FORMATS[half].exponent]
            yield f"to the lower of two {half} values", lower, shifting
    if not program.encodes and gives.startswith("int"):
        tiny = [form for form in every if form.exponent == 2]
        yield AS_INTEGERS, through(("cast", "float32")), tiny


def _from_copies(program: ir.Program, half: str) -> ir.Program:
    """Return the value in both halves of a program's word. There is none where they differ."""
    place, word = program.place, ir.Var(program.result.dtype, 1)
    moved = ir.Op(word.dtype, "rshift", (word, ir.constant(word.dtype, 16)), place)
    lower, upper = (ir.Op("uint16", "cast", (part,), place) for part in (word, moved))
    unequal = ir.Fault("two halves that differ", place)
    value = ir.Op("float32", "widen", (ir.Op(half, "bitcast", (lower,), place),), place)
    body = (
        ir.Assign(word.slot, program.result, declares=True),
        ir.If(ir.Op("bool", "eq", (lower, upper), place), (), (unequal,), place),
        ir.Exit("return", value, place),
    )
    return replace(program, result=ir.Call("float32", body))


def _from_half(program: ir.Program) -> ir.Program:
    """The program on those Float32 values that its 16-bit input can hold."""
    code = ir.Op(program.input, "if_exact", (ir.Var("float32", 0),), program.place)
    return _after(program, (ir.Assign(0, code, declares=True),), "float32")


def _after(program: ir.Program, first: ir.Block, takes: str) -> ir.Program:
    body = (*first, ir.Exit("return", program.result, program.place))
    return replace(program, input=takes, result=ir.Call(program.result.dtype, body))


def _settings(program: ir.Program) -> Iterator[ir.Program]:
    """A float that is no scale may be noise or an offset, which does nothing at 0."""
    yield program
    for number, extra in enumerate(program.extras) if program.encodes else ():
        if extra.low.dtype in FLOATS:
            yield program.given(number, ir.Extra(ir.constant(extra.low.dtype, 0)))


def nearest(
    program: ir.Program,
    machine: Machine,
    codes: Array | None = None,
    forms: Collection[Format] = FORMATS.values(),
) -> Match | None:
    if program.encodes and program.result.dtype in FLOATS:
        return None
    scores = [(*_agreement(program, form, machine, codes), form) for form in FORMATS.values()]
    (best, share, form), (second, _, _) = sorted(scores, key=lambda each: -each[0])[:2]
    is_clear = best >= ENOUGH and best - second >= LEAD and form in forms
    return Match(form, program, share) if is_clear else None


def agrees(
    program: ir.Program, form: Format, machine: Machine, codes: Array | None, share: float = ENOUGH
) -> bool:
    return _agreement(program, form, machine, codes)[0] >= share


def _agreement(
    program: ir.Program, form: Format, machine: Machine, possible: Array | None
) -> tuple[float, float]:
    """The share of a format's codes that a program treats rightly: as a score, and as it is."""
    possible, sample = reachable(form, possible), samples.sample_of(form)
    if not samples.can_hold(program, form) or len(possible) < form.magnitudes:
        return 0.0, 0.0
    results, known = samples.on_codes(program, form, machine)
    if program.encodes:
        right = known & (results == sample.codes)
    else:
        right = known & ((results == sample.values) | (np.isnan(results) & sample.is_nan))
    if not np.count_nonzero(right):
        return 0.0, 0.0
    counted = sample.is_finite if program.encodes else np.ones(len(right), bool)
    if len(possible) < 1 << form.bits:
        counted = counted & np.isin(sample.codes, possible)
    score = _share(right, counted)
    # A slice that is never given half of the codes is as good, but not as whole.
    share = score * min(len(possible) / (1 << form.bits) + 0.01, 1)
    if form.is_scale and program.input == "int8":  # Its upper half may be read as negative.
        return max(score, _share(right, sample.codes < 128)), share
    if np.count_nonzero(right & counted & sample.is_below_zero):
        return score, share
    # Code for scales or magnitudes has no use for the sign. Of only eight, all must be right.
    unsigned = _share(right, counted & (sample.codes < form.magnitudes))
    return unsigned if form.bits >= 8 or unsigned == 1 else min(score, 0.5), share


def _share(right: Array, counted: Array) -> float:
    return int(np.count_nonzero(right & counted)) / int(np.count_nonzero(counted))


def keeps_sign(program: ir.Program, form: Format, machine: Machine) -> bool:
    """Return whether any negative value comes out as one."""
    results, known = samples.on_codes(program, form, machine)
    numbers = standard.values(form)
    values = numbers[results % len(numbers)] if program.encodes else results
    return bool((known & (values < 0) & (numbers[codes_tried(form)] < 0)).any())


def first_difference(program: ir.Program, form: Format, machine: Machine) -> str | None:
    """Say what a program makes of a plain value that it gets wrong, if it can be run at all."""
    tried = codes_tried(form)[np.isfinite(standard.values(form)[codes_tried(form)])]
    plainest = [form.one, form.one + 1, form.one + form.sign_bit, form.one - 1]
    codes = np.append(plainest, tried[np.argsort(abs(tried - form.one), kind="stable")])
    numbers = standard.values(form)[codes]
    run = tabulate.run_on(program, machine, numbers if program.encodes else codes)
    results = tabulate.codes_of(run.value.lo, form) if program.encodes else run.value.lo
    is_wrong = run.certain & (results != (codes if program.encodes else numbers))
    if not is_wrong.any() or obstacle(program, machine):
        return None
    at = is_wrong.argmax()
    code, number = code_text(form, int(codes[at])), decimal(float(numbers[at]))
    if program.encodes:
        return f"{number} gives {code_text(form, int(results[at]))}, not {code}"
    return f"code {code} gives {decimal(float(results[at]))}, not {number}"


def _rounder(program: ir.Program, machine: Machine, view: str) -> Match | None:
    """A float comes back, or its bits, that is the input's neighbour on a format's grid."""
    result = program.result
    if not program.encodes or view or result.dtype not in samples.ROUNDED_TO:
        return None
    results, known = sampled(program, machine)
    results = samples.as_floats(results, result.dtype)
    numbers, spans = numbers_tried()

    is_unchanged = known & (results == numbers)

    def score(form: Format) -> float:
        codes, grid = codes_tried(form), standard.values(form)
        stays = float(is_unchanged[spans[form.dtype]][np.isfinite(grid[codes])].mean())
        if stays < _ENOUGH_TO_ROUND:
            return 0.0
        inner, at = codes[codes % form.magnitudes < form.largest], spans[f"between {form.dtype}"]
        moves = known[at] & ((results[at] == grid[inner]) | (results[at] == grid[inner + 1]))
        return min(stays, float(moves.mean()))

    form = max(FORMATS.values(), key=score)
    # One that knows no subnormals is a little nearer to the finer twin, but keeps the other's top.
    if form.special == "fnuz" and score(form) < 1 and (twin := twin_of(form)):
        top = spans[twin.dtype].start + twin.largest
        form = twin if known[top] and results[top] == numbers[top] else form
    if score(form) < _ENOUGH_TO_ROUND:
        return None
    return Match(form, _as_codes(program, form), 1.0, f"kept in {result.dtype}")


def _as_codes(rounder: ir.Program, form: Format) -> ir.Program:
    result, place = rounder.result, rounder.place
    if result.dtype not in FLOATS:
        result = ir.Op(
            "float32", "widen" if result.dtype in HALVES else "bitcast", (result,), place
        )
    return replace(rounder, result=ir.Op(form.dtype, "code_of", (result,), place))


def offset_scale(program: ir.Program, machine: Machine) -> Match | None:
    """An E8M0 encoder of its input divided by a power of two, as a block's maximum is."""
    form = next(each for each in FORMATS.values() if each.is_scale)
    if not program.encodes or program.result.dtype != form.storage:
        return None
    at = numbers_tried()[1][form.dtype]
    offset = form.bias - int(sampled(program, machine)[0][at][form.bias])
    if not 0 < offset <= _LARGEST_OFFSET:
        return None
    value, place = ir.Var(program.input, 0), program.place
    scaled = ir.Op(program.input, "mul", (value, ir.constant(program.input, 2**offset)), place)
    is_finite, stays_so = (ir.Op("bool", "isfinite", (each,), place) for each in (value, scaled))
    skip = ir.Fault("a quotient that no input gives", place, Fate.SKIPPED)
    first = (
        ir.If(is_finite, (ir.If(stays_so, (ir.Assign(0, scaled),), (skip,), place),), (), place),
    )
    found = nearest(_after(program, first, program.input), machine, forms=[form])
    return found and found._replace(view=f"divided by {2**offset}")


def with_noise(found: Match, machine: Machine, ranges: dict[int, list[ir.Extra]]) -> Match:
    """The match with one extra as noise, if it acts as that in one of its possible ranges."""
    form, (numbers, spans) = found.form, numbers_tried()
    on, off = (numbers[spans[key]] for key in (form.dtype, f"between {form.dtype}"))
    bits = np.append(on, off).view(np.uint32).astype(np.int64)
    for number, extras in ranges.items() if found.program.encodes else ():
        noisy = []
        for program in (found.program.given(number, each) for each in extras):
            codes = np.array(witnesses.trial_outcomes(program, form, machine, bits))
            near = stochastic.is_neighbour(form, bits, codes).mean()
            enough = ENOUGH if program.extras[number].low.dtype in FLOATS else _NEAR
            is_a_mode = (codes[1:] == codes[1]).all()  # Only its lowest value makes a difference.
            varies = (codes != codes[0]).any(0)[len(on) :].mean() >= 0.5 and not is_a_mode
            if near >= enough and varies:
                noisy.append((near, program))
        if noisy:
            return found._replace(program=max(noisy, key=lambda each: each[0])[1])
    return found


def obstacle(program: ir.Program, machine: Machine) -> Undecidable | None:
    """What keeps the checker from running most of a conversion, if anything does."""
    ordinary = np.linspace(0.5, 6, 64) if program.encodes else np.arange(256) * 257
    run = tabulate.run_on(program, machine, ordinary, rough=True)
    return run.stuck if (run.fates == Fate.OPEN).mean() > 1 - ENOUGH else None
