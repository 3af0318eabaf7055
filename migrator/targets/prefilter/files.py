"""Find, without parsing, the files whose fields, signatures or words could be a conversion's."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import AnyStr
from weakref import WeakKeyDictionary

from migrator.catalog.formats import NATIVE
from migrator.catalog.stdlib import SCALARS
from migrator.mojo.markers import read_markers
from migrator.mojo.names.modules import Module, Modules
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.names.texts import question
from migrator.mojo.syntax.nodes import code_only, word_list, words
from migrator.targets.prefilter.functions import DOUBLED_TABLE, has_ingredient, has_signs

_NAMES = {name.encode(): dtype for pair in SCALARS.items() for name in pair for dtype in pair[1:]}
_FLOATS = {name for name, dtype in _NAMES.items() if dtype in ("float32", "float64")}
_INTEGERS = {b"Int", b"UInt", *(name for name, dtype in _NAMES.items() if "int" in dtype)}
_NATIVE = re.compile(rb"(?i)b?float(?:16|[48]_\w+)")

_INSIDE = rb"(?:[^\[\]()]++|[\[(](?:[^\[\]()]++|[\[(][^\[\]()]*+[\])])*+[\])])*+"
# Any expression, up to the mark that ends it, so that no way to spell a type is passed over.
_TYPE = rb"(?:[^\[\](),:;=\n]++|[\[(]" + _INSIDE + rb"[\])])++"
_PARAMETERS = rb"\s*(?:\[" + _INSIDE + rb"\]\s*)?"
_ALIAS = rb"[ \t]+(\w+)" + _PARAMETERS + rb"(?::[^=\n]*)?=(" + _TYPE + rb")"
_SIGNATURE = (
    rb"[ \t]+\w+" + _PARAMETERS + rb"\((?!\s*(?:\w+\s+)?self\b)"
    rb"((?:[^()]++|\((?:[^()]++|\([^()]*+\))*+\))++)\)[^:>]*+(?:>(" + _TYPE + rb"))?"
)
# A pattern that starts with a literal is searched for many times faster than an alternation.
_ALIASES = [re.compile(word + _ALIAS) for word in (b"comptime", b"alias")]
_RENAMED = re.compile(rb"as(?<=\sas)\s+(\w+)")
_SIGNATURES = [re.compile(keyword + _SIGNATURE) for keyword in (b"fn", b"def")]
_STRUCT = re.compile(
    rb"struct[ \t]+\w+(?:[^:\[]++|\[(?:[^\[\]]++|\[[^\[\]]*+\])*+\])*+:\s*?(\n[ \t]+)\S"
)
_FORMAL = re.compile(rb"\s*+(\w+\s+)?(\w+)\s*:\s*(" + _TYPE + rb")\s*(=)?")
_RESULT = re.compile(rb"(?:->|out\s+(?!self\b)\w+\s*:)\s*(" + _TYPE + rb")")
_TABLE = rb"(?:comptime|alias) +(\w+)[^=\n]*=[^=]{0,4000}?(?:1\.50*\)?,|" + DOUBLED_TABLE + b")"
_RENAMING = re.compile(rb"(?m)\n(?:comptime|alias) +(\w+) *= *(?:\w+\.)*(\w+)(?:\[.*\])? *$")
_IMPORTED_AS = re.compile(rb"\b(\w++) +as +(\w+)")
_USED = re.compile(rb"(\w++)[(\[]")
_CONTINUATION = re.compile(rb"\\\r?\n")
_TOP_LEVEL = re.compile(
    rb"\n(?:@|(?:struct|trait|fn|def|comptime|alias|from|import|__extension)\b)"
)
_BITS = re.compile(rb"bitcast(?<!\.bitcast)|from_bits|to_bits")
_BACKTICKED = re.compile(rb"`([^`\n]*)`")


@lru_cache(maxsize=2)
def _code(source: bytes) -> bytes:
    """A file's code as the patterns know it: no continued lines, and each name as one word."""
    code = code_only(source)
    if b"\\" in code:
        code = _CONTINUATION.sub(b" ", code)
    if b"`" not in code:
        return code
    return _BACKTICKED.sub(lambda name: re.sub(rb"^(?=\d)|\W", b"_", name[1]), code)


@question
def _aliases(source: bytes) -> set[tuple[bytes, bytes]]:
    """Each name that a file gives to something other than a number, and that thing's spelling."""
    code = _code(source)
    found = {pair for pattern in _ALIASES for pair in pattern.findall(code)}
    for match in _RENAMED.finditer(code):
        found.update(
            (match[1], e) for e in code[max(match.start() - 200, 0) : match.start()].split()[-1:]
        )
    return {(name, value) for name, value in found if not value.strip()[:1].isdigit()}


