"""Hold back the rewrites that overlap another, or that another makes needless."""

import re
from collections import defaultdict
from dataclasses import replace
from typing import TYPE_CHECKING

from tree_sitter import Node

from migrator.mojo.names.modules import Module
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import statements, text, walk
from migrator.mojo.types.infer import Index
from migrator.passes.model import Decision
from migrator.targets.model import Codec

if TYPE_CHECKING:
    from migrator.passes.conversions.proposal import Proposal

_DECLARED = re.compile(r"(?m)^\s*var (\w+)")
_TOUCHED = "another rewrite touches its code; run again after that one"


def disentangled(index: Index, decisions: list[Decision]) -> list[Decision]:
    claims = _Claims(index, decisions)
    result = []
    for decision in decisions:
        barred = {}
        if not decision.candidate.is_struct:
            for old in decision.candidate.changeable:
                if why := claims.obstacle(old, decision.proposals.get(old), native=decision.native):
                    barred[old] = why
        proposals = {old: new for old, new in decision.proposals.items() if old not in barred}
        result.append(replace(decision, proposals=proposals, barred=decision.barred | barred))
    return result


class _Claims:
    """The text and the names that the rewrites so far have taken."""

    def __init__(self, index: Index, decisions: list[Decision]) -> None:
        going = [decision for decision in decisions if decision.goes_ahead]
        codecs = [codec for decision in decisions for codec in decision.candidate.codecs]
        self.index = index
        self.structs = {d.candidate.symbol for d in going if d.candidate.is_struct}
        self.whole = {codec.function for codec in codecs if not codec.region.nodes}
        self.changed = {
            old.function for d in going for old, new in d.proposals.items() if new.accepted
        }
        self.spans: dict[Module, list[tuple[int, int]]] = defaultdict(list)
        self.declared: dict[Symbol, set[str]] = defaultdict(set)

    def obstacle(self, old: Codec, new: "Proposal | None", *, native: bool) -> str | None:
        """Say why a codec stays as it is. Else its new code, if it has any, takes its place."""
        function = old.function
        code = new.splice.old if new and new.splice else statements(function.body)
        called = self._targets_called(old, code)
        if new is None:
            changing = [callee for callee in called if callee in self.changed]
            return f"it calls {changing[0].name}, a target of its own" if changing else None
        is_wrapper = len(code) == 1 and code[0].type == "return_statement"
        is_own_slip = bool(new.repairs) and self.changed.isdisjoint(called)
        if called and is_wrapper and not native and not is_own_slip:
            return f"it only calls {called[0].name}, which is a target of its own"

        spans = [(node.start_byte, node.end_byte) for node in code]
        added = set(_DECLARED.findall("\n".join(new.splice.lines))) if new.splice else set()
        added -= set(_DECLARED.findall("\n".join(map(text, code))))
        if any(a < d and c < b for a, b in spans for c, d in self.spans[function.module]):
            return _TOUCHED
        if old.region.nodes and added & self.declared[function]:
            return _TOUCHED
        if new.splice and self._uses_moving_struct(function):
            return _TOUCHED
        self.spans[function.module] += spans
        self.declared[function] |= added
        return None

    def _targets_called(self, old: Codec, code: list[Node]) -> list[Symbol]:
        module, others = old.function.module, self.whole - {old.function}
        if not old.calls_any(others):
            return []
        calls = (node for piece in code for node in walk(piece) if node.type == "call")
        found = (self.index.call_of(module, call) for call in calls)
        callees = [callee for call in found if call for callee in call.candidates]
        return [callee for callee in callees if callee in others and old.calls_any({callee})]

    def _uses_moving_struct(self, function: Symbol) -> bool:
        if not self.structs:
            return False
        names = (
            node for node in walk(function.node) if node.type in ("identifier", "attribute", "call")
        )
        types = (self.index.type_of(function.module, node) for node in names)
        return any(not self.structs.isdisjoint(found.structs()) for found in types)
