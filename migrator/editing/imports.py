"""The one pass that settles imports, drops what a migration orphaned, and deletes emptied files."""

import re
from collections import Counter, defaultdict

from tree_sitter import Node

from migrator.catalog.stdlib import is_standard
from migrator.editing import spelling
from migrator.editing.comments import comments_between, heads_nothing, worth_keeping
from migrator.editing.edit_set import EditSet
from migrator.editing.spelling import import_statements, imported_names
from migrator.mojo.markers import target_markers
from migrator.mojo.names.modules import Module, Modules, location
from migrator.mojo.names.scopes import is_reference
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.edits import (
    Edit,
    indentation,
    insert,
    line_end,
    line_start,
    remove_statements,
    render,
)
from migrator.mojo.syntax.identifiers import bare, spell, steps
from migrator.mojo.syntax.nodes import (
    code_only,
    encoded,
    field_text,
    is_docstring,
    parent,
    parts,
    statements,
    text,
    word_list,
)
from migrator.mojo.types.infer import Index

_COMMENT_LINES = re.compile(rb"(?:#.*\n)+")
_MEMBER = re.compile(rb"\.[A-Za-z_]\w*")


def settle(edits: EditSet) -> tuple[dict[str, bytes | None], Modules]:
    """The final text of every file that changes, with None for one that goes; and the new tree."""
    files = edits.rendered()
    index = Index(edits.index.modules.changed(files))
    touched = [index.modules.all[path] for path, source in files.items() if source is not None]
    doomed: dict[Module, list[Node]] = defaultdict(list)
    for module in touched:
        stale = edits.stale_imports.get(module.path, set())
        doomed[module] = [
            name
            for statement in (import_statements(module) if stale else ())
            for name in imported_names(statement)
            if (field_text(statement, "module"), field_text(name, "name")) in stale
        ]
    anchors = {module: [parent(name) for name in names] for module, names in doomed.items()}
    emptied = [module for module in touched if _prune(edits, index, module, doomed)]
    inherited: dict[str, list[Edit]] = defaultdict(list)
    for module in emptied:
        files[module.path] = None
        if module.path in edits.heirs:
            path, section = edits.heirs[module.path]
            inherited[path].append(_bequest(module, index.modules.all[path], section))
    for module in list(doomed):
        if module not in emptied:
            made = _edits(edits, index, module, doomed[module], anchors.get(module, []))
            made += inherited[module.path]
            files[module.path] = _ended_as_before(edits, module, render(module.source, made))
    return files, index.modules.changed(files)


def _bequest(emptied: Module, heir: Module, section: str) -> Edit:
    """Put the comments that are left in an emptied file at the head of a section of helpers."""
    comments = comments_between(emptied, 0, len(emptied.source))
    kept = worth_keeping(emptied, comments, emptied.source)
    marker = next(found for found in heir.target_markers if found.settings["target"] == section)
    head = _COMMENT_LINES.match(heir.source, marker.start)
    return insert(head.end() if head else marker.end, "".join(f"{line}\n" for line in kept))


def _ended_as_before(edits: EditSet, module: Module, source: bytes) -> bytes:
    old = edits.index.modules.all.get(module.path)
    is_open = old is not None and old.source and not old.source.endswith(b"\n")
    return source.rstrip(b"\r\n") if is_open else source


def _prune(edits: EditSet, index: Index, module: Module, doomed: dict[Module, list[Node]]) -> bool:
    """Mark the imports and private declarations that lost their last use. Is nothing else left?"""
    old = edits.index.modules.all.get(module.path)
    if old is None or module.stem == "__init__":
        return False
    before, now = (Counter(_names_in(each.source)) for each in (old, module))
    bound: dict[bytes, list[Node]] = defaultdict(list)
    for statement in import_statements(module):
        for name in imported_names(statement):
            bound[encoded(name.child_by_field_name("alias") or parts(parts(name)[0])[0])].append(
                name
            )
    for symbol in index.declarations(module):
        private = (
            bare(symbol.name).startswith("_")
            and not bare(symbol.name).startswith("__")
            and "export" not in symbol.decorators
        )
        if private and symbol.kind in ("function", "constant") and symbol.owner is None:
            bound[symbol.name.encode()].append(symbol.node)
    outside: tuple[set[bytes], list[tuple[Module, Node]]] | None = None
    while orphans := [
        name
        for name, nodes in bound.items()
        if before[name] > now[name] == sum(_mentions(node, name) for node in nodes)
        and nodes[0] not in doomed[module]
    ]:
        outside = outside or _used_outside(edits, index, module, doomed)
        for orphan in orphans:
            nodes = bound.pop(orphan)
            for node in nodes if orphan not in outside[0] else ():
                doomed[module].append(node)
                now.subtract(_names_in(node.text or b"") if node.type != "imported_name" else ())
    left = [
        each
        for each in statements(module.root)
        if not each.type.startswith("import_") and each not in doomed[module]
    ]
    if (
        left
        or target_markers(module.source)
        or old not in edits.removed
        or module.path in index.modules.links.values()
    ):
        return False
    used, links = outside or _used_outside(edits, index, module, doomed)
    if used or any(not edits.project.editable(importer.path) for importer, _ in links):
        return False
    for importer, node in links:
        doomed[importer].append(node)
    return True


