"""Find which lines differ between two files. difflib is quadratic on repetitive ones."""

from typing import NamedTuple


class Edit(NamedTuple):
    """`old[old_start:old_end]` becomes `new[new_start:new_end]`."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


def diff_lines(old: list[bytes], new: list[bytes]) -> list[Edit]:
    """The edits that turn `old` into `new`, in order."""
    from rapidfuzz.distance import Indel

    # Numbers, since the library would take two lines with one hash for equal.
    numbers = {line: n for n, line in enumerate(dict.fromkeys([*old, *new]))}
    edits: list[Edit] = []
    for step in Indel.opcodes([numbers[each] for each in old], [numbers[each] for each in new]):
        if step.tag == "equal":
            continue
        edit = Edit(step.src_start, step.src_end, step.dest_start, step.dest_end)
        if edits and _belong_together(old, edits[-1], edit):
            a, b, c, d = edits[-1].old_start, edit.old_end, edits.pop().new_start, edit.new_end
            while a < b and c < d and old[b - 1] == new[d - 1]:
                b, d = b - 1, d - 1
            edit = Edit(a, b, c, d)
        edits.append(edit)
    floor = 0
    for index, edit in enumerate(edits):
        edits[index] = _end_on_blank_line(old, new, edit, floor)
        floor = edits[index].old_end
    return edits


def _belong_together(old: list[bytes], first: Edit, second: Edit) -> bool:
    """They touch, or only blank lines part an edit from a removal, which is better shown whole."""
    gap = old[first.old_end : second.old_start]
    return not gap or (second.new_start == second.new_end and all(map(bytes.isspace, gap)))


def _end_on_blank_line(old: list[bytes], new: list[bytes], edit: Edit, floor: int) -> Edit:
    """Slide an added or removed block up to a blank line, where that means the same.

    Otherwise a removed function is shown with the next one's decorator instead of its own.
    """
    if edit.new_start == edit.new_end:
        lines, start, end = old, edit.old_start, edit.old_end
    elif edit.old_start == edit.old_end:
        lines, start, end = new, edit.new_start, edit.new_end
    else:
        return edit
    for shift in range(edit.old_start - floor):
        if lines[end - shift - 1].isspace():
            return Edit(*(position - shift for position in edit))
        if lines[start - shift - 1] != lines[end - shift - 1]:
            break
    return edit


def old_line(old: bytes | None, new: bytes | None, line: int) -> int:
    """The line that a line of the new text most likely was. It may have moved, or changed."""
    from rapidfuzz import fuzz, process

    before, after = ((text or b"").splitlines(keepends=True) for text in (old, new))
    edits, first = diff_lines(before, after), old_lines(old, new, line).start
    if not any(edit.new_start < line <= edit.new_end for edit in edits):
        return first
    gone = (number for edit in edits for number in range(edit.old_start, edit.old_end))
    nearest = {n + 1: before[n] for n in sorted(gone, key=lambda n: abs(n + 1 - first))}
    best = process.extractOne(after[line - 1], nearest, scorer=fuzz.ratio, score_cutoff=60)
    return best[2] if best else first


def old_lines(old: bytes | None, new: bytes | None, line: int) -> range:
    """The lines, counted from 1, that a line of the new text came from."""
    shift = 0
    for edit in diff_lines(*((each or b"").splitlines(keepends=True) for each in (old, new))):
        if edit.new_start < line <= edit.new_end:
            return range(edit.old_start + 1, edit.old_end + 1)
        if edit.new_end < line:
            shift = edit.old_end - edit.new_end
    return range(line + shift, line + shift + 1)
