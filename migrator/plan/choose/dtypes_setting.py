"""Check that each name under `dtypes` has an effect."""

from collections.abc import Iterator

from migrator.errors import MigrationError
from migrator.mojo.names.modules import Module
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.types.infer import Index
from migrator.passes.model import Context
from migrator.project.naming import bare_name, in_file
from migrator.prover.ir import Undecidable
from migrator.targets.lowering import lower_function
from migrator.targets.marked import marked_names
from migrator.targets.model import Candidate, Doubt
from migrator.targets.named import choosing, naming


def check_dtypes(context: Context, candidates: list[Candidate]) -> Iterator[Doubt]:
    """A name outlives its migration: a struct leaves a marker, and a function stays."""
    index, project = context.index, context.project
    names = set(project.config.dtypes)
    names -= {
        n
        for each in candidates
        for n in choosing(project, names, each)
        if ":" in n or n == each.name
    }
    marked = marked_names(index) if names else set()
    for name in sorted(each for each in names if bare_name(each) not in marked):
        modules = modules_for(context, name)
        declared = [
            each
            for module in modules
            for each in (() if module.problem else index.declarations(module))
            if each.kind in ("struct", "function") and naming(project, [name], each)
        ]
        if not declared and not any(module.problem for module in modules):
            raise MigrationError(
                f"dtypes: no struct or function is named {name!r}{_suggestion(index, name)}"
            )
        if declared and ":" not in name and all(each.name != name for each in declared):
            owner, _, member = name.rpartition(".")
            raise MigrationError(
                f"dtypes: {name!r} must be a bare name; write {owner!r} for the struct, or "
                f"{member!r} for a static method"
            )
        for symbol in declared:
            if why := _why_not_judged(context, symbol):
                yield Doubt(symbol.module, symbol.identifier, f"`dtypes` names {name}, {why}")


def _why_not_judged(context: Context, symbol: Symbol) -> str | None:
    """Return None for a function that is the compiler's cast, as one is after its migration."""
    if symbol.kind == "struct":
        wanted = "hold just one integer field, with a method that gives its float value"
        return f"to no effect: a struct must {wanted}"
    if symbol.takes_self:
        return "to no effect: a method is judged with its struct, so name that"
    try:
        code = lower_function(context.index, symbol)
    except Undecidable as why:
        return f"which cannot be judged because of {why.construct}"
    if code.is_open:
        return "which cannot be judged: it takes a further integer that no call gives as a constant"
    if code.direction and (code.takes.struct or code.gives.struct):
        return "to no effect: it converts a struct, so name that"
    if code.direction or {"encode", "decode"} & {node.op for node in code.operations}:
        return None
    ends = f"from {code.takes.dtype} to {code.gives.dtype}"
    return f"to no effect: a function {ends} can be no conversion of that format"


def modules_for(context: Context, name: str) -> list[Module]:
    """Those in which a name from the settings may be declared."""
    modules = context.index.modules
    if bare_name(name) != name:
        return [each for each in modules.all.values() if in_file(context.project, name, each.path)]
    return list(modules.mentioning([name.rpartition(".")[2].encode(errors="replace")]))


def _suggestion(index: Index, name: str) -> str:
    from difflib import get_close_matches

    words = {
        word.decode(errors="replace") for each in index.modules.all.values() for word in each.words
    }
    near = [each for each in sorted(words) if each.lower() == name.lower()]
    for word in [*near, *get_close_matches(name, words, n=5)]:
        for module in index.modules.mentioning([word.encode()]):
            if not module.problem and any(
                each.name == word and each.kind in ("struct", "function")
                for each in index.declarations(module)
            ):
                return f"; did you mean {word!r}?"
    return ""
