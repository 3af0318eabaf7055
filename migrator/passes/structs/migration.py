"""A struct on its way out: what stands in for its type, and the names of its helpers."""

import re
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, count

from tree_sitter import Node

from migrator.catalog.formats import Format
from migrator.catalog.stdlib import spell_scalar
from migrator.catalog.tables import table
from migrator.editing.edit_set import EditSet
from migrator.mojo.markers import ALIASES, HELPERS
from migrator.mojo.names.modules import Module
from migrator.mojo.names.scopes import is_reference
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.identifiers import spell
from migrator.mojo.syntax.nodes import child, parent, statements, text
from migrator.mojo.types import model as t
from migrator.mojo.types.infer import Index
from migrator.mojo.types.model import Type
from migrator.passes.conversions.proposal import Proposal
from migrator.passes.model import Decision
from migrator.targets.model import Candidate

ONE = "ONE"
"""The helper that names the code of 1.0."""


@dataclass(eq=False)
class StructMigration:
    decision: Decision
    raw: Symbol
    """The one field."""
    storage: str
    alias: str
    """Of its dtype; or, where that has no run-time cast, of the integer that holds a code."""
    alias_path: str
    path: str
    """The file that gets the helpers."""
    taken: set[bytes]
    helpers: dict[Symbol | str, str] = field(default_factory=dict)
    """The members in use, and the methods to supply from templates, with their new names."""
    reads_bits: set[Symbol] = field(default_factory=set)
    parameters: set[str] = field(default_factory=set)
    """The expressions that give its values as compile-time parameters."""

    @property
    def has_several_nans(self) -> bool:
        form = self.form
        return not form.carrier and form.signed and form.special in ("ieee", "fn")

    @property
    def candidate(self) -> Candidate:
        return self.decision.candidate

    @property
    def name(self) -> str:
        return self.candidate.name

    @property
    def proposals(self) -> dict[Symbol, Proposal]:
        return self.decision.by_function

    @property
    def struct(self) -> Symbol:
        return self.candidate.symbol

    @property
    def form(self) -> Format:
        return self.candidate.form

    @property
    def native(self) -> Type:
        return t.scalar(self.storage if self.form.carrier else self.form.dtype)

    def helper(self, member: Symbol | str) -> str:
        if member not in self.helpers:
            prefix = re.sub(
                r"(?<=[a-z0-9])(?=[A-Z][a-z])", "_", self.struct.name.strip("_`")
            ).lower()
            is_constant = isinstance(member, Symbol) and member.kind == "constant"
            prefix, role = re.sub(r"\W", "_", prefix), re.sub(r"\W", "_", self._role(member))
            prefix = prefix.upper() if is_constant or member == ONE else prefix
            names = chain(
                [f"{prefix}_{role}", f"{role}_{prefix}"], (f"{prefix}_{role}_{n}" for n in count(2))
            )
            name = next(each for each in map(spell, names) if each.encode() not in self.taken)
            self.taken.add(name.encode())
            self.helpers[member] = name
        return self.helpers[member]

    def _role(self, member: Symbol | str) -> str:
        """An overload is named after what it takes."""
        if isinstance(member, str):
            known = table("templates")["supplied"].get(member)
            return str(known[0]["header"].partition("(")[0]) if known else member
        spelled = [text(each.annotation) for each in member.inputs]
        kinds = [
            re.sub(r"^.*\.|\W", "", e).lower()
            for e in spelled
            if e not in ("Self", self.struct.name)
        ]
        if member.name != "__init__":
            return "_".join([member.name.strip("_`"), *kinds * bool(member.overloads[1:])])
        stored = only_sets_field(member, self.raw)
        is_raw = (
            len(spelled) == 1 and stored is not None and _is_masked(stored, member.inputs[0].name)
        )
        return (
            "from_bits"
            if is_raw
            else f"from_{'_'.join(kinds) or 'value'}"
            if spelled
            else "default"
        )


def _is_masked(stored: Node, name: str) -> bool:
    return bool(
        re.fullmatch(rf"(?:U?Int\d+\()?{re.escape(name)}(?: & \w+)?\)?(?: & \w+)?", text(stored))
    )


def only_sets_field(constructor: Symbol, raw: Symbol) -> Node | None:
    """The expression in a constructor whose whole body is `self.field = expression`."""
    body = statements(constructor.body)
    if (
        len(body) == 1
        and body[0].type == "assignment"
        and text(child(body[0], "left")) == f"self.{raw.name}"
    ):
        return body[0].child_by_field_name("right")
    return None


