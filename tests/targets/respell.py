"""Other spellings of the same Mojo. `python -m tests.targets.respell FOLDER...` tries any project."""

import sys
import tempfile
from itertools import pairwise
from pathlib import Path

import migrator
from migrator.catalog.stdlib import is_builtin
from migrator.mojo.syntax.nodes import (
    ancestors,
    child,
    enclosing,
    field_text,
    parse,
    parts,
    statements,
    text,
    walk,
)

NOISE = "for while if return Halfway pack unpack nibble max( bitcast << 16 read next idx 1.5, 2"
SIMPLE = ("variable_declaration", "assignment", "return_statement", "augmented_assignment")
FLIPPED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}


def spliced(source, edits):
    """Apply each edit that overlaps no earlier one."""
    pieces, at = [], 0
    for start, end, new in sorted(edits, key=lambda edit: edit[:2]):
        if start >= at:
            pieces += [source[at:start], new.encode()]
            at = end
    return b"".join([*pieces, source[at:]])


def over(node, new):
    return node.start_byte, node.end_byte, new


def ahead(node, line):
    return node.start_byte, node.start_byte, f"{line}\n{' ' * node.start_point[1]}"


def each_file(edits_of):
    def respell(files):
        return {path: spliced(code, edits_of(parse(code))) for path, code in files.items()}

    return respell


def blocks(root):
    """Yield the blocks of functions that start on a line of their own."""
    for node in walk(root):
        if node.type == "block" and enclosing(node, "function_definition") and parts(node):
            colon = next(mark for mark in reversed(node.parent.children) if mark.type == ":")
            if parts(node)[0].start_point[0] > colon.start_point[0]:
                yield node


def renamed(files):
    """Give each variable, argument and function a name that suggests something else."""
    names = [n for code in files.values() for n in walk(parse(code)) if n.type == "identifier"]
    declared, pinned = set(), {"self", "main", "_"}
    for name in names:
        above = name.parent
        if name in (above.child_by_field_name("left"), above.child_by_field_name("name")):
            if above.type in ("keyword_argument", "struct_definition"):
                pinned.add(text(name))
            elif above.type.endswith(
                ("_declaration", "formal", "function_definition", "for_statement")
            ):
                declared.add(text(name))
        is_member = name == above.child_by_field_name("attribute")
        if is_member or above.type == "module_path":
            pinned.add(text(name))
    chosen = sorted(
        n for n in declared - pinned if not n.startswith(("_", "test")) and not is_builtin(n)
    )
    stems = ("read_idx", "next_pack", "unpack_max", "nibble_ptr")
    new = {name: f"{stems[number % 4]}{number}" for number, name in enumerate(chosen)}

    def edits(root):
        return [
            over(n, new[text(n)]) for n in walk(root) if n.type == "identifier" and text(n) in new
        ]

    return each_file(edits)(files)


@each_file
def commented(root):
    for block in blocks(root):
        listed = statements(block)
        if block.parent.type == "function_definition" and listed == parts(block):
            yield ahead(listed[0], f'"""{NOISE}."""')
        yield from (
            ahead(statement, f"# {NOISE}") for statement in listed[1:] if is_first(statement)
        )


def is_first(statement):
    before = statement.prev_named_sibling
    return before is None or before.end_point[0] < statement.start_point[0]


@each_file
def expanded(root):
    for node in walk(root):
        if node.type == "augmented_assignment" and "(" not in field_text(node, "left"):
            left, operator = field_text(node, "left"), field_text(node, "operator")[:-1]
            if not enclosing(node, "struct_definition") and not text(child(node, "right")).endswith(
                ")"
            ):
                yield over(node, f"{left} = {left} {operator} ({field_text(node, 'right')})")


def locals_of(node):
    function = enclosing(node, "function_definition")
    declarations = (n for n in walk(function) if n.type in ("formal", "variable_declaration"))
    in_signature = (n for n in declarations if n.parent.type != "parameters")
    return {field_text(n, "name") or field_text(n, "left") for n in in_signature}


@each_file
def with_more_locals(root):
    """Name the left operand of each statement's outermost operator."""
    for statement in (s for block in blocks(root) for s in statements(block) if s.type in SIMPLE):
        value = statement.child_by_field_name("right") or next(iter(parts(statement)), None)
        while value and value.type in ("call", "parenthesized_expression"):
            inner = parts(value.child_by_field_name("arguments") or value)
            value = inner[0] if len(inner) == 1 else None
        if value is None or value.type != "binary_operator" or not is_first(statement):
            continue
        left, name = child(value, "left"), f"named{statement.start_byte}"
        used = {text(node) for node in walk(left) if node.type == "identifier"}
        if used & locals_of(statement) and "\n" not in text(left) and " if " not in text(left):
            yield ahead(statement, f"var {name} = {text(left)}")
            yield over(left, name)


