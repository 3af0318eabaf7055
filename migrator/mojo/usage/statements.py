"""Within the functions that a spread found, skip the statements that cannot touch its types."""

import re
from collections.abc import Callable, Iterator

from tree_sitter import Node

from migrator.mojo.names.declarations import pattern_names
from migrator.mojo.names.modules import Module
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import child, code_only, encoded, field_text, parent, walk, words
from migrator.mojo.types.infer import Index
from migrator.mojo.types.model import Type
from migrator.mojo.usage.spread import Spread

_MAY_HIDE = re.compile(rb"match\b|(?:[^\w)\]`]|return|else|if|in|or|and|not)\.")


class StatementFilter:
    """Picks statements by the words in them, so that most need no type inference.

    A holder is a struct with a member of one of the types. A statement is picked if it names a
    value of the types, builds a holder, or names a holder's member whose signature has the types.
    With no `matters`, every statement is picked.
    """

    def __init__(self, index: Index, reach: Spread, matters: Callable[[Type], bool] | None) -> None:
        self.index, self.matters = index, matters
        structs = [each for each in reach.carriers if each.kind == "struct"]
        holders = [each for each in structs if each not in reach.carriers[each]]
        self._members = {"__init__"}.union(*map(index.members, structs))
        self.direct = set(reach.names) - {each.name.encode() for each in holders}
        self.direct |= {each.name.encode() for each in structs if each not in holders}
        self.direct = words(b" ".join(self.direct))
        self.openers: set[bytes] = set()
        """The names of the holders' members that have the types."""
        self.open_structs = set(structs) - set(holders)
        """The types, and holders with such an operator, which is called without its name."""
        for holder in holders:
            names = self._involved(index.all_members(holder))
            self.openers |= words(" ".join(names).encode())
            if any(name.startswith("__") for name in names - {"__init__"}):
                self.open_structs.add(holder)
        self.held = words(b" ".join(reach.names)) | {b"self", b"Self"}
        if len(self.open_structs) > len(structs) - len(holders):
            self.direct = self.held
        built = b"|".join([b"Self", *(re.escape(each.name.encode()) for each in holders)])
        self._builds = re.compile(rb"(?<!\w)(?:%s)`?\s*[(\[]" % built)

    def _involved(self, members: list[Symbol]) -> set[str]:
        """The members whose signatures name the types, or a constant that may be their alias."""
        constants = {each.name.encode() for each in members if each.kind == "constant"}
        return {
            each.name
            for each in members
            if not _interface(each).isdisjoint(self.direct | constants)
        }

    def unfollowed(self, unit: Node) -> tuple[Node, str] | None:
        """A `match` or a leading-dot member, in which a value's type is not known; and why."""
        for node in walk(unit) if _MAY_HIDE.search(code_only(unit.text or b"")) else ():
            if node.type == "match_statement":
                return node, "it may pass through this `match`, whose patterns cannot be followed"
            name = field_text(node, "attribute") if node.type == "inferred_member" else ""
            if name in self._members:
                return node, f"`.{name}` may be one of its members; write the type before the dot"
        return None

    def pieces(self, module: Module, unit: Node) -> Iterator[Node]:
        """A unit's simple statements and headers, less those that cannot matter."""
        # `live` names are values of the types, and `held` names may contain one.
        live, held, matters = set(self.direct), set(self.held), self.matters
        if self.index.own_struct(module, unit) in self.open_structs:
            live |= {b"self", b"Self"}

        pending = [(unit, False)]
        while pending:
            node, returns = pending.pop()
            kind, source = node.type, module.source[node.start_byte : node.end_byte]
            if kind == "comment" or (
                kind == "expression_statement" and node.children[0].type == "string"
            ):
                continue
            present = words(source)
            is_due = matters is None or (returns and b"return" in present)
            if kind == "except_clause" and (error := node.child_by_field_name("left")):
                # Its type is written nowhere near.
                for names in (live, held):
                    names.update(words(encoded(error)))
            if not is_due and held.isdisjoint(present) and self.openers.isdisjoint(present):
                continue
            if kind == "function_definition":
                header = words(module.source[node.start_byte : child(node, "body").start_byte])
                result = node.child_by_field_name("result")
                returns = result is not None and not live.isdisjoint(words(result.text or b""))
                for names in (each for each in (live, held) if not each.isdisjoint(header)):
                    names.update(words(encoded(child(node, "name"))))
            if kind in ("block", "signature", "parameters") or node.child_by_field_name("body"):
                pending += [(each, returns) for each in reversed(node.named_children)]
                continue
            opens = not self.openers.isdisjoint(present) or self._builds.search(source)
            counts = is_due or opens or not live.isdisjoint(present)
            if counts:
                yield node
            for name in _bound(node, b":=" in source) if matters else ():
                found = self.index.type_of(module, name) if counts else None
                if found is None or found.entity or found.args:
                    held.update(words(encoded(name)))
                if (
                    found
                    and matters
                    and (matters(found) or (self.direct is self.held and any(found.structs())))
                ):
                    live.update(words(encoded(name)))
                    held.update(words(encoded(name)))


def _interface(member: Symbol) -> set[bytes]:
    end = member.body.start_byte if member.kind == "function" else member.node.end_byte
    return words(member.module.source[member.node.start_byte : end])


def _bound(piece: Node, has_walrus: bool) -> Iterator[Node]:
    holders = (
        [each for each in walk(piece) if each.type == "named_expression"] if has_walrus else []
    )
    holders.append(parent(piece) if parent(piece).type == "for_statement" else piece)
    while (inner := holders[-1].child_by_field_name("right")) and inner.type == "assignment":
        holders.append(inner)
    for holder in holders:
        name = holder.child_by_field_name("name" if holder.type == "formal" else "left")
        yield from pattern_names(name) if name and holder.type != "augmented_assignment" else ()