def closure(seeds: set[AnyStr], meanings: Iterable[tuple[AnyStr, set[AnyStr]]]) -> set[AnyStr]:
    """Some words, and every name whose meaning leads to one of them."""
    users = defaultdict(list)
    for name, meaning in meanings:
        for word in meaning:
            users[word].append(name)
    found, pending = set(seeds), list(seeds)
    while pending:
        more = set(users.pop(pending.pop(), ())) - found
        found |= more
        pending += more
    return found


@dataclass(frozen=True, eq=False)
class Kinds:
    """Sorts spelled types into floats and codes, seeing through the project's aliases.

    Names are not told apart by their module, so it can only err towards parsing a file.
    """

    scalars: frozenset[bytes]
    floats: frozenset[bytes]
    codes: frozenset[bytes]

    def of(self, spelled: bytes | None) -> tuple[bool, bool]:
        """Whether a type may be a float, and whether it may be a code."""
        return _sorted(self, spelled or b"")

    @cached_property
    def spelled(self) -> bytes:
        """For the arguments of a question, which are compared for each file."""
        return b"\n".join(b"\0".join(sorted(n)) for n in (self.scalars, self.floats, self.codes))

    def is_number(self, spelled: bytes) -> bool:
        head = words(spelled.partition(b"[")[0])
        return any(self.of(spelled)) or not head.isdisjoint({*self.scalars, b"Bool", b"Tuple"})

    def may_convert(self, function: Symbol) -> bool:
        """Whether its first argument may be a number. To resolve a type can take more files."""
        first = function.inputs[0].annotation if function.inputs else None
        return first is not None and _may_be_number(self, first.text or b"")


@lru_cache(maxsize=4096)
def _may_be_number(kinds: Kinds, annotation: bytes) -> bool:
    spelled = _code(annotation)
    is_generic = not words(spelled).isdisjoint({*kinds.scalars, b"type_of", b"__type_of"})
    return is_generic or any(kinds.of(spelled))


@lru_cache(maxsize=2)
def _kinds(spelled: bytes) -> Kinds:
    return Kinds(*(frozenset(names.split(b"\0")) for names in spelled.split(b"\n")))


def _named(spelled: bytes, scalars: frozenset[bytes]) -> set[bytes]:
    """The words that decide a type. What a container holds does not."""
    head = words(spelled.partition(b"[")[0])
    return head if scalars.isdisjoint(head) else words(spelled)


@lru_cache(maxsize=4096)
def _sorted(kinds: Kinds, spelled: bytes) -> tuple[bool, bool]:
    named = _named(spelled, kinds.scalars)
    is_code = not kinds.codes.isdisjoint(named) or any(map(_NATIVE.fullmatch, named))
    return not kinds.floats.isdisjoint(named), is_code


_KINDS: WeakKeyDictionary[Modules, Kinds] = WeakKeyDictionary()


def kinds_in(modules: Modules) -> Kinds:
    if modules not in _KINDS:
        aliases = {pair for module in modules.all.values() for pair in module.ask(_aliases)}
        heads = [(name, words(value.partition(b"[")[0])) for name, value in aliases]
        scalars = frozenset(closure({b"Scalar", b"SIMD"}, heads))
        meanings = [(name, _named(value, scalars)) for name, value in aliases]
        native = {word for _, named in meanings for word in named if _NATIVE.fullmatch(word)}
        floats, codes = (frozenset(closure(e, meanings)) for e in (_FLOATS, _INTEGERS | native))
        _KINDS[modules] = _kinds(Kinds(scalars, floats, codes).spelled)
    return _KINDS[modules]


_HELPERS: WeakKeyDictionary[Modules, frozenset[bytes]] = WeakKeyDictionary()


def helpers_in(modules: Modules) -> frozenset[bytes]:
    """Return the names that stand for a sign: of tables, and of functions of numbers that have one.

    To use such a name, or another name for it, is a sign in turn.
    """
    if modules not in _HELPERS:
        kinds, everything = kinds_in(modules), modules.all.values()
        holders = (m for m in everything if m.holds(b"1.5") or m.matches(DOUBLED_TABLE))
        new = {name for module in holders for name in module.matches(_TABLE)}
        for module in everything:
            if module.ask(_is_telling, kinds.spelled):
                new |= {
                    name for name, has, _ in module.ask(_number_functions, kinds.spelled) if has
                }
        found: set[bytes] = set()
        while new:
            found |= new
            users = modules.mentioning(new)
            named = [(name, {old}) for m in users for name, old in m.ask(_other_names)]
            named += [
                (name, used)
                for m in users
                for name, _, used in m.ask(_number_functions, kinds.spelled)
            ]
            new = {name for name, used in named if not found.isdisjoint(used)} - found
        _HELPERS[modules] = frozenset(found)
    return _HELPERS[modules]


