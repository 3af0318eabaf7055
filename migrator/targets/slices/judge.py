"""Tell whether one cut of a function is a conversion, and of which format."""

from collections.abc import Container, Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from migrator.catalog.formats import Format
from migrator.catalog.machines import Machine
from migrator.graph import nodes, program
from migrator.graph.inputs import operations
from migrator.graph.model import Site
from migrator.graph.nodes import Node
from migrator.graph.values import Kind
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import arguments, line, parent, text
from migrator.mojo.types.infer import Index
from migrator.mojo.types.results import method_parts
from migrator.prover import ir
from migrator.targets.ingredients import has_ingredient, has_view, is_by_hand
from migrator.targets.model import Codec, Surroundings, codec_of, usual_noise
from migrator.targets.regions import Input, Lowered, Region, Span
from migrator.targets.slices import sites
from migrator.targets.slices.sources import Source
from migrator.targets.slices.trials import Trial, Trials, only_casts
from migrator.targets.whole.extent import only_uses_one
from migrator.targets.whole.uses import users_in

if TYPE_CHECKING:
    from migrator.prover.recognise import Match
    from migrator.targets.slices.ranges import Ranges

_MISJOINED = 0.4
_SIGNED = {(-(1 << bits - 1), (1 << bits - 1) - 1): bits for bits in (4, 8, 16)}
"""The range of a signed number of each width that codes have."""


class Slice(NamedTuple):
    codec: Codec
    rank: tuple[float, ...]
    steps: frozenset[int]


