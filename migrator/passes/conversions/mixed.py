"""Find the plainest code that is standard for the accepted causes, and as before for all others."""

import re
from collections.abc import Collection, Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from tree_sitter import Node

from migrator.catalog.formats import FORMATS
from migrator.catalog.machines import Machine, is_gpu
from migrator.catalog.stdlib import is_builtin
from migrator.editing.edit_set import EditSet
from migrator.editing.guarded import NO_GUARDS, guarded_expression
from migrator.editing.imports import settle
from migrator.mojo.names.scopes import is_reference, standard_name
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import code_only, is_docstring, parent, statements, text, walk
from migrator.mojo.types.infer import Index
from migrator.mojo.types.model import Type
from migrator.mojo.usage.switches import switch_in
from migrator.passes.conversions import splices
from migrator.passes.conversions.bodies import in_struct, put_splice, with_library
from migrator.passes.conversions.placement import Placement
from migrator.passes.conversions.proposal import Proposal, emitted, ends_of, fit
from migrator.passes.conversions.scales import only_scales, scaling
from migrator.passes.conversions.speed import slowdown
from migrator.prover import guards
from migrator.prover.analysis import Behaviour
from migrator.prover.domains import standard
from migrator.prover.domains.interval import Interval
from migrator.prover.domains.steps import Steps
from migrator.prover.fit import Shape
from migrator.prover.ir import Program, Undecidable
from migrator.prover.verdicts import confined
from migrator.records import ACCEPTABLE, Verdict, allowed_by
from migrator.targets.arms import Arm
from migrator.targets.model import Codec
from migrator.targets.slices.outline import Outline, outline

_OTHER_NANS = "new code would give a NaN other bits"


