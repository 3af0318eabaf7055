"""The conversions at which a group ends, and whether the cast may take the place of each."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from tree_sitter import Node

from migrator.catalog.formats import Format
from migrator.mojo.names.modules import Module
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import child, text, walk
from migrator.passes.conversions.mixed import Search
from migrator.passes.conversions.placement import Placement
from migrator.passes.conversions.proposal import Proposal
from migrator.passes.model import Context
from migrator.passes.storage.group import Obstacle
from migrator.prover import recognise
from migrator.prover.ir import is_integer
from migrator.records import CAUSES, shortest, with_narrow
from migrator.targets.lowering import lower_functions
from migrator.targets.model import Candidate, Codec, codec_of
from migrator.targets.slices.outline import Outline, outline


@dataclass(frozen=True, eq=False)
class End:
    codec: Codec
    candidate: Candidate | None
    """None for a function that only wraps the cast."""
    outline: Outline | None = None

    @property
    def form(self) -> Format:
        return self.codec.form


class NoCast(NamedTuple):
    reason: str
    kind: Obstacle = Obstacle.CONVERSION


class Ends:
    def __init__(self, context: Context, candidates: list[Candidate]) -> None:
        self.context, self.index = context, context.index
        self.functions: dict[Symbol, End] = {}
        self.inline: dict[int, End] = {}
        """By the id of each expression that is a slice's code: what it reads, or what it gives."""
        self.places: list[tuple[Module, Node]] = []
        """Those expressions."""
        self.wrapper = cache(self._wrapper)
        self.as_cast = cache(self._as_cast)
        for candidate in candidates:
            for codec in candidate.codecs if candidate.kind != "struct" else ():
                if not is_integer(codec.code.dtype):
                    continue
                if codec.region.nodes:
                    self._add_slice(End(codec, candidate, outline(self.index, codec)))
                else:
                    self.functions.setdefault(codec.function, End(codec, candidate))

    def _add_slice(self, end: End) -> None:
        for node in _codes_of(end):
            self.inline[node.id] = end
            self.places.append((end.codec.function.module, node))

    def of(self, function: Symbol | None) -> End | None:
        return (self.functions.get(function) or self.wrapper(function)) if function else None

    def _wrapper(self, function: Symbol) -> End | None:
        if function.kind != "function" or function.takes_self or len(function.inputs) != 1:
            return None
        machine = self.context.project.machine
        for code in lower_functions(self.index, [function]):
            has_cast = any(node.op in ("encode", "decode") for node in code.operations)
            if has_cast and code.direction and (found := recognise.match(code.program, machine)):
                codec = codec_of(code, found, machine)
                return End(codec, None) if codec.analysis.is_cast else None
        return None

    def _as_cast(self, end: End) -> Proposal | NoCast:
        """Return what the bare cast changes, or why it cannot stand for a conversion."""
        codec, name = end.codec, end.codec.function.name
        if codec.oddity or codec.fixed or codec.inputs[1:] or codec.code.struct:
            why = codec.oddity or "it takes more than one value"
            return NoCast(f"no cast can stand for {name}: {why}")
        if end.candidate is None:
            is_same = not codec.analysis.against_native.causes
            return Proposal(codec) if is_same else NoCast(f"{name} is more than the cast")
        if codec.region.nodes and end.outline is None:
            return NoCast(f"the conversion in {name} cannot be cut out of what surrounds it")
        if self.context.suppressions.cover(codec.function.module, end.candidate.at, "legacy-dtype"):
            return NoCast(f"a comment keeps {name}", Obstacle.SETTINGS)
        accepted = with_narrow(self.context.project.config.accept)
        if new := self._cast(end, accepted):
            return new
        where = Placement(self.context, end.candidate, codec, accepted)
        if where.no_cast:
            return NoCast(where.no_cast, Obstacle.SETTINGS)
        why = f"{name} is not proven to be the cast; --native replaces it"
        if loose := self._cast(end, with_narrow(CAUSES)):
            causes = ",".join(shortest({*loose.accepted, *accepted, *where.risks}))
            why = f"{name} differs from the cast; --accept {causes} allows that"
        return NoCast(why, Obstacle.UNACCEPTED)

    def _cast(self, end: End, accepted: frozenset[str]) -> Proposal | None:
        assert end.candidate
        return Search(Placement(self.context, end.candidate, end.codec, accepted)).bare_cast()


def _codes_of(end: End) -> list[Node]:
    found, region = end.outline, end.codec.region
    if not end.codec.encodes:
        source = found.source if found else region.source
        if found is None or source is None:
            return [source] if source else []
        code = [node for piece in (*found.run, found.tail) for node in walk(piece)]
        return [node for node in code if (node.type, node.text) == (source.type, source.text)]
    if found is None:
        return [region.result.syntax] if region.result else []
    if found.host:
        return [found.tail]
    stores = (node for piece in found.run for node in walk(piece))
    if found.call_head:
        calls = (node for node in stores if node.type == "call")
        own = (call for call in calls if "".join(text(call).split()).startswith(_head(found)))
        return [child(call, "arguments").named_children[-1] for call in own]
    own = (node for node in stores if node.type in ("assignment", "variable_declaration"))
    values = (
        n.child_by_field_name("right") for n in own if text(child(n, "left")) == text(found.tail)
    )
    return [value for value in values if value]


def _head(found: Outline) -> str:
    return "".join(found.call_head.split())
