"""Rewrite the examples in docstrings and Markdown as a step rewrote the code."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace

from migrator.editing.edit_set import EditSet
from migrator.editing.examples import examples_in, shown
from migrator.editing.imports import settle
from migrator.mojo.names.modules import Module
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.edits import Edit, render
from migrator.mojo.syntax.nodes import encoded
from migrator.mojo.types.infer import Index
from migrator.passes.helpers.tidy import Tidy
from migrator.passes.model import Context
from migrator.passes.references.history import is_history
from migrator.passes.structs.migrate import migrate_example
from migrator.passes.structs.migration import StructMigration

PAGES = (".md", ".markdown", ".mdx")


def with_new_examples(
    context: Context,
    texts: Mapping[str, bytes],
    migrations: dict[Symbol, StructMigration],
    tidy: Tidy,
) -> dict[str, bytes]:
    """The texts that change. An example stays whole if any part of it cannot be rewritten."""
    symbols = [*migrations] or tidy.gone
    counts = Counter(each.name for each in symbols)
    offered = {encoded(each.identifier): each.module for each in symbols if counts[each.name] == 1}
    examples = [
        example
        for path, source in texts.items()
        for example in examples_in(path, source, offered, is_mojo=not path.endswith(PAGES))
        if not is_history(path, source, example.start)
    ]

    def through(
        index: Index, modules: list[Module], edit: Callable[[EditSet, Module], bool]
    ) -> list[Module]:
        edits = EditSet(index.including(modules), context.project)
        done = [each for each in modules if edit(edits, each)]
        after = settle(edits)[1] if done else index.modules
        return [after.all[each.path] for each in done]

    modules = [each.module for each in examples]
    if migrations:
        modules = through(
            context.index, modules, lambda e, m: migrate_example(context, e, migrations, m)
        )
    modules = through(tidy.edits.index, modules, lambda e, m: replace(tidy, edits=e).follow(m))
    new = {each.path: each.source for each in modules if not each.problem}
    edits = defaultdict(list)
    for each in (each for each in examples if each.module.path in new):
        edits[each.path].append(Edit(each.start, each.end, (shown(each, new[each.module.path]),)))
    return {path: render(texts[path], own) for path, own in edits.items()}
