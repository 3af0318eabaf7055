"""Write the body and the docstring of a conversion that is replaced."""

import re
from dataclasses import replace
from typing import Any

from tree_sitter import Node

from migrator.catalog.stdlib import spell_scalar
from migrator.catalog.tables import table
from migrator.editing.codegen import Ends
from migrator.editing.comments import above, comments_between, moved_text, worth_keeping
from migrator.editing.edit_set import EditSet, Import
from migrator.mojo.names.modules import Module
from migrator.mojo.syntax.edits import line_end
from migrator.mojo.types.infer import Index
from migrator.passes.conversions.proposal import Proposal
from migrator.records import Verdict
from migrator.targets.model import Candidate, Codec


def stored_warning(candidate: Candidate, verdict: Verdict) -> str | None:
    """What to tell someone who might read this decoder's codes with the native cast."""
    if not verdict.causes:
        return None
    cause = verdict.causes[0]
    count = f"{verdict.differing} code{'s' * (verdict.differing > 1)}"
    count = count if verdict.exact else f"at least {count}"
    return (
        f"Warning: a native {candidate.form.dtype} read takes {count} differently. "
        f"For example, {cause.input} is {cause.old_decimal} here and {cause.new_decimal} there."
    )


def paragraphs(candidate: Candidate, proposal: Proposal) -> list[str]:
    conversion, name = proposal.codec, candidate.name
    if conversion.encodes:
        how = table("templates")["roundings"][proposal.shape.rounding if proposal.shape else "even"]
        doc = [f"Encode a Float32 as {name}, rounding {how}."]
    else:
        doc = [f"Decode {name} to a {spell_scalar(conversion.gives.dtype)}."]
    warning = stored_warning(candidate, conversion.analysis.against_native)
    return (
        [*doc, warning]
        if warning and not conversion.encodes and proposal.verdict.equivalent
        else doc
    )


_LIBRARY = {"bitcast": "memory", "isnan": "math", "isinf": "math", "inf": "math", "nan": "math"}


def with_library(edits: EditSet, homes: list[Module], ends: Ends) -> Ends:
    """With the names by which the library's functions can be called in these files."""
    names: dict[str, Any] = {each: edits.library_name(each, homes) for each in _LIBRARY}
    return replace(ends, **names)


def _want_library(edits: EditSet, path: str, lines: list[str], ends: Ends) -> None:
    for name, module in _LIBRARY.items():
        spelled = getattr(ends, name)
        if any(re.search(rf"(?<![\w.]){spelled}[\[(]", each) for each in lines):
            edits.wants[path].setdefault(spelled, Import(name, module=edits.mojo.library(module)))


def put_splice(edits: EditSet, proposal: Proposal) -> None:
    module, splice = proposal.codec.function.module, proposal.splice
    assert splice
    edits.replacements[module] += splice.edits
    if splice.removed:
        edits.removed[module] += splice.removed
        kept = [comment for node in splice.removed for comment in _trailing(module, node)]
        first = min(edit.start for edit in splice.edits)
        edits.replacements[module].append(above(module, first, kept))
    _want_library(edits, module.path, splice.lines, with_library(edits, [module], Ends("", "")))


def _trailing(module: Module, statement: Node) -> list[str]:
    """Return what is worth keeping of the comments on the lines of a statement that goes."""
    end = line_end(module.source, statement.end_byte - 1)
    comments = comments_between(module, statement.start_byte, end)
    return worth_keeping(module, comments, statement.text or b"")


def in_struct(index: Index, old: Codec, lines: list[str]) -> list[str]:
    """An encoder's lines, with each code that they return put into its struct."""
    assert old.gives.struct
    field, held, made = index.fields(old.gives.struct)[0].name, old.gives.dtype, []
    for at, each in enumerate(lines, 1):
        margin, returns, code = each.partition("return ")
        if not returns:
            made.append(each)
        elif old.function.name == "__init__":
            made += [f"{margin}self.{field} = {code}", *[f"{margin}return"] * (at < len(lines))]
        else:  # A literal might choose a constructor that takes a number.
            typed = (
                f"{spell_scalar(held)}({code})"
                if code[0].isdigit() and not old.gives.builtin
                else code
            )
            raw = (
                e.inputs[0] for e in index.members(old.gives.struct).get("__init__", []) if e.inputs
            )
            keyword = next(
                (
                    f"{e.name}="
                    for e in raw
                    if e.keyword_only
                    and index.annotated(old.function.module, e.annotation).dtype == held
                ),
                "",
            )
            made.append(f"{margin}return Self({keyword}{typed})")
    return made


def new_body(edits: EditSet, path: str, proposal: Proposal, ends: Ends) -> list[str]:
    """The lines of a rewritten conversion in the file `path`, whose imports are asked for."""
    module, scaling = proposal.codec.function.module, proposal.scaling
    homes = [each for each in (module, edits.index.modules.all.get(path)) if each]
    ends = replace(with_library(edits, homes, ends), bitcast=ends.bitcast)
    lines = proposal.body(ends)
    _want_library(edits, path, lines, ends)
    guards = [moved_text(edits, module, each) for each in (scaling.guards if scaling else ())]
    return [*"\n".join(guards).splitlines(), *lines]
