"""Try small edits on a few inputs, put together those that help, and prove the result.

    if size >= 0.25: step = 1        This edit mends 0.25, and spoils nothing.
    if size >= 1.25: step = 3        This one mends 1.25. Together they mend all.

What no edit mends may get a guard at the top of the function.
"""

from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from tree_sitter import Node

from migrator.catalog.machines import Machine
from migrator.editing.codegen import Ends
from migrator.editing.comments import names_another_result
from migrator.editing.edit_set import EditSet
from migrator.editing.guarded import guard_lines
from migrator.editing.imports import settle
from migrator.mojo.syntax.edits import Edit, indentation, indented_like, line_start, render
from migrator.mojo.syntax.nodes import enclosing, is_docstring, parent, statements, walk, within
from migrator.mojo.types.infer import Index
from migrator.passes.conversions import splices
from migrator.passes.conversions.bodies import in_struct, put_splice, with_library
from migrator.passes.conversions.placement import Placement
from migrator.passes.conversions.proposal import Proposal, ends_of
from migrator.passes.conversions.repairs.cases import (
    missing_biases,
    missing_parts,
    missing_rungs,
    missing_subnormals,
)
from migrator.passes.conversions.repairs.goal import Goal
from migrator.passes.conversions.repairs.scope import editable_code, treat_the_scale_alike
from migrator.passes.conversions.repairs.slips import (
    Slip,
    also_scaled,
    likely_slips,
    other_slips,
    shortened_tests,
    special_results,
)
from migrator.passes.conversions.scales import is_only_multiplied, scale_of
from migrator.passes.conversions.speed import slowdown
from migrator.passes.conversions.splices import Splice
from migrator.prover import guards
from migrator.prover.domains.interval import Array
from migrator.prover.domains.steps import END, INFINITY, SIGN, Steps
from migrator.prover.fit import Shape
from migrator.prover.ir import Program, Undecidable
from migrator.prover.verdicts import confined
from migrator.records import ACCEPTABLE
from migrator.targets.bindings import settings_like, settings_of
from migrator.targets.lowering import lower_functions
from migrator.targets.model import Codec
from migrator.targets.slices.outline import strict_span

_MOST_EDITS = 3
"""Turned ties do not count, since a ladder has the same slip on every other rung."""
_MOST_GUARDS = 3
_MOST_CAUSES = 3
"""Code that differs in more ways has more than a slip, unless it has the wrong bias or shift."""
_MOST_TRIES, _MOST_PROOFS = 500, 6


def repair(where: Placement) -> Proposal | None:
    """Return edits that give a codec the standard's results for the accepted causes alone."""
    old, index = where.codec, where.context.index
    change = confined(old.analysis.against_native, where.accepted, encodes=old.encodes)
    causes = frozenset(cause.cause for cause in change.causes)
    if not causes or not old.can_be_repaired:
        return None
    known = index.kept.setdefault(_Search, {})
    machines = {(machine.mojo, machine.arch) for machine in where.machines}
    key: tuple[object, ...] = (old, causes, "nan-bits" in where.accepted, frozenset(machines))
    # A trial counts any repair alike, so it takes one that is known, or the quickest to find.
    key += ("trial",) if where.context.is_trial and key not in known else ()
    if key not in known:
        known[key] = _repaired(where, causes)
    found: Proposal | None = known[key]
    return found


def _repaired(where: Placement, causes: frozenset[str]) -> Proposal | None:
    old, takes_any_nan = where.codec, "nan-bits" in where.accepted
    free = causes | ({"nan-bits"} & where.accepted)
    wanted = old.past_its_scale.analysis.accepting(free, old.machine)
    span = strict_span(where.context.index, old) if old.region.nodes else None
    if wanted is None or (old.region.nodes and span is None):
        return None
    nodes = [n for piece in editable_code(where.context.index, old) for n in walk(piece)]
    # Each try reads the whole function again, which may hold many copies of an inline conversion.
    beyond_repair = where.context.index.kept.setdefault(_repaired, {})
    spelling = tuple(node.type for node in nodes)
    kind = (old.program, old.view, old.form, old.machine, causes, takes_any_nan, spelling)
    if old.region.nodes and kind in beyond_repair:
        return None

    goal = Goal(old.past_its_scale, wanted, takes_any_nan)
    search = _Search(where, goal, Splice([], [], [], [], span=span))
    unchanged = search.edited([])
    if unchanged is None or (
        unchanged.program != old.program and (goal.misses(unchanged) != search.missed).any()
    ):
        return None  # The verdict rested on an assumption, which no rewrite may.
    found = _mended(search, nodes, len(causes) <= _MOST_CAUSES or old.is_faulty or "sign" in causes)
    if old.region.nodes and not (search.helpful or search.disproven):
        beyond_repair[kind] = True
    return found


