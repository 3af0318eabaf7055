"""Find which lines differ between two files, in time linear in their length.

difflib is quadratic on repetitive files and visits every line in Python. Here equal stretches are
skipped by comparing slices, lines that occur once bring the two sides back in step, and Myers'
search runs only in the gaps before those lines.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

# Myers' search is quadratic in its depth. Past this it keeps its best path and starts again, which
# may lengthen the diff but cannot make it wrong.
_SEARCH_DEPTH = 24
_STRIDE = 32
_NEARBY = 100


class Edit(NamedTuple):
    """`old[old_start:old_end]` becomes `new[new_start:new_end]`."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


def diff_lines(old: list[bytes], new: list[bytes]) -> list[Edit]:
    """The edits that turn `old` into `new`, in order."""
    edits: list[Edit] = []
    for edit in _edits(old, new):
        if edits and edits[-1].old_end == edit.old_start:
            first = edits.pop()
            edit = Edit(first.old_start, edit.old_end, first.new_start, edit.new_end)
        edits.append(edit)
    floor = 0
    for index, edit in enumerate(edits):
        edits[index] = _end_on_blank_line(old, new, edit, floor)
        floor = edits[index].old_end
    return edits


def _edits(old: list[bytes], new: list[bytes]) -> Iterator[Edit]:
    occurrences: Counter[bytes] = Counter()
    i = j = 0
    while True:
        same = _common_length(old, new, i, j)
        i, j = i + same, j + same
        if i == len(old) and j == len(new):
            return
        if edit := _one_line_edit(old, new, i, j):
            yield edit
            i, j = edit.old_end, edit.new_end
            continue
        # Counting is the dearest step, and a file with only one-line edits never needs it.
        occurrences = occurrences or Counter(old)
        next_i, next_j = _next_anchor(old, new, i, j, occurrences)
        for a, b, c, d in _gap_edits(old[i:next_i], new[j:next_j]):
            yield Edit(i + a, i + b, j + c, j + d)
        i, j = next_i, next_j


def _common_length(old: list[bytes], new: list[bytes], i: int, j: int) -> int:
    """How many lines agree from `old[i]` and `new[j]` on."""
    x, y = i, j
    if x == len(old) or y == len(new) or old[x] != new[y]:
        return 0
    while x + _STRIDE <= len(old) and old[x : x + _STRIDE] == new[y : y + _STRIDE]:
        x += _STRIDE
        y += _STRIDE
    for left, right in zip(old[x : x + _STRIDE], new[y : y + _STRIDE], strict=False):
        if left != right:
            break
        x += 1
    return x - i


def _one_line_edit(old: list[bytes], new: list[bytes], i: int, j: int) -> Edit | None:
    """A single line added or replaced here, if no old line nearby suggests a deletion instead."""
    if j == len(new) or new[j] in old[i : i + _NEARBY]:
        return None
    following = new[j + 1 : j + 3]
    for end in (i, i + 1):
        if end <= len(old) and old[end : end + 2] == following:
            return Edit(i, end, j, j + 1)
    return None


def _next_anchor(
    old: list[bytes], new: list[bytes], i: int, j: int, occurrences: Counter[bytes]
) -> tuple[int, int]:
    """Where both sides next hold a line that `old` has only once, or else their ends."""
    if i < len(old) and j < len(new):
        in_old: dict[bytes, int] = {}
        in_new: dict[bytes, int] = {}
        for ahead in range(max(len(old) - i, len(new) - j)):
            x, y = i + ahead, j + ahead
            if x < len(old) and occurrences[old[x]] == 1:
                if old[x] in in_new:
                    return x, in_new[old[x]]
                in_old[old[x]] = x
            if y < len(new):
                if new[y] in in_old:
                    return in_old[new[y]], y
                in_new.setdefault(new[y], y)
    return len(old), len(new)


def _gap_edits(old: list[bytes], new: list[bytes]) -> Iterator[Edit]:
    """The edits within a stretch that has no anchor."""
    tail = _common_length(old[::-1], new[::-1], 0, 0)
    old, new = old[: len(old) - tail], new[: len(new) - tail]
    i = j = 0
    if not set(old).isdisjoint(new):
        while i < len(old) and j < len(new):
            i, j, steps = _search(old, new, i, j)
            yield from steps
    if i < len(old) or j < len(new):
        yield Edit(i, len(old), j, len(new))


def _search(
    old: list[bytes], new: list[bytes], i: int, j: int
) -> tuple[int, int, tuple[Edit, ...]]:
    """Myers' search from (i, j): the point that it reached, and the one-line edits on the way."""
    # Each diagonal, x - y, holds the furthest x reached on it and the path there.
    front: dict[int, tuple[int, tuple[Edit, ...]]] = {i - j: (i, ())}
    for _ in range(_SEARCH_DEPTH):
        moves: dict[int, tuple[int, int, int]] = {}
        for diagonal, (x, _path) in front.items():
            if x < len(old) and x + 1 > moves.get(diagonal + 1, (-1,))[0]:
                moves[diagonal + 1] = x + 1, x, diagonal
            if x - diagonal < len(new) and x > moves.get(diagonal - 1, (-1,))[0]:
                moves[diagonal - 1] = x, x, diagonal
        previous, front = front, {}
        for diagonal, (x, from_x, origin) in moves.items():
            path = (*previous[origin][1], Edit(from_x, x, from_x - origin, x - diagonal))
            x += _common_length(old, new, x, x - diagonal)
            if x == len(old) and x - diagonal == len(new):
                return x, x - diagonal, path
            front[diagonal] = x, path
    best = max(front, key=lambda diagonal: 2 * front[diagonal][0] - diagonal)
    x, path = front[best]
    return x, x - best, path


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