@dataclass(frozen=True)
class Search:
    where: Placement
    arm: Arm | None = None
    scale: str = ""
    baseline: Codec | None = None
    """The code whose speed counts, where a first step has already replaced the original."""
    at_any_cost: bool = False
    """Whether a cast is wanted however slow it is, and whatever branch it drops."""

    @property
    def old(self) -> Codec:
        return self.where.codec

    @cached_property
    def outline(self) -> Outline | None:
        return outline(self.where.context.index, self.old) if self.old.region.nodes else None

    @property
    def _replaced(self) -> Codec:
        """The old code as a function of just what the new code is given."""
        return self.outline.codec if self.outline else self.old

    @cached_property
    def change(self) -> Verdict:
        old = self.old
        return confined(old.analysis.against_native, self.where.accepted, encodes=old.encodes)

    def wanted(self, machine: Machine, without: Collection[str] = ()) -> Behaviour | None:
        old = self._replaced
        old = replace(old, machine=machine) if old.program.casts else old
        return old.analysis.accepting(self.where.accepted.difference(without), machine)

    def result(self) -> Proposal | str | None:
        """Return the new code, or what stands in its way, or None if there is nothing to gain."""
        old, accepted = self.old, self.where.accepted
        must = not self.change.equivalent
        first = replace(old.machine, accepted=accepted)
        wanted = self.wanted(first)
        merges = (FORMATS[dtype] for way, dtype in old.program.casts if way == "encode")
        if any(map(first.merges, merges)):
            return "what its own cast gives depends on the caller"
        if wanted is None:
            unknown = "not all of its other results are known, so only --native replaces it"
            return unknown if must else None
        if not self.at_any_cost and (switch := self._switch):
            return f"it branches on `{switch.name}`, and new code would leave that switch idle"

        cast = self._cast(wanted, must)
        # Other NaNs alone are not worth a new body. The guard of an earlier repair gives such.
        is_wrong = must if self.where.candidate.marked else bool(self.change.causes)
        if isinstance(cast, Proposal) or not (is_wrong or self.where.candidate.is_struct):
            return cast
        # Leave to a cast the freedom to write another NaN. Other code gains nothing by it.
        exact = self
        if "nan" not in accepted and (old.encodes or not must):
            exact = self._accepting(accepted - {"nan-bits"})
        mended = exact._without_cast(first, must, is_barred=bool(cast and self.where.no_cast))
        return mended or cast or self._why_not_exact()

    def bare_cast(self) -> Proposal | None:
        """Return the cast with no guard, at any cost, if it gives what is wanted everywhere."""
        old, where = self.old, self.where
        if where.bar or self._switch or old.machine.cast(old.form) is None:
            return None
        made = self._placed(Proposal(old))
        return made and self._proven(made, where.kinds)

    def _without_cast(self, machine: Machine, must: bool, *, is_barred: bool) -> Proposal | None:
        """Return a template."""
        old, wanted = self.old, self.wanted(machine)
        if wanted is None or old.region.nodes:
            return None
        shape = None if old.takes.vector else fit(old, wanted)
        made = self._placed(Proposal(old, shape)) if shape else None
        # A template is no easier to read than the original, unless that is far longer.
        if not made or ((is_barred or not must) and not self._is_shorter(made, 1 if must else 0.7)):
            return None
        made = self._proven(made, [machine])
        return made if made and (must or not _may_be_slower(made)) else None

    def _why_not_exact(self) -> str:
        if self._has_nans and "nan-bits" not in self.where.accepted:
            found = self._accepting(self.where.accepted | {"nan-bits"}).result()
            if isinstance(found, Proposal):
                return f"{_OTHER_NANS}; {allowed_by(['nan-bits'])}"
        return "no cast with a few guards, and no template, keeps its other results"

    @property
    def _has_nans(self) -> bool:
        known = self._replaced.analysis.behaviour
        return isinstance(known, Interval) and bool(np.isnan(known.lo).any())

    @property
    def _switch(self) -> Symbol | None:
        function = self.old.function
        if self.outline:
            code = [*self.outline.run, self.outline.tail]
        else:
            code = [*self.arm.spare, *self.arm.statements] if self.arm else [function.body]
        if self.old.region.nodes and not self.outline:
            return None
        return switch_in(self.where.context.index, function.module, code)

    @property
    def _is_shared(self) -> bool:
        """Whether its code also serves a struct's other parameters."""
        return bool(self.arm and self.arm.condition)

    def _cast(self, wanted: Behaviour, must: bool) -> Proposal | str | None:
        old, where = self.old, self.where
        is_settled = where.candidate.marked or where.candidate.stays
        if old.form.carrier or (is_settled and old.analysis.is_cast):
            return None
        usable = [shape for shape in self._guards(wanted) if shape is None or not self.scale]
        if usable and old.region.nodes and self.outline is None:
            return "its code cannot be cut out of what surrounds it" if old.region.source else None

        # What is accepted comes in a second step, which takes a struct's helpers as functions.
        is_first_step = where.candidate.is_struct and not where.accepted
        for shape in usable:
            if shape and old.has_its_cast and not (must or is_first_step):
                continue  # It would only spell the author's own guards in another way.
            made = self._placed(Proposal(old, guards=shape))
            is_whole = not made or not made.splice or (where.candidate.stays and not old.fixed)
            is_asked = not shape and (is_whole or where.risks) and not self._is_shared
            if made is None or not (must or is_asked or self._is_shorter(made)):
                continue
            if where.bar:
                return where.bar if where.no_cast else self._what_would_allow(where.bar)
            if proven := self._proven(made, where.kinds):
                return proven if self.at_any_cost else _too_slow(proven) or proven
            for other in where.kinds[1:]:
                if not self.scale and (own := self.wanted(other)):
                    usable += [shape for shape in self._around(own, other) if shape not in usable]
        if not must and self._has_nans and "nan-bits" not in where.accepted:
            return self._what_would_allow(_OTHER_NANS)
        return None

    def _what_would_allow(self, obstacle: str) -> str | None:
        """Name an obstacle, and so its flag, only if the cast would come with that flag."""
        more = self.where.accepted | self.where.risks | {"nan-bits"}
        if more == self.where.accepted:
            return obstacle
        loose = self._accepting(more)
        wanted = loose.wanted(replace(self.old.machine, accepted=more))
        found = loose._cast(wanted, not loose.change.equivalent) if wanted else None
        if isinstance(found, Proposal):
            lacking = set(found.accepted) - self.where.accepted
            return f"{obstacle}; {allowed_by(lacking)}" if lacking else None
        return found

    def _accepting(self, causes: frozenset[str]) -> "Search":
        return replace(self, where=replace(self.where, accepted=causes))

    def _guards(self, wanted: Behaviour) -> Iterator[Shape | None]:
        """None stands for the bare cast. In an arm, the code before it may do the guarding."""
        if self.old.machine.cast(self.old.form):
            shapes = self._around(wanted, self.old.machine)
            yield from [None] * (bool(self.arm) and None not in shapes)
            yield from shapes

    def _around(self, wanted: Behaviour, machine: Machine) -> list[Shape | None]:
        form = self.old.form
        if isinstance(wanted, Steps):
            cast = standard.cast_table(form, machine)
            if wanted.same(cast):
                return [None]
            shape = guards.around_encoder(wanted, cast, form)
        else:
            values = standard.cast_values(form, on_cpu=not is_gpu(machine.arch))
            shape = guards.around_decoder(wanted, values, form)
        return [None if shape == NO_GUARDS else shape] if shape else []

    def _placed(self, made: Proposal) -> Proposal | None:
        context, old = self.where.context, self.old
        index, function = context.index, old.function
        if self.scale:
            wanted = self.wanted(old.machine)
            kept = scaling(index, old, self.scale, wanted) if wanted else None
            if kept is None or kept.lost or kept.is_reordered:
                return None
            if kept.skipped_by and old.takes.vector:
                return None
            return replace(made, scaling=kept) if only_scales(old, kept) else None
        if not self.arm and not self.outline:
            return made
        ends = ends_of(self.where.candidate, self._replaced)
        if old.takes.struct:
            field = index.fields(old.takes.struct)[0].name
            ends = replace(ends, argument=f"{old.inputs[0].name}.{field}")
        ends = with_library(EditSet(index, context.project), [function.module], ends)
        if self.arm:
            ends = replace(ends, taken=(*ends.taken, *self.arm.names))
            lines = made.body(ends)
            lines = in_struct(index, old, lines) if old.gives.struct else lines
            return replace(made, splice=splices.into_arm(function, self.arm, lines))
        assert self.outline
        replaced = [*self.outline.run, self.outline.tail]
        ends = replace(ends, float_name=_name_for(index, function, replaced, ends.float_dtype))
        number = self.where.candidate.codecs.index(old) + 1
        write = partial(guarded_expression, made.guards or NO_GUARDS, old.form, old.encodes)
        return replace(made, splice=splices.into_slice(function, self.outline, ends, write, number))

    def _is_shorter(self, made: Proposal, share: float = 1) -> bool:
        body = [each for each in statements(self.old.function.body) if not is_docstring(each)]
        was = b"\n".join(
            code_only(e.text or b"") for e in (made.splice.old if made.splice else body)
        )
        lines = (
            made.splice.lines if made.splice else made.body(ends_of(self.where.candidate, self.old))
        )
        now = "\n".join(lines).encode(errors="surrogateescape")
        old, new = (
            (len(re.findall(rb"\w+|[^\s`]", e)), len(re.findall(rb"(?m)^\s*\S", e)))
            for e in (was, now)
        )
        return new[0] < old[0] * share and new[1] <= old[1]

    def _proven(self, made: Proposal, machines: list[Machine]) -> Proposal | None:
        """Read new code back. If it is right on every machine, return it with what it changes."""
        function, index = self.old.function, self.where.context.index
        written = " ".join(made.body(ends_of(self.where.candidate, self.old)))
        for name in filter(is_builtin, re.findall(r"(?<![\w.])\w+(?=[(.])", written)):
            if not standard_name(index.lookup(function.module, name, function.body)):
                return None
        if made.splice:
            new = self._in_place(made)
        else:
            new = emitted(self.where.candidate, replace(made, scaling=None))
        if new is None:
            return None

        causes = {cause.cause for cause in self.change.causes}
        for machine in machines:
            wanted, result = self.wanted(machine), replace(new, machine=machine).analysis
            if wanted is None or not result.against_behaviour(wanted).equivalent:
                return None
            strict = self.wanted(machine, without=("nan", "nan-bits"))
            if strict is None or result.against_behaviour(strict).nan_only:
                causes.add("nan-bits")
        if "nan-bits" in causes and "nan-bits" not in self.where.accepted:
            return None
        if made.casts:
            causes |= self.where.risks

        first = machines[0]
        behaviour = self.wanted(first)
        assert behaviour is not None
        verdict = self.change
        if verdict.equivalent:
            verdict = self._replaced.analysis.against(replace(new, machine=first).analysis)
        slowed = slowdown(self.baseline or self._replaced, new, self.where.machines)
        return replace(
            made,
            verdict=verdict,
            behaviour=behaviour,
            machine=first,
            accepted=tuple(cause for cause in ACCEPTABLE if cause in causes),
            slowdown=slowed,
            program=new.program,
        )

    def _in_place(self, made: Proposal) -> Codec | None:
        """Each closing command reads the same text back, and that builds its whole function.

        Only the program is kept, since the new codec would hold on to its file's syntax tree.
        """
        assert made.splice
        known: dict[Hashable, Program | None] = self.where.context.index.kept.setdefault(Search, {})
        key = (self.old, made.splice.part, *made.splice.edits, *made.splice.removed)
        if key not in known:
            new = self._read_back(made)
            known[key] = new.program if new else None
        program = known[key]
        return replace(self.old, program=program) if program else None

    def _read_back(self, made: Proposal) -> Codec | None:
        context, old = self.where.context, self.old
        edits = EditSet(context.index, context.project)
        put_splice(edits, made)
        index = Index(settle(edits)[1])
        with suppress(Undecidable):
            new = splices.successor(context.index, index, old.function)
            own = {old: made.splice} if made.splice else {}
            lowered = new and splices.read_back(context.index, index, new, old, own)
            return old.rewritten(lowered) if lowered else None
        return None


def _name_for(index: Index, function: Symbol, code: list[Node], dtype: str) -> str:
    """Return the constant by which some code names a dtype, if it has one."""
    for name in (node for piece in code for node in walk(piece) if node.type == "identifier"):
        named = index.entity_of(function.module, name) if is_reference(name) else None
        is_global = isinstance(named, Symbol) and parent(named.node).type == "module"
        if is_global and index.type_of(function.module, name) == Type("DType", dtype=dtype):
            return text(name)
    return ""


def _may_be_slower(made: Proposal) -> bool:
    return made.slowdown is None or made.slowdown.factor > 1


def _too_slow(cast: Proposal) -> str | None:
    if cast.slowdown is None:
        why = "the time that it takes cannot be compared with the cast's"
    elif not cast.slowdown.is_bearable(is_accepted=bool(cast.accepted)):
        why = f"the cast {cast.slowdown}"
    else:
        return None
    # For a scale, --native writes a helper and no cast.
    return why if cast.codec.form.is_scale else f"{why}; --native takes it all the same"
