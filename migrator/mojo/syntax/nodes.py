"""Parse Mojo and read its nodes."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache

from tree_sitter import Language, Node, Parser, Tree

from migrator.mojo.syntax import _binding
from migrator.mojo.syntax.identifiers import KEYWORDS, spell

MAX_DEPTH = 120
"""How deeply the syntax of one statement may nest."""

COMPOSITE = frozenset(
    {"binary_operator", "unary_operator", "comparison", "not_operator", "boolean_operator"}
    | {"conditional_expression", "named_expression", "expression_list", "await", "lambda"}
)
"""Expressions that need parentheses to become an operand."""

_SEPARATORS = bytes(c if c < 128 and (chr(c).isalnum() or c == 95) else 32 for c in range(256))
# Matches overlap, since a backtick in a string would put the later ones out of step.
_BACKTICKED = re.compile(rb"(?=(`[^`\n]*`))")


@cache
def grammar() -> Language:
    return Language(_binding.language())


def parse(source: bytes) -> Node:
    return parse_tree(source).root_node


def parse_tree(source: bytes, earlier: tuple[bytes, Tree] | None = None) -> Tree:
    """Given an earlier text and its tree, only what lies between their common ends is parsed."""
    if earlier is None:
        return Parser(grammar()).parse(source)
    old, tree = earlier[0], earlier[1].copy()
    shorter = min(len(old), len(source))
    start = bisect_left(range(shorter), True, key=lambda n: old[: n + 1] != source[: n + 1])
    tail = bisect_left(range(shorter - start), True, key=lambda n: old[~n:] != source[~n:])
    places = ((old, start), (old, len(old) - tail), (source, len(source) - tail))
    a, b, c = ((each.count(b"\n", 0, at), at - each.rfind(b"\n", 0, at) - 1) for each, at in places)
    tree.edit(start, len(old) - tail, len(source) - tail, a, b, c)
    return Parser(grammar()).parse(source, tree)


def text(node: Node | None) -> str:
    """A node's source, with every name in its one spelling."""
    source = (node.text or b"") if node else b""
    written = source.decode("utf-8", "surrogateescape")
    if node is None or ("`" not in written and written not in KEYWORDS):
        return written
    if node.type == "identifier" or not node.child_count:
        return spell(written) if node.type == "identifier" else written
    pieces, at = [], 0
    for name in (each for each in walk(node) if each.type == "identifier"):
        pieces += [source[at : name.start_byte - node.start_byte], encoded(name)]
        at = name.end_byte - node.start_byte
    return b"".join([*pieces, source[at:]]).decode("utf-8", "surrogateescape")


def encoded(node: Node | None) -> bytes:
    return text(node).encode("utf-8", "surrogateescape")


def child(node: Node, field: str) -> Node:
    """A child that the grammar guarantees."""
    found = node.child_by_field_name(field)
    assert found is not None, f"{node.type} has no {field}"
    return found


def field_text(node: Node, field: str) -> str:
    return text(node.child_by_field_name(field))


def parts(node: Node) -> list[Node]:
    """The named children, without comments."""
    return [each for each in node.named_children if each.type != "comment"]


def parent(node: Node) -> Node:
    above = node.parent
    assert above is not None
    return above


def ancestors(node: Node) -> Iterator[Node]:
    above = node.parent
    while above is not None:
        yield above
        above = above.parent


def enclosing(node: Node, *types: str) -> Node | None:
    above = node.parent
    while above is not None and above.type not in types:
        above = above.parent
    return above


def within(node: Node, outer: Node) -> bool:
    """Whether one node of a file lies inside another of the same file."""
    return outer.start_byte <= node.start_byte and node.end_byte <= outer.end_byte


def _copy(node: Node) -> Node:
    """A node keeps the children that it was asked for, so a walk starts from a copy."""
    return node.walk().node or node


def walk(node: Node) -> list[Node]:
    """A node and its named descendants, in source order."""
    found = []
    pending = [_copy(node)]
    while pending:
        current = pending.pop()
        found.append(current)
        if current.named_child_count:
            pending += reversed(current.named_children)
    return found


def parameters_of(call: Node) -> list[tuple[str, Node]]:
    """Return what a call gives in square brackets."""
    callee = call.child_by_field_name("function")
    return arguments(callee) if callee and callee.type == "subscript" else []


def too_deep(node: Node, beyond: int = 8) -> Node | None:
    """A node that lies too deep in its statement. Small subtrees are not looked into."""
    pending = [(_copy(node), 0)] if node.descendant_count > MAX_DEPTH else []
    while pending:
        current, depth = pending.pop()
        if depth == MAX_DEPTH:
            return current
        below = 0 if current.type == "block" else depth + 1
        least = max(beyond, MAX_DEPTH - below)
        pending += [(n, below) for n in current.named_children if n.descendant_count > least]
    return None


def first_error(root: Node) -> Node:
    """The place where parsing first went wrong, in a tree that has an error."""
    node = root
    while inner := next((each for each in node.children if each.has_error), None):
        node = inner
    if node.is_error:
        # An error node can start with whole statements that were fine.
        complete = ("_definition", "_statement", "_declaration", "assignment", "comment")
        return next((each for each in node.children if not each.type.endswith(complete)), node)
    return node


def unwrap(node: Node) -> Node:
    """The expression inside any parentheses."""
    while node.type == "parenthesized_expression":
        node = parts(node)[0]
    return node


def is_condition(node: Node) -> bool:
    """Whether only the truth of an expression counts."""
    while (above := parent(node)).type in ("parenthesized_expression", "boolean_operator"):
        node = above
    return above.type == "not_operator" or above.child_by_field_name("condition") == node


def arguments(node: Node) -> list[tuple[str, Node]]:
    """A call's or subscript's arguments, each with its keyword or an empty string."""
    return [
        (field_text(each, "name"), child(each, "value"))
        if each.type == "keyword_argument"
        else ("", each)
        for each in parts(child(node, "arguments"))
    ]


def decorators(node: Node) -> list[str]:
    """The names of a declaration's decorators, without their arguments."""
    return [
        text(parts(each)[0]).partition("(")[0]
        for each in node.named_children
        if each.type == "decorator"
    ]


def is_docstring(statement: Node) -> bool:
    return statement.type == "expression_statement" and parts(statement)[0].type == "string"


def statements(block: Node) -> list[Node]:
    """A block's or module's statements, without comments and docstrings."""
    return [each for each in parts(block) if not is_docstring(each)]


def line(node: Node) -> int:
    return node.start_point[0] + 1


def code_only(source: bytes) -> bytes:
    """The source without comments and plain strings, found without parsing."""
    return _binding.code(source)


def vocabulary(source: bytes) -> bytes:
    """The words of some text, with a space on both sides of each and few repeats."""
    return _binding.vocabulary(source)


def word_list(source: bytes) -> list[bytes]:
    """The words of some text, and whatever may be a name that needs its backticks."""
    found = source.translate(_SEPARATORS).split()
    return found + _BACKTICKED.findall(source) if b"`" in source else found


def words(source: bytes) -> set[bytes]:
    return set(word_list(source))