def _mended(search: "_Search", nodes: list[Node], may_be_a_slip: bool) -> Proposal | None:
    """Try each kind of edit, the likeliest first."""
    old, goal = search.old, search.goal
    is_quick = search.where.context.is_trial and goal.are_nans(search.left)
    found = search.with_guards() if is_quick else None
    found = found or search.among(also_scaled(likely_slips(nodes, goal.hints), search.scale))
    if not found and old.encodes:
        found = search.among(missing_rungs(old.function.module.source, nodes, goal.gaps))
    if not found and not old.encodes and not old.function.parameters:
        ends = search.with_library(Ends("", ""))
        own = [n for n in nodes if enclosing(n, "function_definition") == old.function.node]
        found = search.among(special_results(own, old.gives.dtype, ends))
    if not found and old.has_its_cast and not old.region.nodes:  # A guard may only be in the way.
        found = search.among(shortened_tests(old.function.body))
    if not found and goal.are_nans(search.left):
        found = search.with_guards()
    if not found and may_be_a_slip:
        found = search.among(other_slips(nodes, old.form, encodes=old.encodes))
    if not found and may_be_a_slip and not old.encodes:
        found = search.among(missing_subnormals(nodes, old.form))
        found = found or search.among(missing_biases(nodes, old.form))
    if not found and may_be_a_slip:
        found = search.among(missing_parts(nodes, old.form, encodes=old.encodes))
    found = found or search.with_guards()
    if not found and search.overflowing:
        search.chosen = search.overflowing[:1]
        found = search.with_guards()
    return found


