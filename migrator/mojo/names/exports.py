"""Follow imports to everything that a name may stand for.

Compilers disagree on which of two imports wins, on a module against a package of its name, and on
a sibling against the standard library. So none wins here: all are gathered, and a name with
several meanings is ambiguous.
"""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tree_sitter import Node

from migrator.catalog import stdlib
from migrator.mojo.names.declarations import Declarations
from migrator.mojo.names.modules import Module, Modules
from migrator.mojo.names.symbols import Entity, External, Namespace, Symbol
from migrator.mojo.syntax.identifiers import bare, steps
from migrator.mojo.syntax.nodes import field_text, parent

AMBIGUOUS = "could be imported from more than one place"


class Export(NamedTuple):
    """A name at the top of a module, before it has been followed."""

    module: Module
    name: str


Lead = Export | Entity


class Exports(Declarations):
    def __init__(self, modules: Modules) -> None:
        super().__init__(modules)
        self._meanings: dict[Export, set[Entity]] = {}
        self._imports: dict[Symbol, Entity] = {}

    def follow(self, symbol: Symbol) -> Entity:
        """The declaration at the end of a chain of imports."""
        if symbol.kind != "import":
            return symbol
        if symbol not in self._imports:
            found = self.settle(symbol.name, self._leads_of(symbol.overloads))
            self._imports[symbol] = found or External(symbol.name, "?")  # A cycle of imports.
        return self._imports[symbol]

    def imported(self, importer: Module, source: str, name: str) -> Entity | None:
        return self.settle(name, self._from(importer, source, name))

    def exported(self, namespace: Namespace, name: str) -> Entity | None:
        leads = [each for at in namespace.locations for each in self._at(at, name)]
        return self.settle(name, [*leads, *_from_library(namespace.path, name)])

    def settle(self, name: str, leads: Iterable[Lead]) -> Entity | None:
        """The one thing that all of these come to, or an ambiguous name."""
        meanings: set[Entity] = set()
        for lead in leads:
            meanings |= self._explore(lead) if isinstance(lead, Export) else {lead}
        return _one(name, meanings)

    def starred(self, module: Module, statements: Sequence[Node], name: str) -> Iterator[Lead]:
        """What some wildcard imports may bring in under a name."""
        if not statements or bare(name).startswith("_"):
            return
        if stdlib.is_builtin(name):
            # Every module has the builtins as if by a wildcard of its own, and passes them on.
            yield External(name)
        for statement in statements:
            source = field_text(statement, "module")
            for lead in self._from(module, source, name):
                # Where the library's names are not listed, it is no fact that this module has it.
                is_guess = isinstance(lead, External) and not stdlib.is_listed(source)
                yield External(name) if is_guess else lead
            tiers = self.modules.locate(module, source)
            if not stdlib.is_standard(source) and not any(
                self.modules.exists(at) for tier in tiers for at in tier
            ):
                yield External(name, doubt=f"could come from the wildcard import of {source}")

    def _explore(self, start: Export) -> set[Entity]:
        """Imports can form cycles and long chains, so each export is visited once, by a loop."""
        known = self._meanings
        takers: dict[Export, list[Export]] = defaultdict(list)
        found: list[tuple[Export, Entity]] = []
        pending = [start]
        while pending:
            if (export := pending.pop()) in known:
                continue
            known[export] = set()
            for lead in self._leads(*export):
                if isinstance(lead, Export):
                    takers[lead].append(export)
                    found += [(export, each) for each in known.get(lead, ())]
                    pending.append(lead)
                else:
                    found.append((export, lead))
        while found:
            export, meaning = found.pop()
            if meaning not in known[export]:
                known[export].add(meaning)
                found += [(each, meaning) for each in takers[export]]
        return known[start]

    def _leads(self, module: Module, name: str) -> Iterator[Lead]:
        if symbols := self.top(module).get(name):
            yield from self._leads_of(symbols)
        else:
            yield from self.starred(module, self.star_imports(module, module.root), name)

    def _leads_of(self, symbols: list[Symbol]) -> Iterator[Lead]:
        """What the like-named symbols of one scope lead to. The first overload stands for all."""
        yield from [each for each in symbols if each.kind != "import"][:1]
        for symbol in (each for each in symbols if each.kind == "import"):
            name, statement = field_text(symbol.node, "name"), parent(symbol.node)
            if statement.type == "import_from_statement":
                source = field_text(statement, "module")
                yield from list(self._from(symbol.module, source, name)) or [External(name, source)]
            else:
                yield self._whole_module(symbol, name)

    def _whole_module(self, symbol: Symbol, path: str) -> Entity:
        locations = next(iter(self.modules.locate(symbol.module, path)), [])
        if symbol.node.child_by_field_name("alias") is None:  # `import a.b` binds `a`.
            path, *below = steps(path)
            for _ in below:
                locations = [posixpath.dirname(each) for each in locations]
        if locations:
            self.modules.consult(symbol.module.path, locations)
            return Namespace(tuple(locations), path if stdlib.is_standard(path) else "")
        return External(steps(path)[-1] if steps(path) else path, path)

    def _from(self, importer: Module, source: str, name: str) -> Iterator[Lead]:
        yield from _from_library(source, name)
        for tier in self.modules.locate(importer, source):
            leads = [each for at in tier for each in self._at(at, name)]
            yield from leads
            # A wildcard may yet come to nothing, and then a later tier is the one that was meant.
            if any(not isinstance(each, Export) or name in self.top(each.module) for each in leads):
                return

    def _at(self, location: str, name: str) -> Iterator[Lead]:
        for module in self.modules.all_at(location):
            if name in self.top(module) or self.star_imports(module, module.root):
                yield Export(module, name)
        if self.modules.exists(inner := posixpath.join(location, bare(name))):
            self.modules.consult(location, [inner])
            yield Namespace((inner,))


def _from_library(source: str, name: str) -> list[Entity]:
    return [External(name, source)] if stdlib.may_offer(source, name) else []


def _one(name: str, meanings: set[Entity]) -> Entity | None:
    if len(meanings) < 2:
        return next(iter(meanings), None)
    symbols = [each for each in meanings if isinstance(each, Symbol)]
    outside = [each for each in meanings if isinstance(each, External)]
    outside.sort(key=lambda each: (each.module, each.name, each.doubt))
    if not symbols and not outside:
        spaces = [each for each in meanings if isinstance(each, Namespace)]
        locations = sorted({at for each in spaces for at in each.locations})
        return Namespace(tuple(locations), max(each.path for each in spaces))
    # A module is no value, so code that compiles does not confuse it with one.
    if len(symbols) + len(outside) == 1:
        return symbols[0] if symbols else outside[0]
    if symbols:
        symbols.sort(key=lambda each: (each.module.path, each.node.start_byte))
        return External(name, candidates=tuple(symbols), doubt=AMBIGUOUS)
    named = [each for each in outside if not each.doubt]
    doubt = next((each.doubt for each in outside if each.doubt), "")
    if len({each.name for each in named}) == 1 and all(each.is_standard for each in named):
        return External(named[0].name, named[0].module, doubt=doubt)
    return External(name, "?" if named else "", doubt=doubt or AMBIGUOUS)
