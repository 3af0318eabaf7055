"""Divide a file into units: what each name at its top stands for, be that declared or imported."""

from collections import defaultdict

from tree_sitter import Node

from migrator.mojo.markers import read_markers
from migrator.mojo.names.declarations import declared_by
from migrator.mojo.names.modules import Module
from migrator.mojo.syntax.nodes import encoded, field_text, statements, text

WHOLE = ""
"""The unit for all that bears on the whole file, such as a wildcard import."""


def units_of(module: Module) -> dict[str, bytes]:
    """Return the text of each unit. The overloads of a function are one."""
    if module.problem:
        return {WHOLE: module.source}
    texts: dict[str, bytes] = defaultdict(bytes)
    # A program looks for its imports in other places, and a marker speaks of all below it.
    texts[WHOLE] = b"%d" % module.is_script
    if read_markers(module.source):
        texts[WHOLE] += module.digest.encode()
    for statement in statements(module.root):
        declared = list(declared_by(statement))
        for kind, name, node in declared:
            source = encoded(statement.child_by_field_name("module")) if kind == "import" else b""
            texts[text(name)] += b" %s %s" % (source, node.text)
        if not declared:
            texts[field_text(statement, "name")] += b" %s" % statement.text
    return dict(texts)


def unit_at(module: Module, node: Node) -> str:
    """Return the unit that a node lies in."""
    statement = module.root.child_with_descendant(node) or node
    for _, name, _ in declared_by(statement):
        return text(name)
    return field_text(statement, "name")
