"""Find, without parsing, the files whose fields and signatures could belong to a conversion."""

import re
from collections.abc import Iterator

from migrator.index.modules import Module, Modules
from migrator.syntax.nodes import code_only, words

_FLOATS = {b"Float32", b"Float64", b"float32", b"float64"}
_SMALL = {b"UInt8", b"UInt16", b"Int8", b"Int16", b"Byte", b"uint8", b"uint16", b"int8", b"int16"}
_WIDE = {
    b"Int",
    b"UInt",
    *(kind + bits for kind in (b"Int", b"UInt", b"int", b"uint") for bits in (b"32", b"64")),
}
_NATIVE = re.compile(rb"(?i)b?float(?:16|[48]_\w+)")

_TYPE = rb"[\w.]+(?:\[[^\]]*\])?"
_ALIAS = re.compile(
    rb"\s+(\w+)\s*(?::\s*\w+\s*)?=\s*((?:DType\.|Self\.|Scalar\[|SIMD\[)?[\w.]+)[^\n(]*(?:\n|$)"
)
_SIGNATURE = re.compile(
    rb"\s+[\w`]+\s*(\[(?:[^\[\]]++|\[[^\[\]]*+\])*+\])?\s*\(((?:[^()]++|\((?:[^()]++|\([^()]*+\))*+\))*+)\)"
    rb"[^:>]*+(?:>\s*(" + _TYPE + rb"))?"
)
_FORMAL = re.compile(rb"(\w+\s+)?(\w+)\s*:\s*(" + _TYPE + rb")\s*(=)?")
_FIELD = re.compile(rb"\n([ \t]+)var\s+\w+\s*:\s*(" + _TYPE + rb")")
_COMMENT = re.compile(rb"#[^\n]*")
_TOP_LEVEL = re.compile(rb"\n[a-z@]")


def _after(source: bytes, keyword: bytes) -> Iterator[int]:
    at = source.find(keyword)
    while at >= 0:
        if at == 0 or source[at - 1] in b" \t\n\xbf":
            yield at + len(keyword) - 1
        at = source.find(keyword, at + 1)


class _Kinds:
    """Sorts spelled types into floats and codes, seeing through the project's aliases."""

    def __init__(self, modules: Modules) -> None:
        self.floats, self.codes = set(_FLOATS), _SMALL | _WIDE
        self._seen: dict[bytes, tuple[bool, bool]] = {}
        aliases = {
            (match[1], match[2].rpartition(b".")[2].rpartition(b"[")[2])
            for module in modules.all.values()
            for keyword in (b"comptime ", b"alias ")
            for at in _after(module.source, keyword)
            if (match := _ALIAS.match(module.source, at))
        }
        self.codes |= {value for _, value in aliases if _NATIVE.fullmatch(value)}
        for known in (self.floats, self.codes):
            while more := {name for name, value in aliases if value in known} - known:
                known |= more

    def of(self, spelled: bytes | None) -> tuple[bool, bool]:
        """Whether a type may be a float, and whether it may be a code."""
        spelled = spelled or b""
        if spelled not in self._seen:
            head, _, inside = spelled.partition(b"[")
            named = words(inside.partition(b",")[0] if head in (b"Scalar", b"SIMD") else head)
            is_code = not self.codes.isdisjoint(named) or any(map(_NATIVE.fullmatch, named))
            self._seen[spelled] = (not self.floats.isdisjoint(named), is_code)
        return self._seen[spelled]


def candidate_modules(modules: Modules) -> list[Module]:
    kinds = _Kinds(modules)
    return [
        module
        for module in modules.all.values()
        if _has_struct(module.source, kinds) or _has_function(module.source, kinds)
    ]


def _has_struct(source: bytes, kinds: _Kinds) -> bool:
    """Whether a struct has one field, which may hold a code, and mentions a float."""
    for at in _after(source, b"struct "):
        end = _TOP_LEVEL.search(source, at)
        body = source[at : end.start() if end else len(source)]
        if body.count(b'"""') % 2:  # A docstring has a line at the margin.
            body = source[at:]
        fields = _FIELD.findall(body)
        if not any(kinds.of(spelled)[1] for _, spelled in fields):
            continue
        body = code_only(body)
        end = _TOP_LEVEL.search(body)
        fields = _FIELD.findall(body, 0, end.start() if end else len(body))
        margin = min((len(indent) for indent, _ in fields), default=0)
        own = [spelled for indent, spelled in fields if len(indent) == margin]
        if len(own) == 1 and kinds.of(own[0])[1] and not kinds.floats.isdisjoint(words(body)):
            return True
    return False


def _has_function(source: bytes, kinds: _Kinds) -> bool:
    """Whether a function takes a float to a code or back, with at most a scale left open."""
    for keyword in (b"fn ", b"def "):
        for at in _after(source, keyword):
            match = _SIGNATURE.match(source, at)
            if match is None or (match[3] is None and b"out " not in match[2]):
                continue
            if match[3] is not None and not any(kinds.of(match[3])):
                continue
            listed = _COMMENT.sub(b"", match[2])
            if re.match(rb"\s*(?:\w+\s+)?self\s*(?:,|$)", listed):
                continue
            formals = _FORMAL.findall(listed)
            result = match[3] or next(
                (each[2] for each in formals if each[0].strip() == b"out"), None
            )
            inputs = [each for each in formals if each[0].strip() != b"out"]
            open_ = [each for each in inputs[1:] if not each[3]]
            if not inputs or (open_ and (len(inputs) > 2 or not kinds.of(open_[0][2])[0])):
                continue
            takes, gives = kinds.of(inputs[0][2]), kinds.of(result)
            if (takes[0] and gives[1]) or (takes[1] and gives[0]):
                return True
    return False
