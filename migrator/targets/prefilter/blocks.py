"""Skip the functions whose words show that they encode no element, or take no maximum."""

import re
from collections.abc import Iterator
from functools import cache

from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import ancestors, code_only, encoded, words
from migrator.mojo.types.infer import Index
from migrator.targets.model import Codec
from migrator.targets.prefilter.log import Log

_NARROW = rb"[fF]loat8_e[45]\w+"
_ALIAS = rb"(?:comptime|alias) +(\w+)[^=\n]*=[^=\n]*" + _NARROW
_CONVERTED = re.compile(rb"(?:cast|Scalar|SIMD)\[\s*(?:\w*\.)?(\w+)[^\[\]]*\]\(|(\w+)\(")
"""The word that names the type which a cast or a constructor gives."""
_EXTREME = re.compile(rb"(?:\b|_)(?:max|min)(?:_and_broadcast)?[(\[]")
_ORDERING = re.compile(rb"[^<>-][<>][^<>]|\.(?:lt|le|gt|ge)\(")
_LOOPS = (b"for", b"while")
_CALLED = re.compile(rb"(\w+)(?:\[[^()]*\])?\(")
_HALVES = re.compile(rb"<<|>>|\b16\b|0x10\b")
_COUNT = re.compile(rb"(?:range\(|[=!]= |< |\[\w+, |assert_equal\(len\(\w+\), )16\b")
"""A 16 that counts elements."""


class Encoders:
    """The functions that encode elements, and those that are added as their callers."""

    def __init__(self, index: Index, encoders: list[Codec]) -> None:
        self.index, self._codecs = index, encoders
        self.is_generic = cache(_is_generic_quantiser)
        self._names, self._narrow = _encoder_names(index, encoders), _narrow_names(index)
        self._is_known = dict.fromkeys((codec.function for codec in encoders), True)
        self._inline = [self.outermost(codec.function) for codec in encoders if codec.region.nodes]
        self._is_known |= dict.fromkeys(self._inline, True)

    @property
    def basis(self) -> object:
        """All that decides, besides a function's own text, whether it is one of them."""
        codecs = [(c.function.module.path, c.function.qualified, c.form) for c in self._codecs]
        return sorted(self._names), sorted(self._narrow), codecs

    def listed(self, log: Log) -> list[Symbol]:
        """Return those that are left to search, in the order of the text."""
        found = set(self._inline)
        for module in log.to_search(self.index.modules.mentioning(self._names | self._narrow)):
            functions = (s for s in self.index.declarations(module) if s.kind == "function")
            found.update(f for f in functions if not log.skips(module, f.node) and self._encodes(f))
        return sorted(found, key=lambda f: (f.module.path, f.node.start_byte))

    def _encodes(self, function: Symbol) -> bool:
        code, narrow = _code(function, whole=True), self._narrow | function.module.matches(_ALIAS)
        present = words(code)
        if not self._names.isdisjoint(present):
            return True
        if narrow.isdisjoint(present):
            return False
        made = {word for match in _CONVERTED.findall(code) for word in match}
        return not narrow.isdisjoint(made) or any(
            map(self.is_generic, _callees(self.index, function))
        )

    def has(self, function: Symbol) -> bool:
        outermost = self.outermost(function)
        if outermost not in self._is_known:
            self._is_known[outermost] = self._encodes(outermost)
        return self._is_known[outermost]

    def add(self, function: Symbol) -> bool:
        """Return whether it is new."""
        is_new = not self.has(function)
        self._is_known[self.outermost(function)] = True
        return is_new

    def outermost(self, function: Symbol) -> Symbol:
        """A nested function is a part of the one around it."""
        around = [node for node in ancestors(function.node) if node.type == "function_definition"]
        return (around and self.index.declared(function.module, around[-1])) or function


def _encoder_names(index: Index, encoders: list[Codec]) -> set[bytes]:
    names = {encoded((codec.function.owner or codec.function).identifier) for codec in encoders}
    for module in index.modules.all.values():
        names.update(marker.settings.get("encode", "").encode() for marker in module.target_markers)
    return names - {b"", b"native"}


def _narrow_names(index: Index) -> set[bytes]:
    """Return the words that name an 8-bit float in any file."""
    holders = [module for module in index.modules.all.values() if module.holds(b"loat8_e")]
    patterns = (_NARROW, rb"(?m)^" + _ALIAS)
    return {name for module in holders for pattern in patterns for name in module.matches(pattern)}


def _is_generic_quantiser(function: Symbol) -> bool:
    """Return whether a function may scale floats, and cast them to a dtype that it is given."""
    given = {formal.name.encode(errors="replace") for formal in function.parameters}
    code = _code(function) if given else b""
    made = {word for match in _CONVERTED.findall(code) for word in match}
    takes_sizes = b"abs(" in code or b"reduce_m" in code
    return not given.isdisjoint(made) and (takes_sizes or b"clamp(" in code)


def may_reduce(index: Index, function: Symbol) -> bool:
    """Return whether a function, or any that it calls, names a maximum or compares in a loop."""
    return any(_may_reduce(_code(reached)) for reached in _reached(index, function))


def _may_reduce(code: bytes) -> bool:
    has_loop = not words(code).isdisjoint(_LOOPS)
    return bool(_EXTREME.search(code) or (has_loop and _ORDERING.search(code)))


def may_split_bytes(index: Index, function: Symbol) -> bool:
    """Return whether a function, or any that it calls, has a shift or computes with 16."""
    return any(_HALVES.search(_COUNT.sub(b"", _code(f))) for f in _reached(index, function))


def _reached(index: Index, function: Symbol) -> Iterator[Symbol]:
    """Yield a function, and all that it may call by their names."""
    reached = [function]
    for caller in reached:
        yield caller
        reached += [callee for callee in _callees(index, caller) if callee not in reached]


def _callees(index: Index, caller: Symbol) -> Iterator[Symbol]:
    owned = index.members(caller.owner) if caller.owner else {}
    for name in dict.fromkeys(map(bytes.decode, _CALLED.findall(_code(caller)))):
        found = owned.get(name, [None])[0] or index.lookup(caller.module, name, caller.body)
        if isinstance(found, Symbol):
            yield from (overload for overload in found.overloads if overload.kind == "function")


def _code(function: Symbol, *, whole: bool = False) -> bytes:
    return code_only((function.node if whole else function.body).text or b"").replace(b"`", b"")
