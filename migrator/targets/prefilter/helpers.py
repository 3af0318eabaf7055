"""Tell whether a function names a table, or a helper, that can be a conversion's ingredient."""

from collections.abc import Callable, Set
from functools import cache

from migrator.graph import values as v
from migrator.graph.builder.graphs import graphs_of
from migrator.graph.inputs import operations
from migrator.graph.model import Binding
from migrator.mojo.names.scopes import is_reference
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import code_only, parent, within, words
from migrator.mojo.types.infer import Index
from migrator.targets import ingredients
from migrator.targets.prefilter import functions
from migrator.targets.prefilter.files import helpers_in


class Helpers:
    def __init__(self, index: Index, codecs: set[Symbol]) -> None:
        """Nothing that calls one of the `codecs` is a conversion too."""
        self.index, self.codecs = index, codecs
        self.names = helpers_in(index.modules)
        self._is_helper = cache(self._has_ingredient)

    def ingredient_test(self, function: Symbol) -> Callable[[bytes], bool] | None:
        """Return what tells a statement that may be an ingredient, or None if none can."""
        code = code_only(function.node.text or b"")
        patterns, names = functions.ingredient_patterns(code), self.names & words(code)
        if not patterns and not self._uses_any(function, names):
            return None
        return lambda statement: (
            any(pattern.search(statement) for pattern in patterns)
            or bool(names and names & words(statement))
        )

    def _uses_any(self, function: Symbol, names: Set[bytes]) -> bool:
        module = function.module
        for name in module.occurrences(names):
            if within(name, function.body) and (
                is_reference(name) or parent(name).type == "attribute"
            ):
                named = self.index.entity_of(module, name if is_reference(name) else parent(name))
                if isinstance(named, Symbol) and any(map(self._is_helper, named.overloads)):
                    return True
        return False

    def _has_ingredient(self, symbol: Symbol) -> bool:
        graphs = graphs_of(self.index)
        if symbol.kind == "constant":
            thing = graphs.constant(symbol)
            is_function = isinstance(thing, v.Named) and isinstance(thing.target, Symbol)
            return is_function or isinstance(thing, v.Table | v.Stored)
        if symbol.kind != "function" or symbol in self.codecs or symbol.module.problem:
            return False
        if symbol.parameters and functions.has_ingredient(code_only(symbol.body.text or b"")):
            return True  # What it does depends on its parameters.
        graph = graphs.graph(symbol, Binding(defaults=True, hopes=True))
        return ingredients.has_ingredient(operations(graph.results))
