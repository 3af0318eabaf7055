"""Find the docstrings and comments that speak of what a rewrite takes away, and name them."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from migrator.catalog.tables import table
from migrator.editing.comments import worth_keeping
from migrator.mojo.names.modules import Module
from migrator.mojo.syntax.edits import Edit, alone_on_its_lines
from migrator.mojo.syntax.nodes import is_docstring, line, parent, text, walk, within
from migrator.passes.conversions.proposal import Proposal
from migrator.passes.reporter import Reporter
from migrator.targets.claims import spellings


def name_stale_prose(reporter: Reporter, proposals: list[Proposal], reworded: list[Edit]) -> None:
    for proposal in proposals:
        function, known = proposal.codec.function, table("templates")["prose"]
        topics = [each.cause for each in proposal.verdict.causes]
        if proposal.casts:
            topics += ["by-hand", *({"nan-bits"} & set(proposal.accepted))]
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
    """Return whether a passage names a conversion's format, and a shift by some number of bits."""
    said, names = " ".join(map(text, passage)), "|".join(spellings(proposal.codec.form))
    has_name = re.search(rf"\b(?:{names})\b", said, re.IGNORECASE)
    return bool(has_name and re.search(r"(?:<<|>>) ?\d", said))


def _replaced_lines(proposal: Proposal) -> range:
    function = proposal.codec.function
    gone = (proposal.splice.old or [function.identifier]) if proposal.splice else [function.body]
    first = min(map(line, gone)) if proposal.splice else line(function.identifier) + 1
    return range(first, max(node.end_point[0] for node in gone) + 2)


def is_in_replaced_code(prose: Node, proposal: Proposal) -> bool:
    """Such a comment either goes with the code, or is carried over as it is."""
    is_among = prose.type == "comment" and line(prose) in _replaced_lines(proposal)
    return is_among and not proposal.repairs


def _passages(module: Module) -> list[list[Node]]:
    """Return each docstring, and each run of comments on adjacent lines."""
    passages: list[list[Node]] = []
    for node in walk(module.root):
        last = passages[-1][-1] if passages else None
        follows = last and (last.type, line(last)) == ("comment", line(node) - 1)
        if node.type == "comment" and follows and alone_on_its_lines(module.source, node):
            passages[-1].append(node)
        elif node.type == "comment" or (node.type == "expression_statement" and is_docstring(node)):
            passages.append([node])
    return passages


def passages_about(proposal: Proposal) -> Iterator[list[Node]]:
    """Yield its docstring, the comments next to its code or in it, and other prose about it."""
    function, replaced = proposal.codec.function, _replaced_lines(proposal)
    name = re.compile(rf"(?<!\w){re.escape(function.name)}(?!\w)")
    edited = set(map(line, proposal.splice.old)) if proposal.splice and proposal.repairs else set()
    changed = [cause.cause for cause in proposal.verdict.causes]
    for passage in _passages(function.module):
        first, below = passage[0], passage[-1].end_point[0] + 2
        if is_in_replaced_code(first, proposal):
            kept = worth_keeping(function.module, passage, function.body.text or b"", changed)
            if carried := [comment for comment in passage if text(comment).rstrip() in kept]:
                yield carried
            continue
        is_above = below in (line(function.node), replaced.start)
        is_beside = is_above or line(first) - 1 in edited
        is_own = parent(first) == function.body and first.type != "comment"
        is_heading = line(first) == 1 and _names_format(passage, proposal)
        is_named = not proposal.codec.region.nodes and any(name.search(text(n)) for n in passage)
        if is_beside or is_own or is_heading or (is_named and not within(first, function.body)):
            yield passage
