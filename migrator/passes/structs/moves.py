"""Keep a float16 struct by default where the native type would make its moves slower.

    for value in values:
        if best.raw < value.raw:
            best = value

An integer stays in a general register. A native float16 lives in a vector register, and crosses
over for each test of its bits. That makes this loop five times slower.
"""

from tree_sitter import Node

from migrator.mojo.syntax.nodes import ancestors, child, line
from migrator.passes.model import Refusal
from migrator.passes.structs.site import Site
from migrator.records import with_narrow

_REPEATS_OR_CHOOSES = ("for_statement", "while_statement", "if_statement")


def check_move(site: Site, node: Node) -> None:
    """Look at a node that may choose between two values, or replace one in a loop."""
    if node.type == "conditional_expression":
        migration = site.migration_of(node)
    elif node.type in ("assignment", "augmented_assignment"):
        migration = site.migration_of(child(node, "left"))
        if migration and not any(above.type in _REPEATS_OR_CHOOSES for above in ancestors(node)):
            return
    else:
        return
    if migration is None or migration.form.dtype != "float16":
        return

    project, decision = site.edits.project, migration.decision
    why = "a native float16 can be several times slower to move than its bits"
    if decision.will_change or "nan-bits" in with_narrow(project.config.accept):
        site.reporter.add("native-moves", site.module, node, f"{why}, as here")
    else:
        place = f"{project.shown(site.module.path)}:{line(node)}"
        reason = f"{why}, as at {place}; --accept nan-bits takes it all the same"
        site.reporter.refusals.append(
            Refusal(migration.candidate, site.module, node, reason, is_choice=True)
        )
