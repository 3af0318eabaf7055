"""A group: the declarations that share the same codes, and all that is done with them.

A value's *depth* counts the containers around its codes: a code has 0, a `List[UInt16]` or a
pointer has 1, and a `List[DeviceBuffer[DType.uint16]]` has 2. An `Optional` adds nothing.
"""

from collections import Counter
from dataclasses import dataclass, field
from enum import IntEnum
from typing import TYPE_CHECKING, Literal, NamedTuple

from tree_sitter import Node

from migrator.catalog.formats import Format
from migrator.mojo.names.modules import Module
from migrator.mojo.names.symbols import Symbol

if TYPE_CHECKING:
    from migrator.passes.storage.ends import End


class Obstacle(IntEnum):
    """The most telling first. Flags can lift only the last two."""

    OTHER_FORMAT = 0
    OTHER_VIEW = 1
    INTEGERS = 2
    CONVERSION = 3
    UNREADABLE = 4
    UNACCEPTED = 5
    SETTINGS = 6


class Block(NamedTuple):
    kind: Obstacle
    module: Module
    at: Node
    reason: str


class Spot(NamedTuple):
    """A piece of text that changes. rewrite.py says how, once the format is known."""

    kind: Literal[
        "type", "dtype", "constant", "unwrap", "element", "pointer cast", "view", "conversion"
    ]
    module: Module
    node: Node
    inner: Node | None = None
    """The operand that stays."""
    code: int = 0
    end: "End | None" = None


@dataclass(eq=False)
class Group:
    seeds: list[tuple[Module, Node]] = field(default_factory=list)
    """The codes from which it was followed."""
    declarations: dict[Symbol, int] = field(default_factory=dict)
    """Each with its depth. A function stands for its result."""
    values: dict[int, int] = field(default_factory=dict)
    """The depth of each expression that gives its codes, by the id of its node."""
    formats: list[tuple[Format, Module, Node]] = field(default_factory=list)
    """Each place that reads or writes the codes as those of some format."""
    held_as: list[tuple[str, Module, Node]] = field(default_factory=list)
    """The integer type of each container and field."""
    widened: list[tuple[str, Module, Node]] = field(default_factory=list)
    """The integer types that a single code passes through."""
    spots: dict[tuple[str, int], Spot] = field(default_factory=dict)
    blocks: list[Block] = field(default_factory=list)
    launches: set[Module] = field(default_factory=set)
    """The files that hand it to a kernel."""
    built: dict[Symbol, None] = field(default_factory=dict)
    """The structs whose constructors take it."""
    never_given: set[Symbol] = field(default_factory=set)
    """The arguments that no call in the project gives a value."""
    never_taken: list[Symbol] = field(default_factory=list)
    """The functions that give one of its codes, and that nothing in the project calls."""
    is_seen_as_bytes: bool = False
    """Whether its memory is also reached as bytes, or by its address."""
    holds_tensors: bool = False
    blocks_of_tensors: list[Block] = field(default_factory=list)
    """These stand only if it turns out to hold tensors."""
    has_open_widths: bool = False
    """Whether a code may be a vector whose width is one, but is not yet known to be."""
    holds_vectors: bool = False
    """Whether the elements of any of its containers are vectors."""

    def overlaps(self, other: "Group") -> bool:
        return not self.values.keys().isdisjoint(other.values.keys())

    def change(self, spot: Spot) -> None:
        self.spots[spot.kind, spot.node.id] = spot

    def drop_idle_spots(self) -> None:
        """A cast from vectors to their lanes stays, and a pointer that is retyped needs no view."""
        self.spots = {
            (kind, at): spot
            for (kind, at), spot in self.spots.items()
            if not (kind == "pointer cast" and self.holds_vectors)
            and not (kind == "view" and at in self.values)
        }

    def block_if_tensors(self, module: Module, at: Node, reason: str) -> None:
        self.blocks_of_tensors.append(Block(Obstacle.UNREADABLE, module, at, reason))

    def block(self, kind: Obstacle, module: Module, at: Node, reason: str) -> None:
        self.blocks.append(Block(kind, module, at, reason))

    @property
    def form(self) -> Format:
        return Counter(form for form, _, _ in self.formats).most_common(1)[0][0]

    @property
    def holders(self) -> list[Symbol]:
        """The declarations that make it storage, the fields first."""
        found = [s for s, depth in self.declarations.items() if depth or _is_field(s)]
        return sorted(found, key=lambda s: (not _is_field(s), s.kind != "variable", *place_of(s)))

    @property
    def ends(self) -> "list[tuple[Spot, End]]":
        return [(spot, spot.end) for spot in self.spots.values() if spot.end]

    @property
    def waits_for_flags(self) -> bool:
        kinds = {block.kind for block in self.blocks}
        return bool(kinds) and kinds <= {Obstacle.UNACCEPTED, Obstacle.SETTINGS}

    @property
    def is_blocked_for_good(self) -> bool:
        return bool(self.blocks) and not self.waits_for_flags

    @property
    def obstacle(self) -> Block | None:
        return min(
            self.blocks, key=lambda b: (b.kind, b.module.path, b.at.start_byte), default=None
        )


def _is_field(symbol: Symbol) -> bool:
    return symbol.kind == "variable" and symbol.owner is not None


def place_of(symbol: Symbol) -> tuple[str, int]:
    return symbol.module.path, symbol.identifier.start_byte
