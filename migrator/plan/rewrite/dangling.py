"""Find references that resolved before a migration, and would lead nowhere after it."""

from collections import Counter
from collections.abc import Iterable, Iterator

from tree_sitter import Node

from migrator.editing.edit_set import EditSet
from migrator.mojo.names.modules import Module
from migrator.mojo.names.scopes import is_reference, standard_name
from migrator.mojo.names.symbols import Entity, External, Namespace, Symbol
from migrator.mojo.syntax.nodes import child, field_text, parent, text
from migrator.mojo.types.infer import Index
from migrator.mojo.types.model import Type
from migrator.passes.structs.migration import StructMigration

_NATIVE_MEMBERS = ("cast", "copy")
"""What new code itself calls on a native value."""


def dangling_names(
    edits: EditSet,
    index: Index,
    files: dict[str, bytes | None],
    migrations: dict[Symbol, StructMigration],
) -> Iterator[tuple[Module, Node]]:
    """Each new dangling name, in edited files and others. `index` is of the result."""
    before = edits.index
    gone = {struct.name for struct in migrations}
    unimported: set[str] = set()
    for path, source in files.items():
        if old := before.modules.all.get(path):
            new = {} if source is None else index.top(index.modules.all[path])
            for name, (symbol, *_) in before.top(old).items():
                if name not in new:
                    is_own = isinstance(before.follow(symbol), Symbol)
                    (gone if is_own else unimported).add(name)
            gone |= {old.stem} if source is None else set()
    members = {name for struct in migrations for name in before.members(struct)} - {
        *_NATIVE_MEMBERS
    }
    only_members = members - gone - unimported
    natives = {migration.native for migration in migrations.values()}
    edited = [index.modules.all[path] for path, source in files.items() if source is not None]
    anywhere, in_edited = (set(map(_bytes, each)) for each in (gone, gone | unimported | members))
    others = index.modules.mentioning(anywhere)

    def dangling(of: Index, module: Module, names: Iterable[bytes]) -> list[Node]:
        return [
            node
            for node in (module.occurrences(names) if not module.problem else ())
            if (text(node) not in only_members or parent(node).type == "attribute")
            and _dangles(of, module, node, natives if text(node) in members else set())
        ]

    for module in dict.fromkeys([*edited, *others]):
        names = module.words & (in_edited if module.path in files else anywhere)
        wants = edits.wants.get(module.path, ())
        # What resolves at the top of a file resolves everywhere in it.
        names |= {_bytes(n) for n in wants if _is_lost(index.lookup(module, n, module.root))}
        if found := dangling(index, module, names):
            sources = [
                migration.struct.module
                for migration in migrations.values()
                if migration.path == module.path
            ]
            sources += filter(None, [before.modules.all.get(module.path)])
            suspects = {_bytes(text(each)) for each in found}
            known = Counter(text(n) for each in sources for n in dangling(before, each, suspects))
            now = Counter(map(text, found))
            yield from ((module, each) for each in found if now[text(each)] > known[text(each)])


def _bytes(name: str) -> bytes:
    return name.encode(errors="surrogateescape")


def _is_lost(entity: Entity) -> bool:
    return isinstance(entity, External) and not (entity.module and standard_name(entity))


def _dangles(index: Index, module: Module, node: Node, natives: set[Type]) -> bool:
    above, name = parent(node), text(node)
    if above.type == "module_path":
        statement = parent(above)
        if statement.type == "imported_name" and parent(statement).type == "import_from_statement":
            source = field_text(parent(statement), "module")
            found = index.imported(module, source, name)
            return found is None and not standard_name(External(name, source))
        places = [at for tier in index.modules.locate(module, text(above)) for at in tier]
        is_standard = standard_name(External(name, text(above)))
        return not is_standard and not any(map(index.modules.exists, places))
    if above.type == "attribute" and not is_reference(node):
        holder = index.type_of(module, child(above, "object"))
        if isinstance(holder.entity, Namespace):
            return index.entity_of(module, above) is None
        return holder in natives or (holder.name == "type" and holder.args[0] in natives)
    if not is_reference(node):
        return False
    entity = index.lookup(module, name, node)
    if isinstance(entity, External):
        return _is_lost(entity)
    # An alias may have taken the struct's name, and it can be neither called nor a type.
    return index.type_of_entity(entity).name == "DType" and (
        above.type in ("call", "attribute") or node in _annotations(above)
    )


def _annotations(node: Node) -> list[Node | None]:
    return [node.child_by_field_name(field) for field in ("type", "result")]
