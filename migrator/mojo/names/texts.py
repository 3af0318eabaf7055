"""A file's text, with a record of what was learnt from it, so that an edit can be found harmless.

Taking `source` makes a run depend on every byte. A search of all files asks questions instead, and
then depends only on their answers.
"""

import hashlib
import re
from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cache, cached_property
from itertools import accumulate
from typing import Any, Generic, TypeVar, TypeVarTuple

from migrator.mojo.syntax.nodes import code_only, vocabulary

Answer = TypeVar("Answer")
Arguments = TypeVarTuple("Arguments")
Question = TypeVar("Question", bound=Callable[..., object])
Asked = tuple[Callable[..., object], tuple[Hashable, ...]]
Answers = dict[Asked, Any]

QUESTIONS: set[object] = set()
_MANY_WORDS = 40
"""For more, it is quicker to go through each file's words once."""


def question(function: Question) -> Question:
    """For a function of a file's bytes and of plain values, which depends on nothing else."""
    QUESTIONS.add(function)
    return function


@question
def _holds(source: bytes, part: bytes) -> bool:
    return part in source


@question
def _matches(source: bytes, pattern: bytes) -> set[bytes]:
    return set(re.findall(pattern, source))


@cache
def _asked(function: Callable[..., object], arguments: tuple[Hashable, ...]) -> Asked:
    """Return one key for all files, which saves megabytes here and in the cache."""
    return function, arguments


class Text:
    def __init__(self, source: bytes) -> None:
        self._source = source
        self.is_read = False
        self.answers: Answers = {}
        self.recalled: Answers = {}
        """What an earlier run learnt from the same bytes."""
        self.mentioned: dict[bytes, bool] = {}

    @cached_property
    def source(self) -> bytes:
        self.is_read = True
        return self._source

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self._source).hexdigest()

    def ask(
        self, function: Callable[[bytes, *Arguments], Answer], *arguments: *Arguments
    ) -> Answer:
        key = _asked(function, arguments)
        if key not in self.answers:
            is_known = key in self.recalled
            self.answers[key] = (
                self.recalled[key] if is_known else function(self._source, *arguments)
            )
        answer: Answer = self.answers[key]
        return answer

    def holds(self, part: bytes) -> bool:
        return self.ask(_holds, part)

    def matches(self, pattern: bytes) -> set[bytes]:
        return self.ask(_matches, pattern)

    @cached_property
    def vocabulary(self) -> bytes:
        """For `mentions` and `WordIndex` alone, which keep the record."""
        return vocabulary(code_only(self._source))

    @property
    def words(self) -> set[bytes]:
        """Every word outside comments and strings."""
        self.is_read = True
        return set(self.vocabulary.split())

    def among(self, names: set[bytes]) -> set[bytes]:
        """Return those of many names that it mentions. The caller keeps the record."""
        return names.intersection(self.vocabulary.split())

    def mentions(self, name: bytes) -> bool:
        if name.startswith(b"`"):  # It is no word, or a keyword, which is bare after a dot.
            return self.holds(name.strip(b"`"))
        if name not in self.mentioned:
            self.mentioned[name] = b" %s " % name in self.vocabulary
        return self.mentioned[name]


File = TypeVar("File", bound=Text)


class WordIndex(Generic[File]):
    """It finds the files that mention a word by one search of all their words."""

    def __init__(self, files: Iterable[File]) -> None:
        self._files = list(files)
        self._numbers: dict[bytes, list[int]] = {}

    @cached_property
    def _joined(self) -> tuple[bytes, list[int]]:
        """All the vocabularies, and where each ends."""
        vocabularies = [file.vocabulary for file in self._files]
        return b"".join(vocabularies), list(accumulate(map(len, vocabularies)))

    def mentioning(self, names: Iterable[bytes]) -> list[File]:
        names, found, (joined, ends) = set(names), set[int](), self._joined
        new = {name for name in names - self._numbers.keys() if not name.startswith(b"`")}
        if len(new) > _MANY_WORDS:
            self._numbers |= {name: [] for name in new}
            for number, file in enumerate(self._files):
                for name in file.among(new):
                    self._numbers[name].append(number)
        for name in names:
            if name not in self._numbers:
                self._numbers[name] = list(self._search(name, joined, ends))
            found.update(self._numbers[name])
        return [self._files[number] for number in sorted(found)]

    def _search(self, name: bytes, joined: bytes, ends: list[int]) -> Iterator[int]:
        if name.startswith(b"`"):
            yield from (number for number, file in enumerate(self._files) if file.mentions(name))
        at = joined.find(needle := b" %s " % name)
        while at >= 0:
            yield (number := bisect_right(ends, at))
            at = joined.find(needle, ends[number])
