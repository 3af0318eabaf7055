"""Put a conversion's new code in its function, and keep the signature."""

import re
from dataclasses import replace

from migrator.editing import codegen
from migrator.editing.comments import comments_between, worth_keeping
from migrator.editing.edit_set import EditSet
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.edits import Edit, indentation, indented_like, line_end, line_start
from migrator.mojo.syntax.nodes import is_docstring, parts
from migrator.passes.conversions.bodies import new_body, paragraphs, put_splice
from migrator.passes.conversions.proposal import Proposal, ends_of
from migrator.passes.conversions.rewording import rewordings
from migrator.passes.model import Decision, Result
from migrator.targets.model import Candidate

_WARNING = re.compile(rb"(?s)(\s*Warning: a native .*?\sthere\.)(\s*(?=\"\"\"))?")


def replace_bodies(given: EditSet, decisions: list[Decision]) -> Result:
    edits = given.copy()
    for decision in decisions:
        for proposal in decision.proposals.values():
            if proposal.splice:
                put_splice(edits, proposal)
                _drop_warning(edits, decision.candidate, proposal)
            else:
                _replace_body(edits, decision.candidate, proposal)
    for module, reworded in rewordings(decisions).items():
        edits.replacements[module] += reworded
    return Result(edits)


def _drop_warning(edits: EditSet, candidate: Candidate, proposal: Proposal) -> None:
    """A helper's docstring may count the codes that it reads in its own way. A repair ends that."""
    function = proposal.codec.function
    first = parts(function.body)[0]
    found = _WARNING.search(first.text or b"") if candidate.marked and is_docstring(first) else None
    if found:
        leaves_one_line = b"\n" not in found.string[: found.start()]
        span = found.span() if leaves_one_line else found.span(1)
        start, end = (first.start_byte + offset for offset in span)
        edits.replacements[function.module].append(Edit(start, end))


def _replace_body(edits: EditSet, candidate: Candidate, proposal: Proposal) -> None:
    function = proposal.codec.function
    module, source = function.module, function.module.source
    bitcast = edits.library_name("bitcast", [module])
    ends = replace(ends_of(candidate, proposal.codec), bitcast=bitcast)
    lines = new_body(edits, module.path, proposal, ends)
    first = parts(function.body)[0]
    margin = indentation(source, first)
    is_on_header_line = bool(
        source[line_start(source, first.start_byte) : first.start_byte].strip()
    )
    if is_on_header_line:
        margin += "    "

    start, end = _after_header(function), _with_comment(source, function.body.end_byte)
    if is_docstring(first) and not candidate.marked:
        start = _with_comment(source, first.end_byte)
    inside, changed = comments_between(module, start, end), proposal.verdict.causes
    comments = worth_keeping(module, inside, source[start:end], [c.cause for c in changed])
    lines = [*(comment for comment in comments if not _is_among(comment, lines)), *lines]
    if candidate.marked:
        lines = [*codegen.docstring(paragraphs(candidate, proposal)).splitlines(), *lines]
    text = "".join(f"\n{margin}{each}" if each else "\n" for each in indented_like(source, lines))
    edits.replacements[module].append(Edit(start, end, (text,), sees_to_comments=True))


def _is_among(comment: str, lines: list[str]) -> bool:
    return any(line.endswith(comment) for line in lines)


def _after_header(function: Symbol) -> int:
    colon = next(each for each in reversed(function.node.children) if each.type == ":")
    return _with_comment(function.module.source, colon.end_byte)


def _with_comment(source: bytes, offset: int) -> int:
    """Return the end of a comment that follows an offset on its line, or else the offset."""
    rest = source[offset : line_end(source, offset)].rstrip()
    return offset + len(rest) if rest.lstrip().startswith(b"#") else offset
