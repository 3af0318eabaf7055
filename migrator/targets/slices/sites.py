"""Tell where in the text a node is computed, as against merely named."""

from itertools import pairwise

from tree_sitter import Node as Syntax

from migrator.graph.model import Graph, Site
from migrator.graph.nodes import Node
from migrator.mojo.syntax.nodes import field_text, parent, text, within

_NAMING = ("identifier", "attribute", "parenthesized_expression", "transfer", "return_statement")


def computing(graph: Graph, node: Node) -> list[Site]:
    """Return a node's first site, and each later one that spells the computation out again."""
    sites = graph.sites.get(node, [])
    found = sites[:1]
    for earlier, site in pairwise(sites):
        is_load = site.syntax.type == "subscript" and node.op not in ("load", "lookup", "item")
        if (
            site.syntax.type not in _NAMING
            and not is_load
            and not within(earlier.syntax, site.syntax)
        ):
            found.append(site)
    return found


def latest(graph: Graph, node: Node, before: Site) -> Site | None:
    """Return where a node was last computed by the time of another site."""
    earlier = [site for site in computing(graph, node) if site.order <= before.order]
    return earlier[-1] if earlier else None


def code_at(site: Site) -> Syntax:
    """Return a site's expression, or its whole statement."""
    return parent(site.syntax) if site.syntax.type.endswith("_clause") else site.syntax


def node_at(graph: Graph, site: Site) -> tuple[Node, Site] | None:
    """Return what another graph of the same function has at a site."""
    for node, sites in graph.sites.items():
        for own in sites:
            if (own.syntax, own.holder) == (site.syntax, site.holder):
                return node, own
    return None


def spelled(site: Site) -> str:
    """Return a short name for the value at a site."""
    is_update = site.syntax.type == "augmented_assignment"
    shown = site.holder or (field_text(site.syntax, "left") if is_update else text(site.syntax))
    return " ".join(shown.split())[:80]
