"""Write a struct's section of dtype_helpers.mojo."""

import inspect
import re
import textwrap
from dataclasses import replace

from migrator.catalog.stdlib import spell_scalar
from migrator.editing import codegen
from migrator.editing.comments import comments_of, worth_keeping
from migrator.mojo.markers import write_marker
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import is_docstring, parts, text
from migrator.passes.conversions.bodies import new_body, paragraphs, stored_warning
from migrator.passes.conversions.proposal import Proposal, ends_of
from migrator.passes.structs.lifting import lifted_text
from migrator.passes.structs.migration import StructMigration
from migrator.passes.structs.site import Site
from migrator.passes.structs.supplied import supplied_text
from migrator.records import Verdict

_OF_MEMBERS = re.compile(
    r"(?ms)^ *```.*?^ *```\n"
    r"|^(?:Fields|Attributes|Methods|Examples?|Usage)[^\n]*:\n"
    r"(?: *```.*?^ *```\n|(?:[ \t-][^\n]*)?\n)*"
)
"""The parts of a docstring that speak of the struct's interface."""


def section(site: Site, migration: StructMigration) -> str:
    candidate = migration.candidate
    settings = {"target": candidate.name, "dtype": migration.form.dtype}
    for main in candidate.mains:
        settings["encode" if main.encodes else "decode"] = migration.helper(main.function)
        if (
            not main.encodes
            and len(main.reachable) == main.reachable[-1] + 1 < 1 << migration.form.bits
        ):
            settings["codes"] = str(len(main.reachable))
    declared = sorted(
        (each for each in migration.helpers if isinstance(each, Symbol)),
        key=lambda each: each.node.start_byte,
    )
    texts = [
        _generated(site, migration, each, migration.proposals[each])
        if each in migration.proposals
        else lifted_text(site, each)
        for each in declared
    ]
    texts += [
        supplied_text(site, migration, each)
        for each in list(migration.helpers)
        if isinstance(each, str)
    ]
    head = write_marker(settings) + "\n" + _account(site, migration.struct)
    head += "".join(f"{comment}\n" for comment in _remarks(site, migration))
    return "\n\n".join([head, *texts])


def _remarks(site: Site, migration: StructMigration) -> list[str]:
    """Return the comments of a struct that no helper takes along."""
    module, node = site.module, migration.struct.node
    moved = [member for member in migration.helpers if isinstance(member, Symbol)]
    theirs = {comment for member in moved for comment in comments_of(module, member.node)}
    own = [comment for comment in comments_of(module, node) if comment not in theirs]
    return worth_keeping(module, own, node.text or b"")


def _account(site: Site, struct: Symbol) -> str:
    """What a struct's docstring says of its format, as a comment; and its file's, if that goes."""
    others = [
        each
        for each, *_ in site.index.top(struct.module).values()
        if each.kind != "import" and each is not struct and not each.name.startswith("_")
    ]
    firsts = [parts(each)[0] for each in [struct.module.root] * (not others) + [struct.body]]
    told = [
        inspect.cleandoc(text(each).strip("r").strip("\"'"))
        for each in firsts
        if is_docstring(each)
    ]
    prose = _OF_MEMBERS.sub("", "\n\n".join(told).replace("\r", "") + "\n")
    paragraphs = dict.fromkeys(re.split(r"\n\s*\n", prose.strip()))
    lines = "\n\n".join(paragraphs).splitlines()
    return "".join(f"# {each}".rstrip() + "\n" for each in ["", *lines]) if lines else ""


def warn_in_docstring(
    site: Site, migration: StructMigration, decoder: Symbol, verdict: Verdict
) -> None:
    """Put the warning after the summary of a lifted decoder's docstring."""
    warning, first = stored_warning(migration.candidate, verdict), parts(decoder.body)[0]
    if warning is None or first.start_point[0] == decoder.identifier.start_point[0]:
        return
    source = site.module.source
    margin = source[source.rfind(b"\n", 0, first.start_byte) + 1 : first.start_byte].decode()[
        decoder.node.start_point[1] :
    ]
    lines = textwrap.fill(warning, 80, initial_indent=margin, subsequent_indent=margin)
    own = first.text or b""
    if not is_docstring(first):
        # It takes the last of the indentation, and so comes before any statement that is added.
        doc = f'"""Decode one {migration.name} code.\n\n{lines}\n{margin}"""\n{margin}'
        site.edit_range(first.start_byte - 1, first.start_byte, margin[-1:] + doc)
    elif own.endswith(b'"""'):
        gap = own.replace(b"\r\n", b"\n\r").find(b"\n\r\n\r" if b"\r" in own else b"\n\n")
        at = first.start_byte + (gap if gap >= 0 else len(own[:-3].rstrip()))
        site.edit_range(
            at, at, f"\n\n{lines}" + (f"\n{margin}" if gap < 0 and at == first.end_byte - 3 else "")
        )


def _generated(site: Site, migration: StructMigration, function: Symbol, proposal: Proposal) -> str:
    node, conversion = function.node, proposal.codec
    native = site.native_type(migration, node)
    ends = replace(
        ends_of(migration.candidate, conversion),
        bitcast=site.bitcast,
        format_name="" if migration.form.carrier else site.alias(migration),
    )
    body = new_body(site.edits, site.destination, proposal, ends)
    comments = worth_keeping(site.module, comments_of(site.module, node), node.text or b"")
    body = [*(c for c in comments if not any(line.endswith(c) for line in body)), *body]
    takes, gives = (
        ("Float32", native) if conversion.encodes else (native, spell_scalar(ends.float_dtype))
    )
    mojo, name = site.edits.mojo, migration.helper(function)
    header = "@always_inline\n" * ("always_inline" in function.decorators)
    header += f"{mojo.function_keyword} {name}({ends.argument}: {takes})"
    if all(map(function.raises, mojo.allowed)) and mojo.must_spell_raises:
        header += " raises"
    header += f" -> {gives}"
    return codegen.function(header, paragraphs(migration.candidate, proposal), body)
