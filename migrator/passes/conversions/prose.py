"""Find the docstrings and comments that speak of what a rewrite takes away, and name them."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from migrator.catalog.tables import table
from migrator.mojo.syntax.edits import Edit
from migrator.mojo.syntax.nodes import is_docstring, line, parent, parts, text, walk, within
from migrator.passes.conversions.proposal import Proposal
from migrator.passes.reporter import Reporter
from migrator.targets.claims import spellings


def name_stale_prose(reporter: Reporter, proposals: list[Proposal], reworded: list[Edit]) -> None:
    for proposal in proposals:
        function, known = proposal.codec.function, table("templates")["prose"]
        topics = [each.cause for each in proposal.verdict.causes] + ["by-hand"] * (proposal.casts)
        pattern = re.compile(
            "|".join(f"(?:{known[each]})" for each in topics) or "$^", re.IGNORECASE
        )
        for comment in _beside_repairs(proposal):
            message = "this comment stands beside a repair, and may no longer be true"
            reporter.add("stale-comment", function.module, comment, message)
        for passage in passages_about(proposal):
            found = (hit for node in passage for hit in _hits(pattern, node))
            hits = [hit for hit in found if not any(e.start <= hit[0] < e.end for e in reworded)]
            if hits:
                quoted = ", ".join(list(dict.fromkeys(f'"{said}"' for _, said in hits))[:3])
                kind = "comment" if passage[0].type == "comment" else "docstring"
                message = (
                    f"this {kind} says {quoted}, which may no longer be true of {function.name}"
                )
                reporter.add("stale-comment", function.module, hits[0][0], message)


def _hits(pattern: re.Pattern[str], node: Node) -> Iterator[tuple[int, str]]:
    for found in pattern.finditer(text(node)):
        yield offset_in(node, found.start()), found[0].strip()


def offset_in(node: Node, position: int) -> int:
    """Return where a position in a node's text lies in its file."""
    return node.start_byte + len(text(node)[:position].encode(errors="surrogateescape"))


def _beside_repairs(proposal: Proposal) -> list[Node]:
    edited = {line(node) for node in proposal.splice.old} if proposal.splice else set()
    code = walk(proposal.codec.function.module.root) if proposal.repairs else ()
    edits = proposal.splice.edits if proposal.splice else []
    gone = {edit.end for edit in edits if edit.sees_to_comments}
    beside = (node for node in code if node.type == "comment" and line(node) in edited)
    return [node for node in beside if gone.isdisjoint(range(node.start_byte, node.end_byte + 1))]


def _names_format(passage: list[Node], proposal: Proposal) -> bool:
    """Return whether a passage says that a format's conversion shifts by some number of bits."""
    names = "|".join(spellings(proposal.codec.form))
    pattern = re.compile(rf"\b(?:{names})\b[^.\n]*(?:<<|>>) ?\d", re.IGNORECASE)
    return any(pattern.search(text(node)) for node in passage)


def passages_about(proposal: Proposal) -> Iterator[list[Node]]:
    """Its docstring, the comments next to it or to its edits, and other prose that is about it."""
    function, splice = proposal.codec.function, proposal.splice
    module = function.module
    gone = (
        splice.old if splice else [each for each in parts(function.body) if not is_docstring(each)]
    )
    gone = gone or [function.identifier]
    first, last = min(map(line, gone)), max(each.end_point[0] + 1 for each in gone)
    passages: list[list[Node]] = []
    for node in walk(module.root):
        if node.type == "comment" and (proposal.repairs or not first <= line(node) <= last):
            follows = (
                passages
                and passages[-1][-1].type == "comment"
                and line(passages[-1][-1]) == line(node) - 1
            )
            passages[-1:] = [[*passages[-1], node]] if follows else [*passages[-1:], [node]]
        elif node.type == "expression_statement" and is_docstring(node):
            passages.append([node])
    name = re.compile(rf"(?<!\w){re.escape(function.name)}(?!\w)")
    for each in passages:
        below = each[-1].end_point[0] + 2
        is_above = below == line(function.node) or (splice is not None and below == first)
        is_own = parent(each[0]) == function.body and each[0].type != "comment"
        is_named = not proposal.codec.region.nodes and any(name.search(text(e)) for e in each)
        is_heading = each is passages[0] and line(each[0]) == 1 and _names_format(each, proposal)
        is_below = bool(proposal.repairs) and line(each[0]) - 1 in map(line, gone)
        is_beside = is_above or is_below
        if is_beside or is_own or is_heading or (is_named and not within(each[0], function.body)):
            yield each
