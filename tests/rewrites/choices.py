"""The random decisions that make a probe. Each has a name, so that it can be undone alone."""

import hashlib
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Choices:
    """A decision depends only on the seed and on its own name. Its first option is the simplest."""

    seed: int
    kept: frozenset | None = None
    """If this is given, every decision that it does not name takes its simplest option."""
    prefix: str = ""
    made: set = field(default_factory=set)
    """The names of the decisions that have taken another option than the simplest."""

    def within(self, part):
        """Return the same choices, with `part` before the name of every decision."""
        return replace(self, prefix=f"{self.prefix}{part}/")

    def pick(self, name, options):
        """Choose from a list, or from a dictionary that gives each option its weight."""
        if not isinstance(options, dict):
            options = dict.fromkeys(options, 1)
        name = self.prefix + name
        simplest = next(iter(options))
        if self.kept is not None and name not in self.kept:
            return simplest
        digest = hashlib.blake2b(f"{self.seed} {name}".encode(), digest_size=6).digest()
        left = int.from_bytes(digest) / 2**48 * sum(options.values())
        for option, weight in options.items():
            left -= weight
            if left < 0:
                if option != simplest:
                    self.made.add(name)
                return option
        return simplest

    def chance(self, name, probability):
        """Return True with the given probability. False is the simpler answer."""
        return self.pick(name, {False: 1 - probability, True: probability})
