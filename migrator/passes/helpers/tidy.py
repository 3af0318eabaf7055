"""Replace the calls of short helpers, and remove the helpers that nothing calls any more."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from tree_sitter import Node

from migrator.catalog import stdlib
from migrator.catalog.formats import FORMATS
from migrator.editing.comments import comments_of, worth_keeping
from migrator.editing.edit_set import EditSet, Import
from migrator.graph.purity import is_pure
from migrator.mojo.markers import INLINE, helper_spans
from migrator.mojo.names.declarations import pattern_names
from migrator.mojo.names.modules import Module, location
from migrator.mojo.names.scopes import is_reference, standard_name
from migrator.mojo.names.symbols import Entity, External, Formal, Symbol, bind
from migrator.mojo.syntax.edits import Edit, Piece, enclosed, render, replace, span
from migrator.mojo.syntax.identifiers import spell
from migrator.mojo.syntax.nodes import (
    arguments,
    child,
    enclosing,
    encoded,
    field_text,
    is_condition,
    parent,
    parts,
    statements,
    text,
    unwrap,
    walk,
    within,
)
from migrator.mojo.syntax.precedence import ATOM, binding, demand
from migrator.mojo.types import model as t
from migrator.mojo.types.results import conversion_cost
from migrator.passes.helpers.forms import Form, form_of
from migrator.passes.helpers.idioms import Idioms

_MOST_ADDED = 3
"""Tokens by which an expression may be longer than the call that it replaces."""
_CAST = re.compile(r"Float(?:32|64)\(__0__\)|__0__\.cast\[[\w.]+\]\(\)")


class Section(NamedTuple):
    """What one struct left."""

    mains: list[Symbol]
    """Its encoder and decoder. They go only if they are the bare cast."""
    conversions: list[Symbol]
    """Those that --native may yet change, and that so must stay functions."""
    idioms: Idioms


class _Use(NamedTuple):
    module: Module
    name: Node


@dataclass
class Tidy:
    edits: EditSet
    sections: dict[Symbol, Section]
    """For each helper."""
    gone: list[Symbol] = field(default_factory=list)
    _forms: dict[Symbol, Form | None] = field(default_factory=dict)
    _replaced: dict[int, Form | None] = field(default_factory=dict)
    _bodies: dict[tuple[Module, str], Symbol] = field(default_factory=dict)

    def run(self) -> None:
        uses, imports, needed = self._references()
        needed += [h for h, s in self.sections.items() if h in s.mains and not self._form(h)]
        needed += filter(_has_remarks, self.sections)
        by_name = {(each.module, each.name): each for each in self.sections}
        calls: dict[Symbol | None, list[Symbol]] = defaultdict(list)
        for helper, (module, name) in uses:
            user = next(
                (e for e in self.sections if e.module is module and within(name, e.node)), None
            )
            form = self.replace_call(module, parent(name))
            named = (
                [by_name.get((helper.module, each)) for each in form.names] if form else [helper]
            )
            calls[user] += filter(None, named)
        needed = list(dict.fromkeys([*needed, *calls[None]]))
        for each in needed:
            needed += [callee for callee in dict.fromkeys(calls[each]) if callee not in needed]
        self.gone = [each for each in self.sections if each not in needed]
        for helper in self.gone:
            self.edits.removed[helper.module].append(helper.node)
            marked = helper_spans(helper.module.source, helper.name)
            self.edits.replacements[helper.module] += [Edit(*each, (INLINE,)) for each in marked]
        for helper, (module, listed) in imports:
            if helper in self.gone:
                source = field_text(parent(listed), "module")
                self.edits.stale_imports[module.path].add((source, helper.name))

    def follow(self, module: Module) -> bool:
        """Do to an example what a run did to the code. False if it needs a helper that is gone."""
        gone = {encoded(each.identifier) for each in self.gone}
        for name in module.occurrences(encoded(each.identifier) for each in self.sections):
            above = parent(name)
            if above.type == "module_path" and encoded(name) in gone:
                source = field_text(parent(parent(above)), "module")
                self.edits.stale_imports[module.path].add((source, text(name)))
            elif (
                is_reference(name)
                and not self.replace_call(module, above)
                and encoded(name) in gone
            ):
                return False
        return True

    def _references(
        self,
    ) -> tuple[list[tuple[Symbol, _Use]], list[tuple[Symbol, _Use]], list[Symbol]]:
        """The uses, the imports, and the helpers that are named in some way that must stay."""
        index, uses, imports, needed = self.edits.index, [], [], []
        by_name = defaultdict(list)
        for each in self.sections:
            by_name[encoded(each.identifier)].append(each)
        for module in index.modules.mentioning(by_name):
            if module.problem or not self.edits.project.editable(module.path):
                needed += [e for name in filter(module.mentions, by_name) for e in by_name[name]]
                continue
            for name in module.occurrences(by_name):
                above, namesakes = parent(name), by_name[encoded(name)]
                found: Entity | None = None
                if above.type == "module_path" and not field_text(parent(above), "alias"):
                    source = field_text(parent(parent(above)), "module")
                    found = index.imported(module, source, text(name)) if source else None
                    imports += [(e, _Use(module, parent(above))) for e in namesakes if e is found]
                elif is_reference(name):
                    found = index.entity_of(module, name)
                    uses += [
                        (e, _Use(module, name))
                        for e in namesakes
                        if e is found and name != e.identifier
                    ]
                elif above.type not in ("attribute", "module_path"):
                    continue
                needed += [] if isinstance(found, Symbol) else namesakes
        return uses, imports, needed

    def replace_call(self, module: Module, call: Node) -> Form | None:
        """Gives what it put in the call's place."""
        if call.type == "call" and call.id not in self._replaced:
            self._replaced[call.id] = None
            self._replaced[call.id] = self._inlined(module, call)
        return self._replaced.get(call.id)

    def _inlined(self, module: Module, call: Node) -> Form | None:
        callee = child(call, "function")
        helper = self.edits.index.entity_of(module, callee) if callee.type == "identifier" else None
        if not isinstance(helper, Symbol) or helper not in self.sections:
            return None
        form, pairs = self._form(helper), bind(helper.inputs, arguments(call))
        if not form or pairs is None or [formal for formal, _ in pairs] != helper.inputs:
            return None
        # A call reads its arguments after all have run. An expression may read the first sooner.
        if not all(is_pure(self.edits.index, module, value) for _, value in pairs[1:]):
            return None
        if form.gives_mask and not is_condition(call):
            form = form._replace(template=f"Bool({form.template})", names=["Bool", *form.names])
        given = [self._argument(module, helper, *each) for each in pairs]
        wanted = {name: self._origin(helper, form, name, module, call) for name in form.names}
        is_misplaced = form.level < 0 and parent(call).type != "expression_statement"
        if None in given or False in wanted.values() or is_misplaced:
            return None
        for name, origin in wanted.items():
            if isinstance(origin, Import):
                self.edits.wants[module.path].setdefault(name, origin)
        pieces = form.filled([each for each in given if each])
        place = parent(call) if parent(call).type == "parenthesized_expression" else call
        is_spare = b"\n" not in (place.text or b"") and form.level >= demand(place)
        place = place if is_spare else call
        level = max(form.level, 0)
        self.edits.replacements[module].append(
            replace(place, *enclosed(pieces, level, demand(place)))
        )
        return form

    def _argument(
        self, module: Module, helper: Symbol, formal: Formal, value: Node
    ) -> tuple[list[Piece], int] | None:
        """Its text and level, with the conversion that the call made. None if that is not sure."""
        index, inner = self.edits.index, self.replace_call(module, unwrap(value))
        found = index.type_of(module, value)
        wanted = index.annotated(helper.module, formal.annotation)
        if conversion_cost(found, wanted) == "never":
            return None
        # Nothing but a literal turns into a low-precision float by itself.
        is_native = wanted.dtype in FORMATS and found not in (t.INT_LITERAL, t.FLOAT_LITERAL)
        if is_native or (found == wanted and found.known):
            is_broken = b"\n" in (value.text or b"") and value.type != "call"
            return [span(value)], 0 if is_broken else inner.level if inner else binding(value)
        if wanted == t.scalar("float32") or (found == t.INT_LITERAL and wanted.name == "Scalar"):
            name = stdlib.spell_scalar(wanted.dtype)
            if standard_name(index.lookup(module, name, value)):
                return [f"{name}(", span(value), ")"], ATOM
        return None

    def _origin(
        self, helper: Symbol, form: Form, name: str, module: Module, at: Node
    ) -> Import | bool:
        """How a name of a form gets to a call; or, for a builtin, whether it is one there."""
        index, origin = self.edits.index, form.library.get(name)
        there = index.lookup(module, name, at)
        meant = index.lookup(helper.module, name, helper.module.root)
        meant = External(name, origin.module) if origin else meant
        declaration = enclosing(at, "variable_declaration")
        if declaration and name in map(text, pattern_names(child(declaration, "left"))):
            return False
        if isinstance(meant, Symbol):
            is_free = there is meant or (there == External(name) and not stdlib.is_builtin(name))
            is_own = meant.module is module
            return is_free and (is_own or Import(meant.name, location(meant.module.path)))
        if not isinstance(meant, External) or not meant.is_standard:
            return False
        is_same = standard_name(there) == meant.name or there == External(name)
        return is_same and (not meant.module or Import(meant.name, module=meant.module))

    def _form(self, helper: Symbol) -> Form | None:
        if helper not in self._forms:
            self._forms[helper] = None  # What a helper that calls itself comes to.
            is_plain = (
                helper.kind == "function" and not helper.parameters and not helper.overloads[1:]
            )
            if is_plain and not _has_remarks(helper) and not helper.raises(self.edits.mojo):
                self._forms[helper] = self._shortest(helper)
        return self._forms[helper]

    def _shortest(self, helper: Symbol) -> Form | None:
        section, count = self.sections[helper], len(helper.formals)
        body, is_value = self._body(helper)
        if helper in section.mains and is_value and _CAST.fullmatch(body):
            return form_of(body, count) if not section.idioms.form.is_scale else None
        if helper in section.conversions or any(each.variadic for each in helper.formals):
            return None
        if idiom := section.idioms.equal_to(helper):
            return idiom
        if any(each.convention not in ("", "read", "imm") for each in helper.formals):
            return None
        call = f"{helper.name}({', '.join(f'__{at}__' for at in range(count))})"
        # A lone argument would be a place and not a copy, and a mask has no name to explain it.
        is_clear = is_value and not re.fullmatch(r"__0__(?: & \w+)?", body) and count > 0
        is_clear &= body.count("(") < 2
        if is_clear and _size(body) <= _size(call) + _MOST_ADDED and (form := form_of(body, count)):
            return form
        code = [
            text(child(helper.node, "signature")),
            text(helper.result),
            *map(text, statements(helper.body)),
        ]
        twin = self._bodies.setdefault((helper.module, "\n".join(code)), helper)
        return None if twin is helper else form_of(call.replace(helper.name, twin.name, 1), count)

    def _body(self, helper: Symbol) -> tuple[str, bool]:
        """Its only statement with holes for its arguments, and whether that is what it returns."""
        index, module = self.edits.index, helper.module
        code, *others = statements(helper.body) or [helper.body]
        if others or code.type not in ("return_statement", "assignment") or not parts(code):
            return "", False
        code = unwrap(parts(code)[0]) if code.type == "return_statement" else code
        is_value = code.type != "assignment" and index.type_of(module, code) == index.result_of(
            helper
        )
        nodes, places = walk(code), {each.node: at for at, each in enumerate(helper.formals)}
        holes = [
            replace(each, f"__{places[found.node]}__")
            for each in nodes
            if each.type == "identifier" and is_reference(each)
            if isinstance(found := index.entity_of(module, each), Symbol) and found.node in places
        ]
        for each in nodes:
            self.replace_call(module, each)
        if any(each.type == "comment" for each in nodes):
            return "", False
        new = render(module.source, [*self.edits.replacements[module], *holes], span(code))
        plain = re.sub(r"`[^`\n]*`", lambda m: spell(m[0]), new.decode(errors="surrogateescape"))
        joined = re.sub(r"(?<=[(\[])\s*\n\s*|,?\s*\n\s*(?=[)\]])", "", plain)
        return re.sub(
            r"\s*\n\s*", " ", joined
        ), is_value and '"' not in joined and "'" not in joined


def _has_remarks(helper: Symbol) -> bool:
    comments = comments_of(helper.module, helper.node)
    return bool(worth_keeping(helper.module, comments, helper.node.text or b""))


def _size(code: str) -> int:
    return len(re.findall(r"\w+|[^\w\s]+?=?", code))
