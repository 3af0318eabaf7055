"""The check that a branch on a named constant survives, so that the constant can still be changed."""

import re
from dataclasses import replace

from tests.rewrites.compare import Failure


def lost_branches(probe, new_files):
    """Return a failure for each of the probe's constants that nothing tests any more."""
    lines = [line.partition("#")[0] for text in new_files.values() for line in text.splitlines()]
    failures = []
    for name in probe.constants:
        code = re.sub(rf"comptime \w*{name}\b|import (\([^)]*\)|.*)", "", "\n".join(lines))
        if name not in code:
            failures.append(Failure("a branch on a constant is lost", f"nothing tests {name}"))
    return failures


def flipped(probe, new_files):
    """Return copies of a probe and of its migrated files in which the constants are negated."""
    package = f"{probe.package}_flipped"

    def flip(files):
        copies = {}
        for path, text in files.items():
            text = re.sub(rf"\b{probe.package}\b", package, text)
            for name in probe.constants:
                text = re.sub(rf"(comptime \w*{name} =)", r"\1 not", text)
            copies[package + path.removeprefix(probe.package)] = text
        return copies

    # Each inline case has a copy of the conversion. Elsewhere the direct cases reach all of it.
    cases = [case for case in probe.cases if probe.kind == "inline" or case.startswith("direct")]
    twin = replace(probe, package=package, files=flip(probe.files), cases=tuple(cases))
    return twin, flip(new_files)
