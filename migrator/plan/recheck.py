"""Check a finished migration before anyone sees it: parse it, resolve it, and prove it again."""

from migrator.index.infer import Index
from migrator.index.modules import Module
from migrator.index.scopes import is_reference
from migrator.index.symbols import External, Symbol
from migrator.index.types import builtin_type
from migrator.plan.draft import Draft
from migrator.plan.moves import Move
from migrator.plan.subjects import Subject
from migrator.semantics.conversion import Conversion
from migrator.semantics.ir import Undecidable
from migrator.semantics.lower import lower_function
from migrator.semantics.results import Verdict, unknown
from migrator.syntax.nodes import text


def check_result(
    draft: Draft,
    index: Index,
    files: dict[str, bytes | None],
    subjects: list[Subject],
    moves: dict[Symbol, Move],
) -> dict[Symbol, Verdict]:
    """Each conversion against its final text. A fault of the tool's own blocks what it concerns."""

    def refuse(concerned: list[Subject], why: str) -> None:
        for subject in concerned:
            symbol = subject.symbol
            message = f"the result failed the tool's own check ({why}); please report this"
            subject.blocks.append(
                draft.notices.finding("blocked-target", symbol.module, symbol.identifier, message)
            )

    for path in [path for path, source in files.items() if source is not None]:
        module = index.modules.all[path]
        if why := _fault(draft, index, module, [struct.name for struct in moves]):
            was = draft.index.modules.all.get(path)
            refuse(
                [each for each in subjects if was and was.mentions(each.name.encode())] or subjects,
                why,
            )
    verdicts: dict[Symbol, Verdict] = {}
    changing = any(each.native for each in subjects)
    for subject in subjects if all(each.moves for each in subjects) else ():
        for old in subject.conversions:
            function = old.code.function
            rewrite = subject.rewrites.get(function)
            new = _successor(index, function, moves.get(subject.symbol))
            if new is None or (rewrite and subject.native and rewrite.shape is None):
                verdicts |= {function: rewrite.verdict} if rewrite else {}
                continue
            try:
                final = Conversion(lower_function(index, new), old.form, old.mojo, old.reachable)
                verdict = old.against(final, reachable_only=subject.native)
            except Undecidable as why:
                verdict = unknown(why)
            verdicts[function] = verdict
            if not subject.native and (
                not verdict.equivalent
                if rewrite
                else verdict.verdict == "different" and not changing
            ):
                refuse([subject], f"{new.name} is not proven equivalent to {function.qualified}")
    return verdicts


def _successor(index: Index, function: Symbol, move: Move | None) -> Symbol | None:
    if move is not None:
        return (
            index.top(index.modules.all[move.path])[move.helpers[function]][0]
            if function in move.helpers
            else None
        )
    twins = [
        each
        for each in index.declarations(index.modules.all[function.module.path])
        if each.qualified == function.qualified
    ]
    return (
        twins[function.overloads.index(function)] if len(twins) == len(function.overloads) else None
    )


def _fault(draft: Draft, index: Index, module: Module, removed: list[str]) -> str | None:
    if module.problem:
        return (
            f"{module.path} would not parse at line "
            f"{module.source.count(10, 0, module.problem[0]) + 1}"
        )
    wants = draft.wants.get(module.path, {})
    # What resolves at the top of the file resolves everywhere in it.
    open_ = [
        name
        for name in (*removed, *wants)
        if not isinstance(index.lookup(module, name, module.root), Symbol)
    ]
    for node in module.occurrences(name.encode() for name in open_):
        found = index.lookup(module, text(node), node) if is_reference(node) else None
        if isinstance(found, External):
            from_library = text(node) in wants and wants[text(node)].location is None
            if (
                (from_library and found.module)
                or (builtin_type(found.name) and not found.module)
                or _was_unresolved(draft, module, text(node))
            ):
                continue
            return f"`{text(node)}` would not resolve at {module.path}:{module.position(node)[0]}"
    return None


def _was_unresolved(draft: Draft, module: Module, name: str) -> bool:
    old = draft.index.modules.all.get(module.path)
    return old is not None and any(
        is_reference(node) and isinstance(draft.lookup(old, node), External)
        for node in old.occurrences([name.encode()])
    )