@each_file
def with_fewer_locals(root):
    """Put the value of a local in the place of its one use, in the next statement."""
    for block in blocks(root):
        listed, busy = statements(block), None
        for statement, following in pairwise(listed):
            value = statement.child_by_field_name("right")
            is_plain = (
                statement.type == "variable_declaration"
                and not statement.child_by_field_name("type")
            )
            if not is_plain or following.type not in SIMPLE or statement == busy or value is None:
                continue
            name = field_text(statement, "left")
            uses = [n for n in walk(block) if n.type == "identifier" and text(n) == name][1:]
            reads_local = locals_of(statement) & {text(node) for node in walk(value)}
            if len(uses) != 1 or following not in ancestors(uses[0]) or not reads_local:
                continue
            if value.type == "binary_operator" and uses[0].parent.type in (
                "binary_operator",
                "arguments",
            ):
                busy = following
                yield statement.start_byte, following.start_byte, ""
                yield over(uses[0], f"({text(value)})")


@each_file
def turned(root):
    """Swap the sides of each comparison."""
    for node in walk(root):
        is_chain = node.type == "comparison" and "comparison" in (
            node.parent.type,
            child(node, "left").type,
        )
        if node.type == "comparison" and not is_chain and field_text(node, "operator") in FLIPPED:
            left, right = field_text(node, "left"), field_text(node, "right")
            # No compiler takes a literal on the left of a scalar.
            used = {text(part) for part in walk(child(node, "right"))}
            if enclosing(node, "function_definition") and not used & locals_of(node):
                if left not in locals_of(node) or not right[0].isdigit():
                    continue
                right = f"type_of({left})({right})"
            yield over(node, f"{right} {FLIPPED[field_text(node, 'operator')]} {left}")


@each_file
def negated(root):
    """Swap the arms of each choice."""
    for node in walk(root):
        if node.type == "conditional_expression":
            then, test, otherwise = (
                field_text(node, f) for f in ("then", "condition", "otherwise")
            )
            yield over(node, f"({otherwise}) if not ({test}) else ({then})")
        clauses = [part for part in parts(node) if part.type.endswith("_clause")]
        if node.type == "if_statement" and [clause.type for clause in clauses] == ["else_clause"]:
            then, otherwise = (parts(child(clause, "body")) for clause in (node, clauses[0]))
            if then[0].start_point[1] == otherwise[0].start_point[1] == node.start_point[1] + 4:
                yield over(child(node, "condition"), f"not ({field_text(node, 'condition')})")
                for own, other in ((then, otherwise), (otherwise, then)):
                    code = root.text[
                        other[0].start_byte - root.start_byte : other[-1].end_byte - root.start_byte
                    ]
                    yield own[0].start_byte, own[-1].end_byte, code.decode()


@each_file
def padded(root):
    for block in blocks(root):
        last = statements(block)[-1:]
        if last and is_first(last[0]) and field_text(block.parent, "name")[:2] != "__":
            yield ahead(last[0], f"var spare{block.start_byte} = 3")


SPELLINGS = {
    "renamed": renamed,
    "commented": commented,
    "expanded": expanded,
    "more locals": with_more_locals,
    "fewer locals": with_fewer_locals,
    "turned": turned,
    "negated": negated,
    "padded": padded,
}
ABOUT_CODE = (
    "scale-clips",
    "zero-block",
    "nibble-order",
    "unknown-format",
    "search-limit",
    "syntax-error",
    "analysis-failed",
)


def findings(root, files, **options):
    """Return what a run says that some Mojo files compute, without names, lines or patches."""
    for path, code in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(code)
    plan = migrator.plan_migration(root, **options)
    said = [(finding.path, finding.rule) for finding in plan.findings if finding.rule in ABOUT_CODE]
    for target in plan.targets:
        for conversion in target.conversions:
            verdict = conversion.original_vs_native
            causes = [(cause.cause, cause.count, cause.input) for cause in verdict.causes]
            said.append(
                (
                    target.path,
                    target.kind,
                    target.dtype,
                    conversion.direction,
                    verdict.verdict,
                    causes,
                )
            )
    return sorted(said, key=repr)


def read(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.mojo")
    }


def main(folders):
    differing = 0
    for folder in map(Path, folders):
        files = read(folder)
        with tempfile.TemporaryDirectory() as scratch:
            expected = findings(Path(scratch), files, mojo_version="1.2")
            for name, respell in SPELLINGS.items():
                found = findings(Path(scratch), respell(files), mojo_version="1.2")
                if found != expected:
                    differing += 1
                    lost, new = (
                        [x for x in a if x not in b]
                        for a, b in ((expected, found), (found, expected))
                    )
                    print(f"{folder}, {name}: lost {lost}, new {new}")
    return differing


if __name__ == "__main__":
    sys.exit(min(main(sys.argv[1:]), 1))