@dataclass
class _Search:
    where: Placement
    goal: Goal
    nothing: Splice
    helpful: dict[Slip, Array] = field(default_factory=dict)
    """The edits that spoil nothing, each with the inputs that it mends."""
    overflowing: list[Slip] = field(default_factory=list)
    """The edits that mend everything up to the largest value, and spoil something above it."""
    tries: int = 0
    disproven: list[Splice] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.old, self.index = self.where.codec, self.where.context.index
        self.missed = self.left = self.goal.misses(self.old)
        self.chosen: list[Slip] = []

    def among(self, slips: Iterable[Slip]) -> Proposal | None:
        for slip in slips:
            self.tries += 1
            if self.tries > _MOST_TRIES or len(self.disproven) >= _MOST_PROOFS:
                return None
            new = self._program_with(slip)
            edited = new and replace(self.old, program=new)
            if not edited or not self.goal.mends_any(edited, self.missed):
                continue
            missed = self.goal.misses(edited)
            if (missed & ~self.missed).any():
                if self.goal.are_too_large(missed):
                    self.overflowing.append(slip)
                continue
            self.helpful[slip] = self.missed & ~missed
            self._choose()
            if not self.left.any():
                if found := self._proven(self._splice(self.chosen)):
                    return found
                del self.helpful[slip]
                self._choose()
        return None

    def _program_with(self, slip: Slip) -> Program | None:
        """Searches for other causes try the same edits, and so do those in a copy of the code."""
        known: dict[Hashable, Program | None] = self.index.kept.setdefault(Slip, {})
        holder = enclosing(slip.node, "function_definition", "constant_declaration") or slip.node
        start, end = (offset - holder.start_byte for offset in slip.node.byte_range)
        key: tuple[object, ...] = (
            self.old.program,
            self.old.view,
            holder.text,
            start,
            end,
            slip.meant,
        )
        key += slip.added.pieces if slip.added else ()
        if key not in known:
            new = self.edited([slip])
            known[key] = new.program if new else None
        return known[key]

    def _choose(self) -> None:
        """Take the edits that mend the most, as long as they are few and lie apart."""
        self.chosen, self.left = [], self.missed
        for slip, mended in sorted(self.helpful.items(), key=lambda pair: -int(pair[1].sum())):
            is_apart = not any(_overlap(slip, other) for other in self.chosen)
            count = sum(not taken.is_tie for taken in (*self.chosen, slip))
            if is_apart and count <= _MOST_EDITS and (mended & self.left).any():
                self.chosen.append(slip)
                self.left = self.left & ~mended

    def _splice(self, slips: list[Slip]) -> Splice:
        slips = sorted(slips, key=lambda slip: slip.node.start_byte)
        said = map(str, slips)
        edits, nodes = _edits(slips), [slip.node for slip in slips]
        lines = [slip.meant for slip in slips if slip.special]
        module = self.old.function.module
        remarks = (names_another_result(module, s.node, s.special) for s in slips if s.special)
        edits += filter(None, remarks)
        return self.nothing._replace(edits=edits, old=nodes, lines=lines, repairs=tuple(said))

    def edited(self, slips: list[Slip]) -> Codec | None:
        if any(slip.special for slip in slips):
            return self._read(self._with(self._splice(slips)), self.nothing)
        module = self.old.function.module
        source = render(module.source, _edits(slips))
        return self._read(Index(self.index.modules.changed({module.path: source})), self.nothing)

    def _read(self, index: Index, splice: Splice) -> Codec | None:
        with suppress(Undecidable):
            is_whole = not index.modules.all[self.old.function.module.path].problem
            new = is_whole and splices.successor(self.index, index, self.old.function)
            made = new and splices.read_back(self.index, index, new, self.old, {self.old: splice})
            return self.old.rewritten(made) if made else None
        return None

    def with_guards(self) -> Proposal | None:
        old, wanted = self.old, self.goal.wanted
        is_plain = old.is_plain and not (old.region.nodes or old.takes.vector)
        has_more = (old.inputs[1:] or old.fixed) and not self.scale
        has_room = is_plain and not has_more and not old.function.parameters
        base = self.edited(self.chosen) if has_room else None
        if base is None:
            return None
        known = base.analysis.where_known
        if isinstance(wanted, Steps) and isinstance(known, Steps):
            shape = guards.around_encoder(self._with_one_nan(wanted, known), known, old.form)
        elif not isinstance(wanted, Steps) and not isinstance(known, Steps):
            own_codes = known.each(lambda side: side[: 1 << old.form.bits])
            shape = guards.around_decoder(wanted, own_codes, old.form)
        if not shape or not shape.signed:
            return None
        # The old code may see to negative inputs itself.
        for tests_the_sign in (False, True) if shape.negatives else (True,):
            lines = self._guard_lines(shape, tests_the_sign)
            if self._is_enough(self._guarded(self.chosen, lines)):
                idle = [] if self.where.context.is_trial else self._made_idle(lines)
                tidy = self._guarded([*self.chosen, *idle], lines)
                return self._proven(tidy) or self._proven(self._guarded(self.chosen, lines))
        return None

    @cached_property
    def scale(self) -> str:
        """The argument by which a decoder multiplies its values, if it does no more with it."""
        old = self.old
        name = None if old.encodes or len(old.inputs) != 2 else scale_of(self.index, old)
        return name if name and is_only_multiplied(self.index, old, name) else ""

    def _guarded(self, slips: list[Slip], lines: list[str]) -> Splice | None:
        """Return some edits with guards at the top of the function, if it has room for them."""
        function = self.old.function
        source = function.module.source
        first = next(s for s in statements(function.body) if not is_docstring(s))
        while first.prev_sibling and first.prev_sibling.type == "comment":
            first = first.prev_sibling
        start, margin = line_start(source, first.start_byte), indentation(source, first)
        said = [f"`{row.removesuffix(':')}` is added" for row in lines if row.startswith("if ")]
        if source[start : first.start_byte].strip() or not 0 < len(said) <= _MOST_GUARDS:
            return None
        new = "".join(f"{margin}{row}\n" for row in indented_like(source, lines))
        splice = self._splice(slips)
        return splice._replace(
            edits=[Edit(start, start, (new,)), *splice.edits],
            lines=[*lines, *splice.lines],
            repairs=(*said, *splice.repairs),
        )

    def _is_enough(self, splice: Splice | None) -> bool:
        new = splice and self._read(self._with(splice), splice)
        return bool(new and not self.goal.misses(new).any())

    def _made_idle(self, lines: list[str]) -> list[Slip]:
        """Return the removals of the old tests that the new guards leave nothing to do."""
        idle: list[Slip] = []
        for slip in shortened_tests(self.old.function.body):
            if any(_overlap(slip, other) for other in self.chosen) or any(
                parent(slip.node) == parent(other.node) for other in idle
            ):
                continue
            if self._is_enough(self._guarded([*self.chosen, *idle, slip], lines)):
                without = self.edited([slip])
                if without and not without.analysis.against(self.old.analysis).equivalent:
                    idle.append(slip)
        return idle

    def _with_one_nan(self, wanted: Steps, known: Steps) -> Steps:
        """Where any NaN will do, leave the NaNs that are there, or else have a guard give one."""
        if not self.goal.takes_any_nan:
            return wanted
        nans = [(INFINITY + 1, SIGN), (SIGN + INFINITY + 1, END)]
        is_missed = (self.goal.inputs[self.left] & ~SIGN > INFINITY).any()
        for start, end in nans:
            wanted = wanted.patched(start, end, wanted.code(0x7FC00000) if is_missed else known)
        return wanted

    def _guard_lines(self, shape: Shape, tests_the_sign: bool) -> list[str]:
        old = self.old
        ends = ends_of(replace(self.where.candidate, stays=True), old)
        if old.takes.struct:
            field_name = self.index.fields(old.takes.struct)[0].name
            ends = replace(ends, argument=f"{old.inputs[0].name}.{field_name}")
        ends = replace(self.with_library(ends), scale=self.scale)
        lines = guard_lines(shape, old.form, old.encodes, ends, tests_the_sign=tests_the_sign)
        return in_struct(self.index, old, [*lines, ""])[:-1] if old.gives.struct else lines

    def with_library(self, ends: Ends) -> Ends:
        edits = EditSet(self.index, self.where.context.project)
        return with_library(edits, [self.old.function.module], ends)

    def _with(self, splice: Splice) -> Index:
        """Return the project with some edits, and the imports that they need."""
        edits = EditSet(self.index, self.where.context.project)
        put_splice(edits, Proposal(self.old, splice=splice))
        return Index(settle(edits)[1])

    def _proven(self, splice: Splice | None) -> Proposal | None:
        old, where = self.old, self.where
        if splice is None or splice in self.disproven:
            return None
        self.disproven.append(splice)
        index = self._with(splice)
        new = self._read(index, splice)
        if new is None or not self.goal.is_met_by(new) or not self._keeps_other_modes(index):
            return None
        if not treat_the_scale_alike(old, new):
            return None
        if old.program.casts and not all(self._holds_on(new, m) for m in where.kinds):
            return None
        behaviour = new.past_its_scale.analysis.behaviour
        assert not isinstance(behaviour, Undecidable)
        verdict = confined(old.analysis.against_native, where.accepted, encodes=old.encodes)
        causes = {cause.cause for cause in verdict.causes}
        exactly = old.past_its_scale.analysis.against(new.past_its_scale.analysis)
        if exactly.nan_only:
            causes.add("nan-bits")
        return Proposal(
            old,
            verdict=verdict if exactly.verdict == "unknown" else exactly,
            behaviour=behaviour,
            splice=splice,
            machine=old.machine,
            accepted=tuple(cause for cause in ACCEPTABLE if cause in causes),
            slowdown=slowdown(old, new, where.machines),
            program=new.program,
        )

    def _holds_on(self, new: Codec, machine: Machine) -> bool:
        """What a cast in the old code gives may depend on the machine."""
        old, new = (replace(codec, machine=machine) for codec in (self.goal.old, new))
        wanted = old.analysis.accepting(self.where.accepted, old.machine)
        return wanted is not None and Goal(old, wanted, self.goal.takes_any_nan).is_met_by(new)

    def _keeps_other_modes(self, index: Index) -> bool:
        """Return whether the function is the same program as before at all its other settings."""
        function, own = self.old.function, self.old.settings
        if self.old.region.nodes or not self.old.fixed:
            return True
        if function.owner and function.owner.parameters:
            return False
        new = splices.successor(self.index, index, function)
        assert new
        for settings in settings_of(self.index, function):
            same = settings_like(index, new, settings)
            before = [code.program for code in lower_functions(self.index, [function], settings)]
            after = [code.program for code in lower_functions(index, [new], same or ())]
            if settings != own and before != after:
                return False
        return True


def _edits(slips: list[Slip]) -> list[Edit]:
    return [edit for slip in slips for edit in slip.edits]


def _overlap(first: Slip, second: Slip) -> bool:
    return within(first.node, second.node) or within(second.node, first.node)
