"""Skip the functions whose words show that they encode no element, or take no maximum."""

import re
from collections.abc import Iterator
from functools import cache

from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import ancestors, code_only, encoded, words
from migrator.mojo.types.infer import Index
from migrator.targets.model import Codec

_NARROW = rb"[fF]loat8_e[45]\w+"
_ALIAS = rb"(?:comptime|alias) +(\w+)[^=\n]*=[^=\n]*" + _NARROW
_CONVERTED = re.compile(rb"(?:cast|Scalar|SIMD)\[\s*(?:\w*\.)?(\w+)[^\[\]]*\]\(|(\w+)\(")
"""The word that names the type which a cast or a constructor gives."""
_EXTREME = re.compile(rb"(?:\b|_)(?:max|min)(?:_and_broadcast)?[(\[]")
_ORDERING = re.compile(rb"[^<>-][<>][^<>]|\.(?:lt|le|gt|ge)\(")
_LOOPS = (b"for", b"while")
_CALLED = re.compile(rb"(\w+)(?:\[[^()]*\])?\(")
_HALVES = re.compile(rb"<<|>>|\b16\b|0x10\b")


class Encoders:
    """The functions that encode elements, and those that are added as their callers."""

    def __init__(self, index: Index, encoders: list[Codec]) -> None:
        self.index = index
        self.is_generic = cache(_is_generic_quantiser)
        names, narrow = _encoder_names(index, encoders), _narrow_names(index)
        found = [self.outermost(codec.function) for codec in encoders if codec.region.nodes]
        for module in index.modules.mentioning(names | narrow):
            own = narrow | module.matches(_ALIAS)
            for symbol in () if module.problem else index.declarations(module):
                if symbol.kind == "function" and self._encodes(symbol, names, own):
                    found.append(symbol)
        self.functions = sorted(set(found), key=lambda f: (f.module.path, f.node.start_byte))
        self._known = {*found, *(codec.function for codec in encoders)}

    def _encodes(self, function: Symbol, encoders: set[bytes], narrow: set[bytes]) -> bool:
        code = _code(function, whole=True)
        present = words(code)
        if not encoders.isdisjoint(present):
            return True
        if narrow.isdisjoint(present):
            return False
        made = {word for match in _CONVERTED.findall(code) for word in match}
        return not narrow.isdisjoint(made) or any(
            map(self.is_generic, _callees(self.index, function))
        )

    def has(self, function: Symbol) -> bool:
        return self.outermost(function) in self._known

    def add(self, function: Symbol) -> bool:
        """Return whether it is new."""
        is_new = not self.has(function)
        self._known.add(self.outermost(function))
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
    """Return whether a function, or any that it calls, has a shift or a 16."""
    return any(_HALVES.search(_code(reached)) for reached in _reached(index, function))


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
