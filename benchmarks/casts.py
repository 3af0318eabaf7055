"""Measure what each native cast costs, and print the table that rules/costs.toml holds.

python -m benchmarks.casts > rules/costs.toml

The unit is one simple integer operation of the same width. On x86-64 a cast is timed in a loop,
against a loop of such operations. For the other machines its instructions are counted.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from migrator.catalog.formats import NATIVE
from migrator.catalog.machines import Machine, archs, is_gpu
from migrator.catalog.versions import Mojo, release
from tests import support
from tests.catalog import cross

WIDTHS = (1, 4, 8, 16)
X86_TARGETS = ([], ["--target-cpu", "x86-64-v3"])
ARM_TARGET = ["--target-triple", "aarch64-unknown-linux-gnu", "--target-cpu", "neoverse-n1"]
MAX_VERSIONS = ("26.3", "26.5", "26.7")
RUNS = 5

HEADER = """\
# What each cast costs, in simple integer operations of the same width. `python -m benchmarks.casts`
# writes this file. x86-64 is timed, as the worse of x86-64-v3 and a CPU with AVX512-BF16. For the
# other machines the instructions in the compiler's assembly are counted.
#
# A list has the costs at 1, 4, 8 and 16 lanes. A GPU's thread converts one lane at a time.
"""

# Each round is three operations that the compiler cannot fold. The two chains run side by side.
ROUNDS = 6
REFERENCE_OPERATIONS = 6 * ROUNDS + 2
REFERENCE = """
@always_inline
def reference[width: Int](x: SIMD[DType.uint32, width]) -> SIMD[DType.uint32, width]:
    var a = x
    var b = x + 77
{rounds}
    return a ^ b
""".format(
    rounds="\n".join(
        f"    a = (a ^ (a >> {3 + n})) + {101 + n}\n    b = (b ^ (b >> {9 - n})) + {57 + n}"
        for n in range(ROUNDS)
    )
)
LOOP = """
@no_inline
def {name}(source: List[Scalar[DType.{takes}]], mut target: List[Scalar[DType.{gives}]]):
    var given = source.unsafe_ptr()
    var made = target.unsafe_ptr()
    # In a longer loop it matters less where the code happens to lie.
    for start in range(0, len(source), 4 * {width}):
        comptime for turn in range(4):
            var x = given.unsafe_load[width={width}](start + turn * {width})
            made.unsafe_store(start + turn * {width}, {result})
"""
TIMED = """
    best = 1 << 60
    for _ in range(15):
        var start = Int(perf_counter_ns())
        for _ in range(20):
            {call}
        best = min(best, Int(perf_counter_ns()) - start)
    print("{name}", best)
"""
MAIN = """
def main():
    var floats = List[UInt32]()
    for _ in range(4096):
        floats.append(bitcast[DType.uint32](Float32(random_float64(-3, 3))))
    var uint8_out = List[UInt8](length=4096, fill=0)
    var uint16_out = List[UInt16](length=4096, fill=0)
    var uint32_out = List[UInt32](length=4096, fill=0)
    var best: Int
