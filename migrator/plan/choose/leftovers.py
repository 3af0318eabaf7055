"""Set aside the helpers that an undone migration left, so that the next one starts afresh.

pre-commit's rollback, `git checkout -- .` and a restored backup bring the structs back, and leave
the files that were created.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from migrator.mojo.markers import MARKER_VERSION, is_generated, is_helper_of
from migrator.mojo.names.modules import Module, Modules
from migrator.mojo.syntax.nodes import code_only, is_docstring, parts

_DECLARED = re.compile(rb"(?m)^(?:def|fn|comptime|alias|struct|trait|var)[ \t]+(\w+)")


class _Section(NamedTuple):
    start: int
    end: int
    names: set[bytes]


def without_leftovers(modules: Modules) -> Modules:
    """A section is left over when its struct is still there and nothing uses its helpers."""
    generated = [each for each in modules.all.values() if is_generated(each.path)]
    sections = {each: found for each in generated if (found := [*_undone(modules, each)])}
    if not sections:
        return modules
    others = [each for each in modules.all.values() if each not in sections]
    others += [Module(each.path, _without(each, found)) for each, found in sections.items()]
    files: dict[str, bytes | None] = {}
    for module, found in sections.items():
        is_imported = any(
            each.mentions(module.stem.encode()) for each in others if not is_generated(each.path)
        )
        # The imports of a file that was left over name helpers, but do not use them.
        users = [
            each if not is_generated(each.path) else Module(each.path, _body(each.source))
            for each in others
            if is_imported or is_generated(each.path)
        ]
        unused = [
            section
            for section in found
            if not any(each.mentions(name) for each in users for name in section.names)
        ]
        if unused:
            rest = Module(module.path, _without(module, unused))
            files[module.path] = None if not is_imported and _is_bare(rest) else rest.source
    return modules.changed(files)


def _undone(modules: Modules, module: Module) -> Iterator[_Section]:
    beside = [each for each in modules.all.values() if each.folder == module.folder]
    for start, end, version, settings in module.target_markers:
        name = settings["target"].strip("`").encode()
        struct = re.compile(rb"(?m)^struct[ \t]+`?%s\b" % re.escape(name))
        if version > MARKER_VERSION or not any(
            each.holds(name) and struct.search(code_only(each.source)) for each in beside
        ):
            continue
        names = set(_DECLARED.findall(code_only(module.source[start:end])))
        if all(e[:1] == b"_" or is_helper_of(settings["target"], e.decode()) for e in names):
            yield _Section(start, end, names)


def _without(module: Module, sections: list[_Section]) -> bytes:
    starts = [0, *(each.end for each in sections)]
    ends = [*(each.start for each in sections), len(module.source)]
    return b"".join(module.source[start:end] for start, end in zip(starts, ends, strict=True))


def _body(source: bytes) -> bytes:
    first = _DECLARED.search(source)
    return source[first.start() :] if first else b""


def _is_bare(module: Module) -> bool:
    return all(is_docstring(each) or each.type.startswith("import_") for each in parts(module.root))