def _names_in(code: bytes) -> list[bytes]:
    """Its words, less those behind a dot."""
    return word_list(_MEMBER.sub(b" ", code_only(code)))


def _mentions(node: Node, name: bytes) -> int:
    """How often a name stands in its own declaration, or in the module path of its import."""
    path = field_text(parent(node), "module") if node.type == "imported_name" else ""
    return _names_in((node.text or b"") + b" " + path.encode(errors="surrogateescape")).count(name)


def _used_outside(
    edits: EditSet, index: Index, module: Module, doomed: dict[Module, list[Node]]
) -> tuple[set[bytes], list[tuple[Module, Node]]]:
    """The names that other files take from a module, and their imports of the module as a whole."""
    here = location(module.path)
    own = {name.encode() for name in index.top(module)}
    used = {
        each.name.encode()
        for wants in edits.wants.values()
        for each in wants.values()
        if each.location == here
    }
    links = []
    for other in index.modules.importing(module.stem):
        if other is module:
            continue
        if other.problem:
            used |= set(filter(other.mentions, own))
            continue
        for statement in import_statements(other, module.stem):
            source = field_text(statement, "module")
            names = [
                each for each in imported_names(statement) if each not in doomed.get(other, ())
            ]
            if module.stem in source and _reaches(index, other, source, here):
                used |= {field_text(each, "name").encode() for each in names}
                if statement.children[-1].type == "wildcard":
                    links.append((other, statement))
                    offered = own if other.stem == "__init__" else set(filter(other.mentions, own))
                    is_declared = {
                        n.encode() for n, s in index.top(module).items() if s[0].kind != "import"
                    }
                    used |= {
                        name
                        for name in offered - {n.encode() for n in index.top(other)}
                        if name in is_declared or other.mentions(name)
                    }
            for each in names:
                dotted = f"{source}{'.' * (source.strip('.') != '')}{field_text(each, 'name')}"
                if dotted.endswith(spell(module.stem)) and _reaches(index, other, dotted, here):
                    links.append((other, each))
                    used |= _members_named(other, field_text(each, "alias") or module.stem)
    return used, links


def _members_named(module: Module, holder: str) -> set[bytes]:
    """The names that follow `holder.` anywhere in a file."""
    pattern = rb"(?<!\w)%s`?\s*\.\s*(\w+|`[^`\n]*`)" % re.escape(bare(holder).encode())
    found = re.findall(pattern, code_only(module.source))
    return {spell(each.decode(errors="replace")).encode() for each in found}


def _reaches(index: Index, importer: Module, dotted: str, here: str) -> bool:
    modules = index.modules
    goal = modules.at(here)
    return any(
        modules.at(each) is goal for tier in modules.locate(importer, dotted)[:1] for each in tier
    )


def _edits(
    edits: EditSet, index: Index, module: Module, doomed: list[Node], anchors: list[Node]
) -> list[Edit]:
    source = module.source
    removed = [node for node in doomed if node.type != "imported_name"]
    made: list[Edit] = []
    needs, merged = _needs(edits, index, module, doomed, anchors), []
    for anchor, wanted in needs.items():
        for statement in _visible_imports(module, anchor):
            path = field_text(statement, "module")
            kept = [text(each) for each in imported_names(statement) if each not in doomed]
            if (
                kept
                and path in wanted
                and statement not in merged
                and b"#" not in (statement.text or b"")
            ):
                listed = kept + wanted.pop(path)
                listed = sorted(listed) if kept == sorted(kept) else listed
                made.append(spelling.relisted(source, statement, listed))
                merged.append(statement)
    touched = (parent(node) for node in doomed if node.type == "imported_name")
    for statement in (each for each in dict.fromkeys(touched) if each not in merged):
        names = [each for each in imported_names(statement) if each in doomed]
        if len(names) == len(imported_names(statement)):
            removed.append(statement)
        else:
            made += spelling.drop_names(source, statement, names)
    for anchor, wanted in needs.items():
        made += _additions(module, anchor, wanted, removed)
    return _with_remarks(module, [*remove_statements(source, removed), *made])


def _with_remarks(module: Module, edits: list[Edit]) -> list[Edit]:
    """Where an import or a private declaration goes, leave the comments that say something more."""
    source, result = module.source, []
    for edit in edits:
        comments = comments_between(module, edit.start, edit.end)
        kept = worth_keeping(module, comments, source[edit.start : edit.end])
        if kept and not heads_nothing(source, kept, edit.end):
            gone = source[edit.start : edit.end]
            first = line_start(source, edit.end - len(gone.lstrip()))
            opening = source[first : line_end(source, first)]
            margin = opening[: len(opening) - len(opening.lstrip())].decode()
            lines = "".join(f"{margin}{line}\n" for line in kept)
            blank = "\n" * source.count(b"\n", edit.start, first)
            edit = Edit(edit.start, edit.end, (blank, lines, *edit.pieces))
        result.append(edit)
    return result