def plan_migrations(
    edits: EditSet, decisions: list[Decision], modules: list[Module]
) -> dict[Symbol, StructMigration]:
    """Give each struct an alias and a home that collide with nothing in these modules."""
    index = edits.index
    leaving = {each.candidate.symbol for each in decisions}
    homes = {struct.module.folder for struct in leaving}
    existing = [
        each
        for each in index.modules.all.values()
        if each.folder in homes and each.stem.startswith((ALIASES, HELPERS))
    ]
    modules = [*modules, *existing, *index.modules.with_wildcards]
    taken = set().union(*(module.words for module in modules))
    aliases: dict[tuple[str, str], str] = {}
    migrations = {}
    # What waits for --accept comes last, just as if a later run had added it.
    for decision in sorted(decisions, key=lambda decision: bool(decision.moves)):
        struct, form = decision.candidate.symbol, decision.candidate.form
        alias_path = edits.generated_file(
            struct.module, ALIASES, table("templates")["files"]["aliases"]
        )
        if (alias_path, form.dtype) not in aliases:
            declare = partial(_declare, edits, alias_path, leaving, modules)
            meaning = Type("DType", dtype=form.dtype)
            alias = declare(form.alias, "_DTYPE", meaning, f"DType.{form.dtype}", form.summary)
            if form.carrier:
                about = f"One {alias} value, as its code."
                held = t.meta(t.scalar(form.carrier))
                alias = declare(f"{alias}Code", "Type", held, spell_scalar(form.carrier), about)
            aliases[alias_path, form.dtype] = alias
            taken.add(alias.encode())
        in_place = _needs_its_script(index, struct, leaving)
        path = (
            struct.module.path
            if in_place
            else edits.generated_file(
                struct.module, HELPERS, table("templates")["files"]["helpers"]
            )
        )
        raw = index.fields(struct)[0]
        migrations[struct] = StructMigration(
            decision,
            raw,
            index.type_of_entity(raw).dtype,
            aliases[alias_path, form.dtype],
            alias_path,
            path,
            taken,
        )
    return migrations


def _declare(
    edits: EditSet,
    path: str,
    leaving: set[Symbol],
    modules: list[Module],
    stem: str,
    suffix: str,
    meaning: Type,
    spelled: str,
    comment: str,
) -> str:
    """The name of an alias in the file `path`: one that it has, or a new one."""
    index, module = edits.index, edits.index.modules.all.get(path)
    symbols = [each[0] for each in index.top(module).values()] if module else []
    declared = [
        e.name for e in symbols if e.kind == "constant" and index.type_of_entity(e) == meaning
    ]
    declared = [each for each in declared if meaning.name == "DType" or each.startswith(stem)]
    options = chain(declared, [stem, stem + suffix], (f"{stem}{suffix}_{n}" for n in count(2)))
    alias = next(each for each in options if _is_free(edits, each, meaning, leaving, modules))
    if alias not in declared:
        edits.appended[path].append(f"# {comment}\ncomptime {alias} = {spelled}\n")
    return alias


def _is_free(
    edits: EditSet, name: str, meaning: Type, leaving: set[Symbol], modules: list[Module]
) -> bool:
    """Whether a name means nothing in these modules but a struct that is leaving, or this."""
    index = edits.index
    for module in modules:
        for node in module.occurrences([name.encode()]):
            above = parent(node)
            is_member = (
                parent(above).type == "block" and parent(parent(above)).type == "struct_definition"
                if above.parent
                else False
            )
            if (
                above.type == "keyword_argument"
                or is_member
                or (above.type == "attribute" and not is_reference(node))
            ) and (not is_reference(node) or node == above.child_by_field_name("left")):
                continue
            if above.type == "module_path" and parent(above).type != "imported_name":
                continue
            found = edits.lookup(module, node)
            if found not in leaving and index.type_of_entity(found) != meaning:
                return False
    return True


def _needs_its_script(index: Index, struct: Symbol, leaving: set[Symbol]) -> bool:
    """A script cannot be imported, so helpers that use its other declarations stay in it."""
    module = struct.module
    top = index.top(module)
    others = [
        name.encode()
        for name, symbols in top.items()
        if symbols[0].kind != "import" and symbols[0] not in leaving
    ]
    inside = [
        node
        for node in module.occurrences(others)
        if struct.node.start_byte <= node.start_byte < struct.node.end_byte
    ]
    return "main" in top and any(
        is_reference(node) and index.binding(module, text(node), node) in top[text(node)]
        for node in inside
    )