@question
def _other_names(source: bytes) -> set[tuple[bytes, bytes]]:
    """List each name that an import or a file's own top level gives to another name."""
    code = _code(source)
    imported = {(new, old) for old, new in _IMPORTED_AS.findall(code)} if b" as " in code else set()
    return imported | set(_RENAMING.findall(b"\n" + code))


@question
def _number_functions(source: bytes, spelled_kinds: bytes) -> list[tuple[bytes, bool, set[bytes]]]:
    """List the functions that take only numbers: whether each has a sign, and what it calls."""
    code, kinds, found = _code(source), _kinds(spelled_kinds), []
    for header in (match for pattern in _SIGNATURES for match in pattern.finditer(code)):
        types = [formal[2] for formal in _FORMAL.findall(header[1])]
        is_plain = types and all(map(kinds.is_number, types)) and b" __" not in header[0][:6]
        if is_plain and (kinds.is_number(header[2]) if header[2] else b"out " in header[1]):
            margin = header.start() - code.rfind(b"\n", 0, header.start()) - 1
            end = re.compile(rb"\n[ \t]{0,%d}\S" % margin).search(code, header.end())
            text = code[header.start() : end.start() if end else len(code)]
            found.append((word_list(header[0])[1], has_ingredient(text), set(_USED.findall(text))))
    return found


def candidate_modules(modules: Modules) -> list[Module]:
    """Return those that may hold a target, or hold a marker."""
    kinds, users = kinds_in(modules), set(modules.mentioning(helpers_in(modules)))
    return [
        module
        for module in modules.all.values()
        if module in users or module.ask(_is_telling, kinds.spelled)
    ]


def may_hold_storage(modules: Modules) -> list[Module]:
    """Return the files that may read integers as native values, or take their bits."""
    users = modules.mentioning([b"bitcast", b"from_bits", b"to_bits"])
    aliases = {pair for module in modules.all.values() for pair in module.ask(_aliases)}
    names = {name.encode() for dtype, form in NATIVE.items() for name in (dtype, form.builtin)}
    natives = set(modules.mentioning(closure(names, ((n, words(value)) for n, value in aliases))))
    return [module for module in users if module in natives and module.ask(_takes_bits)]


@question
def _takes_bits(source: bytes) -> bool:
    """The `bitcast` method of a pointer leaves the values as they are."""
    return _BITS.search(code_only(source)) is not None


@question
def _is_telling(source: bytes, spelled_kinds: bytes) -> bool:
    code, kinds = _code(source), _kinds(spelled_kinds)
    return (
        _has_struct(code, kinds)
        or _has_function(code, kinds)
        or has_signs(code)
        or bool(read_markers(source))
    )


def _has_struct(code: bytes, kinds: Kinds) -> bool:
    """Whether a struct has one field, which may hold a code, and gives a float."""
    for header in _STRUCT.finditer(code):
        field = header[1] + b"var "
        first = code.find(field, header.start(1))
        second = code.find(field, first + 1)
        typed = _FORMAL.match(code, first + len(field)) if first >= 0 else None
        if typed and kinds.of(typed[3])[1]:
            end = _TOP_LEVEL.search(code, header.end(), second if second >= 0 else len(code))
            body = (
                code[header.end() : end.start() if end else len(code)] if end or second < 0 else b""
            )
            if typed.end() <= header.end() + len(body) + 2 and any(
                kinds.of(each)[0] for each in _RESULT.findall(body)
            ):
                return True
    return False


def _has_function(code: bytes, kinds: Kinds) -> bool:
    """Whether a function takes a float to an integer or back, and needs at most a scale too."""
    for listed, result in (found for pattern in _SIGNATURES for found in pattern.findall(code)):
        if not (any(kinds.of(result)) if result else b"out " in listed):
            continue
        formals = _FORMAL.findall(listed)
        result = result or next((each[2] for each in formals if each[0].strip() == b"out"), None)
        inputs = [each for each in formals if each[0].strip() != b"out"]
        open_ = [each for each in inputs[1:] if not each[3]]
        if inputs and not (open_ and (len(inputs) > 2 or not kinds.of(open_[0][2])[0])):
            takes, gives = kinds.of(inputs[0][2]), kinds.of(result)
            if (takes[0] and gives[1]) or (takes[1] and gives[0]):
                return True
    return False
