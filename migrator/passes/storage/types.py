"""Read a type as it is spelled, down to the integer type that would become the native one."""

from typing import NamedTuple

from tree_sitter import Node

from migrator.catalog import stdlib
from migrator.mojo.names.modules import Module
from migrator.mojo.names.symbols import External, Symbol
from migrator.mojo.syntax.nodes import arguments, child, unwrap
from migrator.mojo.types import model as t
from migrator.mojo.types.infer import Index
from migrator.passes.storage.constants import integer_of

NUMBERS = ("Int", "UInt", "IntLiteral", "Scalar", "SIMD")


class Spelled(NamedTuple):
    depth: int
    dtype: str
    leaf: Node
    """What names the element: `UInt16`, `DType.uint16`, or an alias of a whole container."""
    is_dtype: bool = False
    alias: Symbol | None = None
    is_vector: bool = False
    is_tensor: bool = False


def integer_type(given: t.Type) -> str:
    """Return the dtype of a number, and for an `Int` or a `UInt` the one that is as wide."""
    return given.dtype or {"Int": "int64", "UInt": "uint64"}.get(given.name, "")


def is_one(index: Index, module: Module, width: Node) -> bool:
    return integer_of(index, module, width) == 1


def library_name(index: Index, module: Module, node: Node) -> str:
    """Return the name of something from outside the project, less its parameters."""
    while node.type == "subscript":
        node = child(node, "value")
    found = index.entity_of(module, node)
    return found.name if isinstance(found, External) and not found.candidates else ""


def spelled_type(index: Index, module: Module, node: Node | None) -> Spelled | None:
    if node is None:
        return None
    node = unwrap(node)
    if node.type == "subscript":
        name, given = library_name(index, module, node), arguments(node)
        if name in ("Scalar", "SIMD", *stdlib.OF_A_DTYPE):
            found = element_among(index, module, given, is_dtype=True)
            is_vector = name == "SIMD" and not any(is_one(index, module, w) for _, w in given[1:])
            depth = int(name in stdlib.OF_A_DTYPE)
            is_tensor = name in stdlib.TENSORS
            return found and found._replace(depth=depth, is_vector=is_vector, is_tensor=is_tensor)
        if name in stdlib.OF_A_TYPE:
            found = element_among(index, module, given, is_dtype=False)
            if name == "Optional":  # A container goes into one unseen.
                return found if found and found.depth else None
            return found and found._replace(depth=found.depth + 1)
        return None
    named = t.instance(index.type_of(module, node))
    if named.name in ("Scalar", "SIMD", "Int", "UInt") and named.name != "SIMD":
        dtype = integer_type(named)
        return Spelled(0, dtype, node) if dtype else None
    alias = index.entity_of(module, node)
    if not isinstance(alias, Symbol) or alias.kind != "constant":
        return None
    value = alias.node.child_by_field_name("right")
    meant = (
        spelled_type(index, alias.module, value) if value and value.type == "subscript" else None
    )
    return meant and meant._replace(leaf=node, is_dtype=False, alias=alias)


def element_among(
    index: Index, module: Module, parameters: list[tuple[str, Node]], *, is_dtype: bool
) -> Spelled | None:
    """Return the first of some parameters that is a dtype, or else the first that is a type."""
    for _, node in parameters:
        found = index.type_of(module, node)
        if is_dtype and found.name == "DType" and found.dtype:
            return Spelled(0, found.dtype, node, is_dtype=True)
        if not is_dtype and (spelled := spelled_type(index, module, node)):
            return spelled
    return None
