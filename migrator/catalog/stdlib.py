"""The standard library's names: which exist on any measured version, and what they do."""

from functools import cache

from migrator.catalog.formats import NATIVE
from migrator.catalog.tables import table


def _words(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


SCALARS: dict[str, str] = {
    **{f"{u}Int{bits}": f"{u.lower()}int{bits}" for u in ("", "U") for bits in (8, 16, 32, 64)},
    **{"Byte": "uint8", "Float32": "float32", "Float64": "float64"},
    **{form.builtin: dtype for dtype, form in NATIVE.items()},
}
"""The name of each scalar type, with its dtype."""

ARRAYS = _words("List InlineArray Array")
SEQUENCES = ARRAYS | _words("Span Deque LinkedList VariadicList")
POINTERS = _words("UnsafePointer Pointer LegacyUnsafePointer OwnedPointer ArcPointer")
VIEWS = POINTERS | {"Span"}
CONTAINERS = SEQUENCES | POINTERS | _words("Optional Dict DictEntry Tuple")

START_EMPTY = POINTERS - {"OwnedPointer", "ArcPointer"} | _words(
    "List Span Deque LinkedList Optional Dict"
)
"""The containers that hold no element when they are built without arguments."""

POINTER_FIELDS = _words("ptr")
"""The fields by which the library's tensors give their own memory."""

# Methods of containers. These only move elements about, whatever their type.
GIVES_ELEMENT = _words(
    "pop popleft value take or_else unsafe_get unsafe_value unsafe_take take_pointee"
)
GIVES_SAME = _words("copy offset unsafe_offset as_any_origin")
_STORES = _words(
    "append appendleft insert init_pointee_copy init_pointee_move unsafe_write unsafe_set"
)
TAKES_ELEMENT = _STORES | {"or_else"}
GIVES_NOTHING = _STORES | _words(
    "extend clear reserve resize reverse shrink swap_elements free unsafe_free destroy_pointee"
)
POINTER_CASTS = _words("bitcast unsafe_bitcast")
CONTAINER_METHODS = _words("unsafe_ptr values keys key items get find alloc capacity").union(
    GIVES_ELEMENT, GIVES_SAME, GIVES_NOTHING, POINTER_CASTS
)
MUTATORS = GIVES_NOTHING | _words("pop popleft take unsafe_take take_pointee store")

# Functions.
RAISE_ON_A_KEY = _words("Dict Counter OwnedKwargsDict PythonObject")
ALLOCATORS = _words("alloc unsafe_alloc stack_allocation")
SIZES = _words("size_of align_of sizeof alignof")
MOVERS = _words("len swap enumerate zip reversed memcpy memset_zero materialize origin_of")
WRITE_TO_ARGUMENTS = _words("swap memcpy memset memset_zero sort next rand randn")
KEEP_TYPE = _words("abs min max round floor ceil trunc sqrt reversed")
PRINTERS = _words("print String Error")
PRINTING_METHODS = ("__str__", "__repr__", "write_to", "write_repr_to")
CALLS_METHOD = {
    name: f"__{name.lower().removesuffix('64')}__"
    for name in _words("abs Int Bool Float64 len round floor ceil trunc")
}
"""The builtins that only call a method of their argument."""
DERIVED = {"Writable": "write_to", "Equatable": "__eq__", "Comparable": "__eq__"}
DERIVED |= {"Hashable": "__hash__", "KeyElement": "__hash__"}
"""Traits whose method the compiler derives from the fields, unless the struct has its own."""
MOVING_TRAITS = _words("""AnyType Copyable Movable ImplicitlyCopyable ExplicitlyCopyable Deinitable
ImplicitlyDestructible ImplicitlyDeletable UnknownDestructibility""")
"""Traits that give generic code no way to look at a value."""
REFLECTION = _words("""conforms_to trait_downcast downcast rebind reflect reflection get_type_name
_type_is_eq type_of __type_of""")
"""What lets it look all the same."""
_PURE_MODULES = _words("math bit utils.numerics sys.info builtin.math")
_PURE_FUNCTIONS = (
    KEEP_TYPE
    | SIZES
    | _words("""len range bitcast rebind materialize pow divmod enumerate zip type_of Index
IndexList Error""")
)
LOADS = _words("load unsafe_load aligned_load unsafe_get")
STORES = _words("append store unsafe_store unsafe_set aligned_store")
"""The methods that read an element, and those that write their last argument to one."""
PURE_METHODS = (
    POINTER_CASTS
    | GIVES_SAME
    | _words("""get value unsafe_value or_else unsafe_ptr as_bytes cast to_bits slice shuffle join
interleave deinterleave select clamp eq ne lt le gt ge reduce_max reduce_min reduce_add dim size
format""")
)
"""These only compute a value from what they are given, or read it from memory."""

# Storage. A container takes its element either as a type or as a dtype.
OF_A_TYPE = _words("""Optional Deque ImmPointer MutPointer ImmutPointer MutUnsafePointer
ImmutUnsafePointer ImmSpan MutSpan""").union(ARRAYS, VIEWS)
BUFFERS = _words("DeviceBuffer HostBuffer")
TENSORS = _words("LayoutTensor TileTensor")
OF_A_DTYPE = BUFFERS | TENSORS | {"NDBuffer"}
MAKE_A_BUFFER = _words("enqueue_create_buffer enqueue_create_host_buffer create_buffer_sync")
GIVES_A_VIEW = GIVES_SAME | _words("""unsafe_ptr map_to_host create_sub_buffer as_span as_immutable
as_imm as_unsafe_any_origin unsafe_origin_cast origin_cast mut_cast unsafe_mut_cast get_immutable
address_space_cast tile""")
UNWRAP = _words("value unsafe_value take unsafe_take")
TAKES_CODE = STORES | _STORES | _words("fill enqueue_fill")
COPY_ELEMENTS = _words("""memcpy unsafe_memcpy swap extend enqueue_copy enqueue_copy_to
enqueue_copy_from copy_from""")
IGNORE_ELEMENTS = _words("""len clear reserve reverse shrink swap_elements free unsafe_free capacity
size dim memset_zero unsafe_memset_zero origin_of""")
"""These functions and methods do the same whatever the type of the elements is."""

REDUCTIONS = _words("reduce_max reduce_min max min lane_group_max lane_group_max_and_broadcast")
"""What gives the largest or the least of a vector's lanes, or of a GPU's threads."""

GPU_NAMES = _words("""thread_idx block_idx global_idx thread_idx_int block_idx_int global_idx_int
lane_id warp_id is_gpu is_nvidia_gpu is_amd_gpu is_apple_gpu""")
"""What only code that is built for a GPU has a use for."""
LAUNCHERS = _words("""enqueue_function enqueue_function_checked enqueue_function_unchecked
enqueue_function_experimental compile_function compile_function_checked compile_function_unchecked
compile_function_experimental""")
GRAPH_LAUNCHERS = _words("add_function")
"""These put a compiled kernel into a graph, whose launches are not followed."""


def is_pure(module: str, function: str) -> bool:
    """Return whether a function of the library only computes a value from its arguments."""
    module = module.removeprefix("std.")
    is_arithmetic = module in _PURE_MODULES or module.partition(".")[0] in _PURE_MODULES
    return (is_arithmetic and function != "iota") or (
        function in _PURE_FUNCTIONS and not module.startswith("gpu")
    )


def spell_scalar(dtype: str) -> str:
    return next(name for name, each in SCALARS.items() if each == dtype)


@cache
def _names(package: str) -> frozenset[str]:
    return _words(table("library").get(package, ""))


def is_builtin(name: str) -> bool:
    return name in _names("prelude")


def is_standard(path: str) -> bool:
    """Whether a module path can lead into the library. Before Mojo 1.0 it needed no `std.`."""
    top = path.partition(".")[0]
    return top == "std" or top in table("library")


def may_offer(path: str, name: str) -> bool:
    """Whether the library's module of this path may have a name."""
    if path.partition(".")[0] == "std" and not is_listed(path):
        return True
    package = path.removeprefix("std.").partition(".")[0]
    return is_standard(path) and (name in _names(package) or is_builtin(name))


def is_listed(path: str) -> bool:
    """Whether `may_offer` knows the names of this module one by one."""
    return path.removeprefix("std.") in table("library")
