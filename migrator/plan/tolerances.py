"""Widen the relative bounds that a new E8M0 rounding can break, and point at all the others."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from migrator.findings import Finding
from migrator.index.scopes import standard_name
from migrator.index.symbols import Symbol
from migrator.plan.draft import Draft
from migrator.plan.rewrites import Rewrite
from migrator.syntax.edits import indentation, insert, line_start, replace
from migrator.syntax.nodes import (
    ancestors,
    arguments,
    child,
    field_text,
    line,
    parent,
    text,
    unwrap,
    walk,
    within,
)

ASSERTION = re.compile(r"_?(?:assert|expect|check)(?:_|$)")
_BOUND_KEYWORDS = ("rtol", "atol", "tol", "tolerance", "rel_tol", "abs_tol", "epsilon", "eps")

Unwidened = dict[tuple[str, int], str]
"""For the path and line of each widened bound, the literal that it had."""


def review(
    draft: Draft,
    test: Symbol,
    changed: list[Rewrite],
    findings: list[Finding],
    unwidened: Unwidened,
) -> None:
    notices, module = draft.notices, test.module
    nodes = walk(test.body)
    rerounded = any(
        each.conversion.form.is_scale
        and each.conversion.encodes
        and any(cause.cause == "rounding" for cause in each.verdict.causes)
        for each in changed
    )
    widened = False
    for literal in dict.fromkeys(_relative_bounds(draft, test, nodes)) if rerounded else ():
        old = text(literal)
        if not 0.5 <= float(old.replace("_", "")) < 1 or notices.suppressed(
            module, literal, "tolerance-widened"
        ):
            continue
        statement = next(
            each for each in ancestors(literal) if parent(each).type in ("block", "module")
        )
        reason = f"{indentation(module.source, statement)}# Was {old}: an E8M0 scale can now round to twice its old value.\n"
        draft.edits[module] += [
            insert(line_start(module.source, statement.start_byte), reason),
            replace(literal, "1.0"),
        ]
        message = f"the relative bound {old} in {test.name} becomes 1.0, because an E8M0 scale can now be twice as large"
        findings.append(notices.finding("tolerance-widened", module, literal, message))
        unwidened[module.path, line(literal)] = old
        widened = True
    bound = next((each for each in nodes if _is_bound(each)), None)
    if (
        not widened
        and bound is not None
        and not notices.suppressed(module, bound, "tolerance-review")
    ):
        names = ", ".join(sorted(each.conversion.code.function.qualified for each in changed))
        findings.append(
            notices.finding(
                "tolerance-review",
                module,
                bound,
                f"{test.name} holds a bound and reaches {names}, whose results change; the bound is left as it is",
            )
        )


def _is_bound(node: Node) -> bool:
    if node.type == "keyword_argument":
        return field_text(node, "name") in _BOUND_KEYWORDS
    if node.type == "call":
        return re.search(r"almost|close|approx|near", text(child(node, "function"))) is not None
    return _upper_bound(node) is not None


def _upper_bound(node: Node) -> tuple[Node, Node] | None:
    """For a comparison that a test demands, the side that must be smaller and the other."""
    symbol = field_text(node, "operator") if node.type == "comparison" else ""
    if symbol not in ("<", "<=", ">", ">="):
        return None
    holds, above = True, parent(node)
    while above.type in ("parenthesized_expression", "not_operator", "boolean_operator"):
        holds, above = holds != (above.type == "not_operator"), parent(above)
    if above.type == "arguments":
        name = text(child(parent(above), "function")).rpartition(".")[2]
        if not ASSERTION.match(name) and name != "debug_assert":
            return None
        holds = holds != name.endswith("false")
    elif above.type == "if_statement" and any(
        each.type == "raise_statement" for each in child(above, "body").named_children
    ):
        holds = not holds
    elif above.type != "assert_statement":
        return None
    left, right = child(node, "left"), child(node, "right")
    return (left, right) if holds == (symbol[0] == "<") else (right, left)


def _relative_bounds(draft: Draft, test: Symbol, nodes: list[Node]) -> Iterator[Node]:
    """The literal `k` of each `error < expected * k`, `error / expected < k` and `rtol=k`."""
    for node in nodes:
        factors: list[Node] = []
        if node.type == "keyword_argument" and field_text(node, "name") in ("rtol", "rel_tol"):
            factors = [child(node, "value")]
        elif (sides := _upper_bound(node)) and _is_error(
            error := _definition(draft, test, sides[0], only_here=False), sides[0]
        ):
            bound = _definition(draft, test, sides[1])
            if bound.type == "binary_operator" and field_text(bound, "operator") == "*":
                factors = [child(bound, "left"), child(bound, "right")]
            elif any(
                field_text(each, "operator") == "/"
                for each in (
                    error,
                    *(v for _, v in (arguments(error) if error.type == "call" else ())),
                )
            ):
                factors = [sides[1]]
        literals = [
            found for each in factors if (found := _definition(draft, test, each)).type == "float"
        ]
        yield from literals if len(literals) == 1 else ()


def _is_error(definition: Node, written: Node) -> bool:
    is_difference = any(
        each.type == "binary_operator" and field_text(each, "operator") == "-"
        for each in walk(definition)
    )
    return (
        is_difference
        or re.search(r"err|diff|delta", text(written) + text(definition), re.IGNORECASE) is not None
    )


def _definition(draft: Draft, test: Symbol, node: Node, *, only_here: bool = True) -> Node:
    """An expression without its wrapping, and for a name that is used only here, its value."""
    index, module = draft.index, test.module
    for _ in range(8):
        node = unwrap(node)
        if (
            node.type == "call"
            and len(arguments(node)) == 1
            and standard_name(index.entity_of(module, child(node, "function"))).startswith("Float")
        ):
            node = arguments(node)[0][1]
            continue
        symbol = index.entity_of(module, node) if node.type == "identifier" else None
        value = (
            symbol.node.child_by_field_name("right")
            if isinstance(symbol, Symbol) and symbol.module is module
            else None
        )
        if (
            not isinstance(symbol, Symbol)
            or value is None
            or child(symbol.node, "left") != symbol.identifier
            or symbol.node.type == "for_statement"
        ):
            break
        uses = [
            each
            for each in module.occurrences([symbol.name.encode()])
            if each != symbol.identifier and index.entity_of(module, each) is symbol
        ]
        shared = not within(symbol.node, test.node) and any(
            other is not module and symbol.name.encode() in other.words
            for other in index.modules.importing(module.stem)
        )
        if only_here and (len(uses) > 1 or shared):
            break
        node = value
    return node
