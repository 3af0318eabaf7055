"""Lower the ways to reinterpret bits through memory: cells, stores and `memcpy`."""

from migrator.catalog import stdlib
from migrator.graph import values as v
from migrator.graph.library import builtins, operators
from migrator.graph.library.builtins import Given
from migrator.graph.library.modelled import require
from migrator.graph.values import (
    Kind,
    Literal,
    Named,
    Pointer,
    Thing,
    Unsupported,
    Value,
)
from migrator.prover.ir import Place, width

STORES = ("store", "unsafe_store", "init_pointee_copy", "init_pointee_move", "unsafe_write")
FREES = ("free", "unsafe_free")
COPIES = ("memcpy", "unsafe_memcpy")
ADDRESS = "the address of"


def allocated(callee: Named, given: Given) -> tuple[Kind, Kind] | None:
    """Return the type of a cell for one number, and of its items, if a call allocates that."""
    if callee.target not in stdlib.ALLOCATORS:
        return None
    parameters = (
        callee.receiver.parameters if isinstance(callee.receiver, Named) else callee.parameters
    )
    things = [thing for _, thing in (*parameters, *given)]
    counts = [thing.number for thing in things if isinstance(thing, Literal)]
    kinds = [Kind(thing.name) if isinstance(thing, v.DType) else thing for thing in things]
    item = next((kind for kind in kinds if isinstance(kind, Kind) and kind.is_number), None)
    if len(things) != 2 or len(counts) != 1 or item is None:
        return None
    if item == Kind("uint8") and counts[0] in (2, 4):
        return Kind(f"uint{8 * counts[0]}"), item
    if counts != [1]:
        return None
    require("alloc[T](1)", item)
    return item, item


def from_address(callee: Named, given: Given) -> Pointer | None:
    """Return the pointer that is made from the address of another, as an Int."""
    match callee, given:
        case Named("Pointer" | "UnsafePointer", None, [(_, Kind() as kind)]), [
            ("unsafe_from_address", Named(name, Pointer() as pointer))
        ] if name == ADDRESS:
            return pointer._replace(kind=kind, owns=False)
    return None


def written(pointer: Pointer, at: Thing, value: Thing, place: Place) -> Value:
    """What a variable holds after a store through a pointer to it, or to a part of it."""
    whole, part = width(pointer.pointee.kind.dtype), width(pointer.kind.dtype)
    if not isinstance(at, Literal) or at.number not in range(whole // part):
        raise Unsupported("a store outside the variable that a pointer points to")
    require("Pointer(to=_).bitcast[T]()[] = ...", pointer.pointee, pointer.kind)
    new: Thing = builtins.implicit("assign", value, pointer.kind, place)
    if part < whole:
        wide, shift = Kind(f"uint{whole}"), int(at.number) * part
        old = v.reinterpret(pointer.pointee, wide.dtype, place)
        kept = operators.binary("&", old, Literal(~((1 << part) - 1 << shift)), place)
        moved = operators.binary("<<", v.convert(new, wide, place), Literal(shift), place)
        new = operators.binary("|", kept, moved, place)
    return v.reinterpret(v.materialize(new, place), pointer.pointee.kind.dtype, place)


def copied(given: Given, place: Place) -> tuple[Pointer, Value]:
    """Return the pointer to the variable that a `memcpy` overwrites whole, and its new value."""
    named = {
        key or name: thing
        for name, (key, thing) in zip(("dest", "src", "count"), given, strict=False)
    }
    target, source = named.get("dest"), named.get("src")
    if isinstance(target, Pointer) and isinstance(source, Pointer) and len(given) == 3:
        size = width(target.pointee.kind.dtype)
        if named.get("count") == Literal(size // width(target.kind.dtype)):
            require("memcpy(_, _)", target.pointee, source.pointee)
            return target, v.reinterpret(source.pointee, target.pointee.kind.dtype, place)
    raise Unsupported("a `memcpy` of anything but one whole number")
