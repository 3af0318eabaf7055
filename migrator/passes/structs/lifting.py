"""Turn a struct's method or constant into a free one, keeping its text and comments."""

import re

from tree_sitter import Node

from migrator.catalog.stdlib import is_standard
from migrator.editing.comments import comments_above, rescued
from migrator.editing.edit_set import Import
from migrator.mojo.names.modules import location
from migrator.mojo.names.scopes import is_reference
from migrator.mojo.names.symbols import External, Namespace, Symbol
from migrator.mojo.syntax.edits import (
    Edit,
    Span,
    alone_on_its_lines,
    indentation,
    line_end,
    render,
)
from migrator.mojo.syntax.identifiers import bare, fresh
from migrator.mojo.syntax.nodes import (
    child,
    code_only,
    encoded,
    field_text,
    is_docstring,
    parent,
    parts,
    statements,
    text,
    walk,
    within,
    words,
)
from migrator.mojo.types.model import builtin_type
from migrator.passes.structs.migration import StructMigration
from migrator.passes.structs.site import Site


def prepare(site: Site, migration: StructMigration, member: Symbol) -> None:
    """Add the edits that free a member from its struct. Call it before the rules run."""
    source, node = site.module.source, member.node
    site.edit(member.identifier, migration.helper(member))
    for each in node.named_children:
        if each.type == "decorator" and text(parts(each)[0]).partition("(")[0] in (
            "staticmethod",
            "implicit",
        ):
            following = each.next_sibling
            site.edit_range(each.start_byte, following.start_byte if following else each.end_byte)
    if member.kind == "constant":
        site.edit(child(node, "kind"), "comptime")
    elif member.takes_self:
        _free_self(site, migration, member)
    margin = indentation(source, node).encode()
    literals = [
        each
        for each in walk(node)
        if each.type in ("string", "template_string")
        and each.start_point[0] != each.end_point[0]
        and not is_docstring(parent(each))
    ]
    for match in re.compile(rb"\n" + re.escape(margin)).finditer(
        source, node.start_byte, node.end_byte
    ):
        if not any(each.start_byte < match.start() < each.end_byte for each in literals):
            site.edit_range(match.start() + 1, match.end())


def _free_self(site: Site, migration: StructMigration, method: Symbol) -> None:
    formal, node = method.formals[0], method.node
    builds = formal.convention == "out"
    name = fresh("result" if builds else "value", "in", _local_words(method))
    native = site.native_type(migration, node)
    *earlier, statement = statements(method.body) or [method.body]
    place = field_text(statement, "left") if statement.type == "assignment" else ""
    sets_field = place in ("self", f"self.{migration.raw.name}")
    stored = statement.child_by_field_name("right") if builds and sets_field else None
    said = b" ".join(code_only(each.text or b"") for each in (*earlier, stored) if each)
    if stored is not None and words(said).isdisjoint([b"self", b"return"]):
        following = formal.node.next_named_sibling
        site.edit_range(
            formal.node.start_byte,
            following.start_byte if following else child(node, "signature").end_byte - 1,
        )
        colon = next(each for each in reversed(node.children) if each.type == ":")
        site.edit(colon, f" -> {native}:")
        site.consume(statement, *walk(child(statement, "left")))
        if place == "self":
            site.edit_range(statement.start_byte, stored.start_byte, "return ")
        else:
            bits = site.from_stored(migration, stored)
            site.edit(statement, "return ", *bits)
        return
    if formal.convention == "deinit":
        site.edit(child(formal.node, "convention"), "var")
    identifier = child(formal.node, "name")
    site.edit(identifier, name if formal.annotation else f"{name}: {native}")
    for each in walk(node):
        if each.type == "identifier" and text(each) == text(identifier) and is_reference(each):
            found = site.index.lookup(site.module, formal.name, each)
            if not isinstance(found, Symbol) or found.node == formal.node:
                site.edits.late[site.module].append(Edit(each.start_byte, each.end_byte, (name,)))
    if formal.convention in ("", "read", "imm") and not migration.form.carrier:
        _read_bits_once(site, migration, method, name)
    first = parts(method.body)[0]
    section = (
        re.search(rb"\n[ \t]*Args:[ \t]*\r?\n([ \t]*)", first.text or b"")
        if is_docstring(first)
        else None
    )
    if section and not builds:
        margin = section[1][len(indentation(site.module.source, node)) :].decode()
        at = first.start_byte + section.end()
        site.edit_range(at, at, f"{name}: The {migration.name} value.\n{margin}")


def _read_bits_once(site: Site, migration: StructMigration, method: Symbol, value: str) -> None:
    """The raw field becomes a local, where several statements read it."""
    field, body = f"{method.formals[0].name}.{migration.raw.name}", statements(method.body)
    reads = [e for e in walk(method.body) if e.type == "attribute" and text(e) == field]
    is_nested = any(each.type == "function_definition" for each in walk(method.body))
    if len(reads) < 3 or is_nested or not alone_on_its_lines(site.module.source, body[0]):
        return
    taken = {value.encode(), *_local_words(method)}
    name = next((e for e in (migration.raw.name, "bits", "code") if e.encode() not in taken), None)
    name = name or fresh("raw", "bits", taken)
    first = next(
        node
        for node in method.body.named_children
        if not is_docstring(node) and alone_on_its_lines(site.module.source, node)
    )
    margin = indentation(site.module.source, body[0]).removeprefix(
        indentation(site.module.source, method.node)
    )
    bits = site.to_bits(migration, method.node, [value])
    site.edit_range(first.start_byte, first.start_byte, f"var {name} = ", *bits, f"\n{margin}")
    migration.reads_bits.add(method)
    for each in reads:
        site.consume(*walk(each))
        site.edit(each, name)