class Judge:
    def __init__(
        self, index: Index, trials: Trials, machine: Machine, known: Container[Symbol]
    ) -> None:
        """Nothing that calls one of the `known` codecs is a codec too."""
        self.graph, self.cuts, self.punned = trials.graph, trials.cuts, trials.punned
        self.index, self.machine, self.known = index, machine, known

    @cached_property
    def ranges(self) -> "Ranges":
        from migrator.targets.slices.ranges import Ranges

        return Ranges(self.cuts, self.machine)

    def judged(self, trial: Trial) -> Slice | None:
        from migrator.prover import recognise

        extras = sorted(trial.cut.extras, key=self.cuts.bit.__getitem__)
        steps = operations([trial.result], [*trial.source.given, *extras])
        if any(node.op == "call" and node.value.function in self.known for node in steps):
            return None
        trial = trial._replace(source=self._sign_extended(trial.source))
        made = self._program(trial, extras)
        found = made and self._matched(trial, made, extras)
        if not made or not found or not (trial.source.guess or is_by_hand(steps, found.form)):
            return None
        top = self._largest_code(trial.source)
        if not self._is_meant(trial, found, steps, top):
            return None

        noises = {number: self._noise_ranges(node) for number, node in enumerate(extras)}
        found = recognise.with_noise(found, self.machine, noises)
        integers = [number for number, node in enumerate(extras) if node.dtype not in ir.FLOATS]
        if integers not in ([], [found.program.noise]):
            return None
        is_size = made.encodes and found.form.is_scale and self._takes_a_size(trial.source)
        if is_size:
            found = found._replace(program=_unless_negative(found.program))
        requires = self._conditions(trial, found.form, top, is_size=is_size)
        inputs = self._inputs(trial, extras)
        fixed = tuple(f"{given.name}=1.0" for given in inputs[1:])
        region, gives = self._region(trial), trial.site.kind
        span = Span(self.graph, _slots(trial, extras), trial.result, trial.guards)
        lowered = Lowered(region, inputs, gives, made, steps, fixed, tuple(requires), span=span)
        codes = None if top is None else recognise.codes_up_to(top)
        codec = codec_of(lowered, found, self.machine, codes)
        if only_uses_one(codec):
            return None
        if trial.unfollowed:
            at = self._line_of(trial.unfollowed[0], trial.site)
            doubt = f"it differs on some inputs, but the test at line {at} may keep those away"
            codec = replace(codec, surroundings=Surroundings(doubt=doubt))
        rank = trial.rank(found.share, is_divided=found.view.startswith("divided"))
        return Slice(codec, rank, trial.steps)

    def _sign_extended(self, source: Source) -> Source:
        """A code that was read as a signed number is given as just that, with its sign spread."""
        known = self._range(source)
        if known is None or known not in _SIGNED or source.takes == f"int{_SIGNED[known]}":
            return source
        (node,), bits = source.given, _SIGNED[known]
        takes, spare = f"uint{max(bits, 8)}", ir.constant("int64", 64 - bits)
        value: ir.Expr = ir.Op("int64", "cast", (ir.Var(takes, 0),), ir.NOWHERE)
        for way in ("lshift", "rshift"):
            value = ir.Op("int64", way, (value, spare), ir.NOWHERE)
        return Source(takes, {node: ir.Op(node.dtype, "cast", (value,), ir.NOWHERE)})

    def _conditions(
        self, trial: Trial, form: Format, top: int | None, *, is_size: bool
    ) -> list[str]:
        """Return what a verdict on a slice rests on."""
        found = [f"the test at line {self._line_of(test, trial.site)}" for test in trial.guards]
        if top is not None and top + 1 < 1 << form.bits:
            found.append(f"a code of {top} or less")
        if is_size:
            found.append("a value that is not negative")
        guesses = {trial.source.guess, self.punned.get(trial.result, "")} - {""}
        return [*found, *sorted(guesses)]

    def _program(self, trial: Trial, extras: list[Node]) -> ir.Program | None:
        """A float that is an extra is held at 1, and an integer at 0."""
        place = ir.Place(self.graph.function.module.path, line(trial.site.syntax))
        inputs = _slots(trial, extras)
        held = tuple(ir.Extra(ir.constant(n.dtype, n.dtype in ir.FLOATS)) for n in extras)
        try:
            result = program.expression(trial.result, inputs, place, given=trial.guards)
        except ir.Undecidable:
            return None
        return ir.Program(trial.source.takes, result, place, held)

    def _matched(self, trial: Trial, made: ir.Program, extras: list[Node]) -> "Match | None":
        from migrator.prover import recognise

        found = None
        if self.index.exhaustive or recognise.may_match(made, self.machine):
            top = self._largest_code(trial.source)
            codes = None if top is None else recognise.codes_up_to(top)
            found = recognise.match(made, self.machine, codes)
            found = found or recognise.offset_scale(made, self.machine)
        if found or len(trial.source.given) == 1:
            return found
        # Where two bytes are joined wrongly, what follows the join would pass for the whole.
        for form in self._after_the_join(trial, extras):
            if recognise.agrees(made, form, self.machine, None, _MISJOINED):
                return recognise.Match(form, made, 1)
        return None

    def _after_the_join(self, trial: Trial, extras: list[Node]) -> Iterator[Format]:
        """Yield the 16-bit formats that a result decodes from some value after two sources."""
        from migrator.prover import recognise

        both = sum(self.cuts.bit[node] for node in trial.source.given)
        for node in self.cuts.members(trial.cut.inside):
            if self.cuts.leaves[node] != both or not has_view(node.dtype, trial.result.dtype):
                continue
            cut = self.cuts.following((node,)).get(trial.result)
            if cut and self.cuts.has_ingredient(cut.inside) and node.dtype not in ir.FLOATS:
                later = Source(node.dtype, {node: ir.Var(node.dtype, 0)})
                made = self._program(trial._replace(source=later, guards=()), extras)
                found = made and recognise.match(made, self.machine)
                if found and found.form.bits > 8:
                    yield found.form
                    return

    def _inputs(self, trial: Trial, extras: list[Node]) -> tuple[Input, ...]:
        def name(node: Node, *, prefers_variable: bool = False) -> str:
            earlier = [s for s in self.graph.sites.get(node, ()) if s.order <= trial.site.order]
            named = [s for s in earlier if s.syntax.type == "identifier" and prefers_variable]
            return sites.spelled(named[-1] if named else earlier[0]) if earlier else "a value"

        given = sorted(trial.source.given, key=self.cuts.bit.__getitem__)
        spelled = " and ".join(map(name, given))
        if trial.source.guess and given[0].op == "apply":
            call = self.graph.sites[given[0]][0].syntax
            spelled = text((method_parts(call) or [arguments(call)[0][1]])[0])
        value = Input("value", spelled, Kind(trial.source.takes))
        scales = (Input("scale", name(n, prefers_variable=True), Kind(n.dtype)) for n in extras)
        return (value, *scales)

    def _region(self, trial: Trial) -> Region:
        graph, source = self.graph, None
        inner = (
            sites.latest(graph, node, trial.site) for node in self.cuts.members(trial.cut.inside)
        )
        code = [sites.code_at(site) for site in inner if site]
        for node in trial.source.given:
            site = sites.latest(graph, node, trial.site)
            source = sites.code_at(site) if site and len(trial.source.given) == 1 else None
            if site and not site.holder and parent(site.syntax).type != "formal":
                code.append(site.syntax)
        ordered = sorted(dict.fromkeys(code), key=lambda syntax: syntax.start_byte)
        return Region(graph.function, tuple(ordered), source, trial.site)

    def _line_of(self, test: Node, result: Site) -> int:
        plain = test.args[0] if test.op == "not" else test
        site = sites.latest(self.graph, test, result) or sites.latest(self.graph, plain, result)
        return line(site.syntax) if site else test.place.line

    def _range(self, source: Source) -> tuple[int, int] | None:
        """Return the least and the largest value of a source that is one integer."""
        (node, given), *others = source.given.items()
        if others or not ir.is_integer(source.takes) or not isinstance(given, ir.Var):
            return None
        known = self.ranges.of(node)
        return known and (int(known.lo[0]), int(known.hi[0]))

    def _largest_code(self, source: Source) -> int | None:
        """Return the largest value that a decoder's source can be, if that is below 2^16."""
        low, high = self._range(source) or (-1, 0)
        return high if low >= 0 and high < 0xFFFF else None

    def _takes_a_size(self, source: Source) -> bool:
        from migrator.targets.slices.ranges import is_size

        return all(is_size(self.graph, node) for node in source.given)

    def _noise_ranges(self, node: Node) -> list[ir.Extra]:
        from migrator.targets.slices.ranges import as_extra

        known = self.ranges.of(node)
        return [as_extra(known)] if known else usual_noise(node.dtype)

    def _is_meant(
        self, trial: Trial, found: "Match", steps: tuple[Node, ...], top: int | None
    ) -> bool:
        """A format with its source's exponent is a field of that, which other code reads too."""
        form, is_rounder = found.form, found.view.startswith("kept")
        if (len(trial.source.given) > 1 and form.bits <= 8) or (found.is_faulty and trial.guards):
            return False
        if not found.program.encodes:
            if any(node.op == "encode" for node in steps):
                return False
            (source, *_), is_byte = trial.source.given, top == 255 or trial.source.takes == "int8"
            while only_casts(source):
                source = source.args[0]
            if _adds_a_constant(source):
                return False  # That is a part of the bias.
            return not form.is_scale or (is_byte and not has_ingredient(operations([source])))
        if form.is_scale and self._is_offset_later(trial.result):
            return False
        is_shift = form.exponent == (5 if trial.source.takes == "float16" else 8)
        if not (is_shift or is_rounder or found.is_faulty):
            return True
        is_narrow = ir.width(trial.result.dtype) == ir.width(form.storage)
        is_narrow |= form.bits == 16 and self._is_split_into_bytes(trial.result)
        return (not form.is_scale if is_rounder else is_narrow) and self._is_sealed(trial)

    def _is_split_into_bytes(self, code: Node) -> bool:
        """Return whether a value is used only for its lowest byte and for the next."""
        users, shifts = users_in(self.graph), set()
        for user in users[code]:
            shift = user.args[1].value if user.op == "rshift" and user.args[1].op == "const" else 0
            for taker in users[user] if shift else [user]:
                is_masked = taker.op == "and" and nodes.bits(code.dtype, 0xFF) in taker.args
                if not is_masked and (taker.op, taker.dtype) != ("cast", "uint8"):
                    return False
            shifts.add(shift)
        return shifts == {0, 8}

    def _is_offset_later(self, code: Node) -> bool:
        """Return whether a code is used only once a constant is added, which is then its bias."""
        users = users_in(self.graph)[code]
        offset = (
            _adds_a_constant(u) or (only_casts(u) and self._is_offset_later(u)) for u in users
        )
        return bool(users) and all(offset) and code not in self.graph.results

    def _is_sealed(self, trial: Trial) -> bool:
        """Return whether nothing else reads the integers that a slice computes on its way."""
        inside = {*self.cuts.members(trial.cut.inside)}
        result, free = trial.result, {trial.result}
        while only_casts(result) or result in self.punned:
            result = result.args[0]
            free.add(result)
        integers = {node for node in inside - free if ir.is_integer(node.dtype)}
        if trial.source.guess:
            integers |= trial.source.given.keys() - free
        outside = (
            n for n in self.graph.nodes if n not in inside and n.op not in ("carried", "after")
        )
        own = set(nodes.in_order([trial.result, *trial.guards], trial.source.given))
        return all(node in own or integers.isdisjoint(node.args) for node in outside)


def _adds_a_constant(node: Node) -> bool:
    return node.op in ("add", "sub") and any(arg.is_constant for arg in node.args)


def _slots(trial: Trial, extras: list[Node]) -> dict[Node, ir.Expr]:
    return trial.source.given | {n: ir.Var(n.dtype, -at) for at, n in enumerate(extras, 1)}


def _unless_negative(made: ir.Program) -> ir.Program:
    place = made.place
    bits = ir.Op(f"int{ir.width(made.input)}", "bitcast", (ir.Var(made.input, 0),), place)
    test = ir.Op("bool", "le", (ir.Const(bits.dtype, 0), bits), place)
    return program.only_where(test, made)
