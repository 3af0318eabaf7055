"""Reword the prose that quotes a shift which has become a cast.

    Widens each code by `code << 16`.      becomes      Widens each code by a cast.

Only a few plain phrases are known. Whatever else speaks of the old code is left, and named.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

from tree_sitter import Node

from migrator.catalog.tables import table
from migrator.mojo.names.modules import Module
from migrator.mojo.syntax.edits import Edit
from migrator.mojo.syntax.nodes import field_text, text, walk, within
from migrator.passes.conversions.proposal import Proposal
from migrator.passes.conversions.prose import is_in_replaced_code, offset_in, passages_about
from migrator.passes.model import Decision

_OF_THE_OLD_CODE = ("by-hand", "nan", "nan-bits", "subnormals")
_SENTENCE_END = re.compile(r"[.!?](?=\s|$)|\n\s*\n")


def rewordings(decisions: list[Decision]) -> dict[Module, list[Edit]]:
    going = (made for made in decisions if made.goes_ahead and made.candidate.kind != "struct")
    casts = [new for made in going for new in made.proposals.values() if _is_bare_widening(new)]
    gone = [node for new in casts for node in _old_code(new)]
    found: dict[Module, list[Edit]] = defaultdict(list)
    for new in casts:
        function = new.codec.function
        own = [shift for code in _old_code(new) for shift in _shifts(code)]
        for passage in passages_about(new) if own else ():
            is_inside = within(passage[0], function.node)
            if is_in_replaced_code(passage[0], new):
                continue
            # The prose may mean a shift that stays.
            others = _shifts(function.node if is_inside else function.module.root)
            left = (shift for shift in others if not any(within(shift, code) for code in gone))
            for distance in set(map(_distance, own)) - set(map(_distance, left)):
                edits = _reworded(passage, distance, new.codec.form.dtype)
                found[function.module] += [e for e in edits if e not in found[function.module]]
    return found


def _is_bare_widening(new: Proposal) -> bool:
    return new.casts and not (new.guards or new.codec.encodes or new.verdict.causes)


def _old_code(new: Proposal) -> list[Node]:
    return new.splice.old if new.splice else [new.codec.function.body]


def _shifts(code: Node) -> list[Node]:
    return [node for node in walk(code) if field_text(node, "operator") in ("<<", "<<=")]


def _distance(shift: Node) -> str:
    return field_text(shift, "right")


def _reworded(passage: list[Node], distance: str, dtype: str) -> Iterator[Edit]:
    """Yield the edit of a passage's one quotation, if nothing else in it is about the old code."""
    known, topics = table("templates")["rewording"], table("templates")["prose"]
    quotation = known["shift"].replace("$distance", re.escape(distance))
    whole = "\n".join(map(text, passage))
    for phrase in known["phrases"]:
        for node in passage:
            found = re.search(phrase["old"].replace("$shift", quotation), text(node))
            if not found:
                continue
            rest = whole.replace(found["old"], "", 1)
            if any(re.search(topics[topic], rest, re.IGNORECASE) for topic in _OF_THE_OLD_CODE):
                continue
            sentence = next((s for s in _SENTENCE_END.split(whole) if found["old"] in s), whole)
            if not any(re.search(doubt, sentence) for doubt in known["doubts"]):
                start, end = (offset_in(node, at) for at in found.span("old"))
                new = phrase["new"].replace("$dtype", dtype)
                yield Edit(start, end, (new,), sees_to_comments=True)
                return
