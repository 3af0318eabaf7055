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


def allocated(callee: Named, given: Given) -> Kind | None:
    """The type of a cell for one number, if a call allocates that."""
    if callee.target not in stdlib.ALLOCATORS:
        return None
    parameters = (
        callee.receiver.parameters if isinstance(callee.receiver, Named) else callee.parameters
    )
    things = [thing for _, thing in (*parameters, *given)]
    kinds = [
        Kind(each.name) if isinstance(each, v.DType) else each
        for each in things
        if each != Literal(1)
    ]
    if (
        len(things) != 2
        or len(kinds) != 1
        or not isinstance(kinds[0], Kind)
        or not kinds[0].is_number
    ):
        return None
    require("alloc[T](1)", kinds[0])
    return kinds[0]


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