"""
IMPORTS = """\
from std.memory import bitcast
from std.random import random_float64
from std.time import perf_counter_ns
"""


def cast(form, direction, width):
    """The cast as an expression from the bits in `x` to bits, and the dtypes of both."""
    if direction == "encode":
        source, target, takes, gives = "float32", form.dtype, "uint32", form.storage
    else:
        source, target, takes, gives = form.dtype, "float32", form.storage, "uint32"
    value = f"bitcast[DType.{source}, {width}](x).cast[DType.{target}]()"
    return f"bitcast[DType.{gives}, {width}]({value})", takes, gives


def cases(machine):
    """Each cast by its format, direction and width. Encoders come first, to fill the codes."""
    return {
        (form.dtype, direction, width): cast(form, direction, width)
        for form in NATIVE.values()
        if machine.cast(form)
        for direction in ("encode", "decode")
        for width in WIDTHS
    }


def name_of(key):
    return "_".join(map(str, key))


def build(version, root, *flags):
    done = support.mojo(version, root, "build", *flags, "main.mojo", "-o", "built")
    if done.returncode:
        sys.exit(done.stderr)
    return root / "built"


def timed(version, root):
    casts = cases(Machine(Mojo(release(version))))
    loops = {("copy", width): ("x + 1", "uint32", "uint32") for width in WIDTHS}
    loops |= {("unit", width): (f"reference[{width}](x)", "uint32", "uint32") for width in WIDTHS}
    program, main = IMPORTS + REFERENCE, MAIN
    for key, (result, takes, gives) in (loops | casts).items():
        name, source = name_of(key), "floats" if takes == "uint32" else f"{takes}_out"
        program += LOOP.format(name=name, takes=takes, gives=gives, width=key[-1], result=result)
        main += TIMED.format(name=name, call=f"{name}({source}, {gives}_out)")
    support.write(root, {"main.mojo": program + main}, version)

    costs = dict.fromkeys(casts, 1)
    for target in X86_TARGETS:
        (times,) = least_times(build(version, root, *target))
        for key in casts:
            copy = times[name_of(("copy", key[-1]))]
            unit = (times[name_of(("unit", key[-1]))] - copy) / (REFERENCE_OPERATIONS - 1)
            costs[key] = max(costs[key], round((times[name_of(key)] - copy) / unit) + 1)
    return costs


def least_times(*programs):
    """Run programs in turn that print a name and a time on each line, and keep the least times."""
    found = [{} for _ in programs]
    for _ in range(RUNS):
        for program, times in zip(programs, found, strict=True):
            for line in subprocess.check_output([program], text=True).splitlines():
                name, time = line.split()
                times[name] = min(int(time), times.get(name, int(time)))
    return found


def counted_on_arm(version, root):
    casts = cases(Machine(Mojo(release(version)), "arm64"))
    program = "from std.memory import bitcast\n"
    for key, (result, takes, gives) in casts.items():
        vectors = [f"SIMD[DType.{dtype}, {key[-1]}]" for dtype in (takes, gives)]
        program += f"\n@export\ndef {name_of(key)}(x: {vectors[0]}) -> {vectors[1]}:\n"
        program += f"    return {result}\n"
    support.write(root, {"main.mojo": program}, version)
    assembly = build(version, root, *ARM_TARGET, "--emit", "asm").read_text()

    costs = {}
    for key in casts:
        body = re.search(rf"(?ms)^{name_of(key)}:.*?^\.Lfunc_end", assembly)[0]
        # Constants are made once, outside a loop. One register holds four lanes.
        steps = re.findall(r"(?m)^\t(?!ret|movk|movi|mvni|adrp|mov\t\w+, #)[a-z]", body)
        costs[key] = max(round(len(steps) / max(key[-1] // 4, 1)), 1)
    return costs


def counted_on_gpu(version, gpu, root):
    machine = Machine(Mojo(release(version)), gpu)
    forms = [form for form in NATIVE.values() if machine.cast(form)]
    texts = cross.for_gpu(version, gpu, root, cross.casts(forms) | {"copy": "n + 1"})
    # An instruction is an indented line that is no directive and no comment.
    sizes = {key: len(re.findall(r"(?m)^\s+[a-z%@]\S*\s", text)) for key, text in texts.items()}
    base = sizes.pop("copy") - 1
    return {(dtype, way, 1): max(size - base, 1) for (way, dtype), size in sizes.items()}


def section(machine, version, costs):
    lines = [f'\n[{machine}."{release(version)}"]']
    for dtype in dict.fromkeys(key[0] for key in costs):
        encode, decode = (
            [cost for key, cost in costs.items() if key[:2] == (dtype, direction)]
            for direction in ("encode", "decode")
        )
        lines.append(f"{dtype} = {{ encode = {encode}, decode = {decode} }}")
    return "\n".join(lines)


def main():
    print(HEADER, end="")
    for machine, measure in (("x86-64", timed), ("arm64", counted_on_arm)):
        for version in support.ALL_VERSIONS:
            with tempfile.TemporaryDirectory() as folder:
                print(section(machine, version, measure(version, Path(folder))), flush=True)
    for gpu in filter(is_gpu, archs()):
        for version in MAX_VERSIONS:
            with tempfile.TemporaryDirectory() as folder:
                print(section(gpu, version, counted_on_gpu(version, gpu, Path(folder))), flush=True)


if __name__ == "__main__":
    main()
