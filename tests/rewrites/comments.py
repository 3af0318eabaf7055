"""Comments in every position of a file, and the check that a migration lost none of them."""

import re
from collections import Counter
from dataclasses import dataclass

REMARKS = [
    "TODO: ask upstream whether ticket {} is still open",
    "SAFETY: caller {} holds the lock",
    "NOTE: keep in step with the firmware of board {}",
    "The vendor's exporter {} relies on this",
    "Round the mantissa as customer {} asked in March",
    "See https://example.invalid/issues/{} for the sign bit",
]
"""These have words of their own, and a number that makes each one unique."""


@dataclass(frozen=True)
class Comment:
    path: str
    line: int
    text: str
    is_remark: bool
    """A remark must survive. Any other comment only explains a step, and may go if that is reported."""


def add_comments(choices, files):
    """Return the files with remarks added, and with some of their explanations moved or left out."""
    rate = choices.pick("rate", {0: 4, 0.03: 4, 0.15: 2})
    explains = choices.chance("explains", 0.4)
    return {
        path: _with_comments(choices.within(path), text, rate, explains, 1000 * number)
        for number, (path, text) in enumerate(files.items(), 1)
    }


def _with_comments(choices, text, rate, explains, first_number):
    lines, seen = [], Counter()
    owner, explanation = "", None
    for line in text.splitlines():
        code = line.strip()
        if declared := re.match(r"(?:def|fn|struct) (\w+)", code):
            owner = declared[1]
        if code.startswith("#"):
            explanation = line
            continue
        if not code or code.startswith('"""'):
            lines.append(line)
            continue
        # A place is named by its punctuation, which stays when shrinking changes the names.
        shape = re.sub(r"[\w\s/]", "", code)[:12]
        seen[owner, shape] += 1
        place = choices.within(f"{owner} {shape} {seen[owner, shape]}")
        if explanation and explains and place.chance("explained", 0.7):
            if place.chance("explained at the end", 0.3):
                lines.append(f"{line}  {explanation.strip()}")
                explanation = None
                continue
            lines.append(explanation)
        explanation = None
        if place.chance("remark", rate):
            remark = place.pick("words", REMARKS).format(first_number + len(lines))
            lines += _remarked(place, line, f"# {remark}")
        else:
            lines.append(line)
    return "".join(f"{line}\n" for line in lines)


def _remarked(choices, line, remark):
    indent = line[: len(line) - len(line.lstrip())]
    position = choices.pick("position", {"above": 3, "at the end": 3, "inside": 3, "below": 1})
    if position == "inside" and (breaks := _breaks(line)):
        at = choices.pick("break", breaks)
        return [f"{line[:at]}  {remark}", f"{indent}    {line[at:].lstrip()}"]
    if position == "below":
        return [line, f"{indent}    {remark}" if line.endswith(":") else indent + remark]
    if position == "above":
        return [indent + remark, line]
    return [f"{line}  {remark}"]


def _breaks(line):
    """Return the columns inside brackets at which the line may be broken."""
    columns, depth = [], 0
    for token in re.finditer(r'"[^"]*"|[(\[\])]|, | [|&*+] ', line):
        if token[0] in ("(", "["):
            depth += 1
        elif token[0] in (")", "]"):
            depth -= 1
            continue
        if depth > 0 and not token[0].startswith('"'):
            columns.append(token.start() + len(token[0].rstrip()))
    return columns


def comments_in(files):
    patterns = [re.escape(remark).replace(r"\{\}", r"\d+") for remark in REMARKS]
    found = []
    for path, text in files.items():
        for number, line in enumerate(text.splitlines(), 1):
            if "#" in line:
                words = line.partition("#")[2].strip()
                is_remark = any(re.fullmatch(pattern, words) for pattern in patterns)
                found.append(Comment(path, number, words, is_remark))
    return found


def missing_comments(old_files, new_files, findings):
    """Return the remarks that are gone, and the explanations that went without a finding."""
    # A comment may have been wrapped anew, so the ends of lines do not count.
    remaining = " ".join(" ".join(comment.text for comment in comments_in(new_files)).split())
    unreported = [
        comment for comment in comments_in(old_files) if not _is_reported(comment, findings)
    ]
    missing, wanted = [], Counter()
    for comment in unreported:
        wanted[comment.text] += 1
        if wanted[comment.text] > _occurrences(comment.text, remaining, old_files):
            missing.append(comment)
    return missing


def _occurrences(words, remaining, old_files):
    """Count a comment in the text that remains, apart from the longer comments that contain it."""
    for longer in {comment.text for comment in comments_in(old_files)}:
        if words in longer and words != longer:
            remaining = remaining.replace(longer, "")
    return len(re.findall(rf"{re.escape(words)}(?!\d)", remaining))


def _is_reported(comment, findings):
    return not comment.is_remark and any(
        finding["rule"] == "dropped-comment"
        and finding["path"] == comment.path
        and re.search(rf"\b{comment.line}\b", finding["message"])
        for finding in findings
    )