def _local_words(method: Symbol) -> set[bytes]:
    """The names that a method uses, other than as members."""
    return words(re.sub(rb"\.\s*`?\w+`?", b"", code_only(method.node.text or b"")))


def carry_names(site: Site, migration: StructMigration, member: Symbol) -> None:
    """Ask for the module-level names that a member uses, wherever it ends up."""
    module, index = site.module, site.index
    for node in walk(member.node) if site.destination != module.path else ():
        if (
            node.type != "identifier"
            or node.id in site.consumed
            or not is_reference(node)
            or node == member.identifier
        ):
            continue
        name = text(node)
        binding = index.binding(module, name, node)
        if (
            isinstance(binding, Symbol)
            and binding.module is module
            and binding not in index.top(module).get(name, ())
        ):
            continue
        if isinstance(binding, Symbol) and _moves_along(site, migration, binding):
            continue
        origin = _origin(site, migration, node, binding)
        rivals = {
            each.struct.module for each in site.migrations.values() if each.path == migration.path
        }
        there = index.modules.all.get(site.destination)
        if origin is None and there and name in index.top(there) and isinstance(binding, External):
            site.block(
                migration, node, f"{there.path} gives `{name}` another meaning than it has here"
            )
        if origin is not None:
            wants = site.edits.wants[site.destination]
            spelled = next((known for known, each in wants.items() if _is_same(each, origin)), None)
            if spelled is None:
                # The name must mean the same to all the code that shares the file.
                meaning = index.lookup(module, name, node)
                users = [
                    each
                    for each in (*rivals, there)
                    if each and each is not module and each.mentions(name.encode())
                ]
                clash = name in wants or any(
                    index.lookup(each, name, each.root) != meaning for each in users
                )
                spelled = fresh(name, "imported", migration.taken) if clash else name
                wants[spelled] = origin
            if spelled != name:
                site.edits.late[module].append(Edit(node.start_byte, node.end_byte, (spelled,)))


def _is_same(first: Import, second: Import) -> bool:
    """The library's modules can be spelled with and without `std.`."""
    bare = [each._replace(module=each.module.removeprefix("std.")) for each in (first, second)]
    return first == second or (bare[0] == bare[1] and is_standard(bare[0].module))


def _moves_along(site: Site, migration: StructMigration, symbol: Symbol) -> bool:
    """A private declaration goes with the helpers, if it serves nothing that stays."""
    fellows = [each for each in site.migrations.values() if each.path == migration.path]
    if any(symbol in each.helpers for each in fellows):
        return True
    modules, name = site.index.modules, encoded(symbol.identifier)
    elsewhere = [*modules.importing(symbol.module.stem), modules.all.get(migration.path)]
    elsewhere += [each.struct.module for each in fellows]
    if any(each and each is not symbol.module and each.mentions(name) for each in elsewhere):
        return False
    reached, leaving = [symbol], [each.struct for each in fellows]
    for each in reached:
        is_plain = each.kind in ("function", "constant") and not each.overloads[1:]
        if not (is_plain and bare(each.name).startswith("_")) or any(
            encoded(s.identifier) in words(code_only(each.node.text or b""))
            for s in site.migrations
        ):
            return False
        for use in each.module.occurrences([encoded(each.identifier)]):
            tops = (e for listed in site.index.top(each.module).values() for e in listed)
            user = next((e for e in tops if within(use, e.node)), None)
            if user is None:
                return False
            reached += [user] * (user not in reached and user not in leaving)
    migration.helpers[symbol] = symbol.name
    return True


def _origin(
    site: Site, migration: StructMigration, node: Node, binding: Symbol | Namespace | External
) -> Import | None:
    module, index = site.module, site.index
    entity = index.follow(binding) if isinstance(binding, Symbol) else binding
    if isinstance(entity, Symbol):
        return (
            None if entity in site.migrations else Import(entity.name, location(entity.module.path))
        )
    if isinstance(entity, External) and (entity.candidates or entity.module == "?"):
        site.block(migration, node, f"`{entity.name}` {entity.doubt or 'is imported in a cycle'}")
    if isinstance(binding, Symbol) and binding.module is module:
        statement = parent(binding.node)
        return Import(field_text(binding.node, "name"), module=field_text(statement, "module"))
    if isinstance(entity, External) and entity.module:
        return Import(entity.name, module=entity.module)
    is_member = text(node) in index.members(migration.struct) and parent(node).type != "call"
    if isinstance(entity, Namespace) or (is_member and not builtin_type(text(node))):
        site.block(migration, node, f"cannot tell how to import `{text(node)}` for the lifted code")
    for statement in index.star_imports(module, module.root):
        source = field_text(statement, "module")
        if not any(index.modules.locate(module, source)):
            site.edits.wants[site.destination][f"*{source}"] = Import("*", module=source)
    return None


def lifted_text(site: Site, member: Symbol) -> str:
    source, node = site.module.source, member.node
    end = node.end_byte + len(source[node.end_byte : line_end(source, node.end_byte)].rstrip())
    comments = "".join(f"{text(comment)}\n" for comment in comments_above(site.module, node))
    made = [e for e in site.edits.edits_of(site.module) if node.start_byte <= e.start <= end]
    made += rescued(site.module, made, indentation(source, node))
    body = render(source, made, Span(node.start_byte, end))
    return comments + body.replace(b"\r\n", b"\n").decode(errors="surrogateescape") + "\n"