def _visible_imports(module: Module, anchor: Node | None) -> list[Node]:
    """Those that hold in the place of an old import, or at the top of the file."""
    scope = parent(anchor) if anchor else module.root
    return [
        each
        for each in parts(scope)
        if each.type.startswith("import_")
        and (scope.type == "module" or (anchor and each.start_byte <= anchor.start_byte))
    ]


def _additions(
    module: Module,
    anchor: Node | None,
    wanted: dict[str, list[str]],
    removed: list[Node],
) -> list[Edit]:
    """New imports stand where the old one stood; the standard library's go with their kind."""
    source, scope = module.source, parent(anchor) if anchor else module.root
    leading = _leading(_visible_imports(module, anchor))
    standard = [
        each for each in leading if is_standard(spelling.sources(each)[0]) and each not in removed
    ]
    margin = indentation(source, anchor) if anchor else ""
    is_sorted = standard == sorted(standard, key=spelling.sources)
    made, lines = [], ""
    for path, names in sorted(wanted.items(), key=lambda item: (not is_standard(item[0]), item[0])):
        statement = spelling.statement_text(path, names, margin)
        emptied = [old for old in leading if old in removed and spelling.sources(old) == [path]]
        later = [old for old in standard if is_sorted and spelling.sources(old)[0] > path]
        if emptied:
            made += _placed(module, emptied[0], statement, removed)
        elif is_standard(path) and later and scope.type == "module":
            made.append(insert(line_start(source, later[0].start_byte), statement))
        elif is_standard(path) and standard and scope.type == "module":
            made += _placed(module, standard[-1], statement, removed)
        elif is_standard(path) and leading and leading[0] not in removed and scope.type == "module":
            made.append(insert(line_start(source, leading[0].start_byte), statement))
        else:
            lines += statement
    return made + (
        _placed(module, anchor or next(reversed(leading), None), lines, removed) if lines else []
    )


def _leading(imports: list[Node]) -> list[Node]:
    """The first unbroken run of imports."""
    for number, each in enumerate(imports[1:], 1):
        above = each.prev_named_sibling
        while above is not None and above.type == "comment":
            above = above.prev_named_sibling
        if above != imports[number - 1]:
            return imports[:number]
    return imports


def _placed(module: Module, after: Node | None, lines: str, removed: list[Node]) -> list[Edit]:
    source = module.source
    if after is not None and after in removed:
        removed.remove(after)
        return [Edit(after.start_byte, after.end_byte, (lines.strip(),))]
    if after is not None:
        at = line_end(source, after.end_byte)
        return [insert(at, lines if source.endswith(b"\n", 0, at) else "\n" + lines.rstrip("\n"))]
    first = next(iter(parts(module.root)), None)
    if first is not None and is_docstring(first):
        return [insert(line_end(source, first.end_byte), "\n" + lines)]
    header = re.match(rb"(?:\xef\xbb\xbf)?(?:(?:#[^\n]*\n)+(?:\r?\n)+)?", source)
    return [insert(header.end() if header else 0, lines + "\n\n")]


def _needs(
    edits: EditSet, index: Index, module: Module, doomed: list[Node], anchors: list[Node]
) -> dict[Node | None, dict[str, list[str]]]:
    """For each place of an old import, or None for the top of the file, what to import there."""
    top = next((each for each in anchors if parent(each).type == "module"), None)
    local = [(each, parent(each)) for each in anchors if parent(each).type == "block"]
    before = edits.index.modules
    model = before.all.get(module.path) or Module(module.path, b"")
    needs: dict[Node | None, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, origin in sorted(edits.wants.get(module.path, {}).items()):
        places: set[Node | None] = set()
        if name in edits.exports.get(module.path, ()) or origin.name == "*":
            places |= (
                {top} if not _is_bound(index.top(module).get(name, [None])[-1], doomed) else set()
            )
        for node in module.occurrences([steps(name)[0].encode()]):
            if top in places:
                break
            if is_reference(node) and not _is_bound(_binding(index, module, node, doomed), doomed):
                above = (
                    each
                    for each, block in local[::-1]
                    if each.end_byte < node.start_byte < block.end_byte
                )
                places.add(next(above, top))
        if not places:
            continue
        path = (
            origin.module
            if origin.location is None
            else spelling.module_path(before, model, origin.location, edits.usual_root)
        )
        renamed = origin.name not in (name, "*") and not origin.name.startswith(name + ".")
        for place in {top} if top in places else places:
            needs[place][path].append(f"{origin.name} as {name}" if renamed else origin.name)
    return needs


def _binding(index: Index, module: Module, node: Node, doomed: list[Node]) -> Symbol | None:
    found = index.binding(module, text(node), node)
    if not isinstance(found, Symbol) or found.module is not module:
        return None
    return next((each for each in found.overloads if each.node not in doomed), None)


def _is_bound(symbol: Symbol | None, doomed: list[Node]) -> bool:
    return symbol is not None and symbol.node not in doomed
