"""Time loops after a migration against the same loops before it.

python -m benchmarks.rewrites [MOJO_VERSION...]

It fails if a default rewrite takes over 1.1 times as long, or if an accepted one takes twice as
long and the report did not say so.
"""

import re
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from benchmarks.casts import LOOP, TIMED, build, least_times
from benchmarks.loops import CONVERSIONS, INLINE, METHODS, MOVE, MOVED, STEPS, STRUCT
from tests import support

RUNS = {"default": ({}, 1.1), "--accept nan-bits,flush": ({"accept": support.BFLOAT16}, 2)}
SAMPLES = support.ROOT / "tests/promise/samples"
SAMPLE_LOOPS = {
    "slower_e5m2": "widen(uint8_out, float32_out)",
    "simd_fallback_slower": "narrow_all(floats, uint16_out)",
    "slower_bf16_maximum": "largest(brains, float32_out[0])",
}
IMPORTS = """\
from std.math import exp2, floor, inf, isnan, ldexp, log2, nan
from std.memory import bitcast
"""
MAIN = """
def main():
    var floats = List[Float32]()
    var brains = List[Brain]()
    for _ in range(4096):
        floats.append(Float32(random_float64(-3, 3)))
        brains.append(Brain.pack(floats[len(floats) - 1]))
    var float32_out = List[Float32](length=4096, fill=0)
    var uint8_out = List[UInt8](length=4096, fill=0)
    var uint16_out = List[UInt16](length=4096, fill=0)
    var best: Int
"""
CODES = """
    var {dtype} = List[Scalar[DType.{storage}]]()
    for x in floats:
        {dtype}.append(bitcast[DType.{storage}](x.cast[DType.{dtype}]()))
"""


def conversion_loops():
    """Yield each loop's name, its module and its call, for each shape of each conversion."""
    for stem, (takes, gives, dtype, body) in CONVERSIONS.items():
        source = "floats" if takes == "float32" else dtype
        types = {"takes": takes, "gives": gives, "width": 1}
        function = f"\ndef convert(x: Scalar[DType.{takes}]) -> Scalar[DType.{gives}]:{body}"
        shapes = {stem: function + LOOP.format(name=stem, result="convert(x)", **types)}
        if takes != "float32":
            name = f"{stem}_struct"
            struct = STRUCT.format(takes=takes, body=body.replace("\n    ", "\n        "))
            shapes[name] = struct + LOOP.format(name=name, result="Coded(x).real()", **types)
        for name, code in shapes.items():
            yield name, code, f"{name}({source}, {gives}_out)"
    for name, (code, call) in INLINE.items():
        yield name, code, call


def moving_loops():
    """Yield the same for loops that move, compare and test a struct's values."""
    for stem, masks in MOVED.items():
        takes, _, dtype, body = CONVERSIONS[stem]
        struct = STRUCT.format(takes=takes, body=body.replace("\n    ", "\n        "))
        struct = struct.replace("Movable", "Movable, Absable") + METHODS.format(**masks)
        for purpose, step in STEPS.items():
            name = f"{dtype}_{purpose}"
            loop = MOVE.format(name=name, takes=takes, step=step)
            yield name, struct + loop, f"{name}({dtype}, {takes}_out)"


def project():
    """Return the files of a program that prints the time of each loop. Each has its own package."""
    files, imports = {}, "from std.random import random_float64\n"
    imports += "from std.time import perf_counter_ns\n"
    main = MAIN
    for dtype in ("float8_e4m3fn", "float8_e5m2", "float8_e8m0fnu", "float16", "bfloat16"):
        main += CODES.format(dtype=dtype, storage="uint16" if "16" in dtype else "uint8")

    written = [*conversion_loops(), *moving_loops()]
    loops = [(name, IMPORTS + code, call) for name, code, call in written]
    for name, call in SAMPLE_LOOPS.items():
        code = (SAMPLES / f"{name}.mojo").read_text().partition("\ndef main")[0]
        loops.append((name, re.sub(r"from std.ffi .*\n", "", code), call))
    for name, code, call in loops:
        files |= {f"{name}/__init__.mojo": "", f"{name}/code.mojo": code}
        imports += f"from {name}.code import {call.partition('(')[0]}\n"
        main += TIMED.format(name=name, call=call)
    imports += "from slower_bf16_maximum.code import Brain\n"
    return files | {"main.mojo": IMPORTS + imports + main}


class Built(NamedTuple):
    program: Path
    instructions: dict[str, list[str]]
    """For each loop, the code that the compiler made of its package."""


def built(root, version):
    instructions = defaultdict(list)
    assembly = build(version, root, "--emit", "asm").read_text()
    for loop, body in re.findall(r'(?ms)^"(\w+)::code::[^\n]*:$(.*?)^\.Lfunc_end', assembly):
        instructions[loop] += re.findall(r"(?m)^\t[a-z].*", re.sub(r"\.L\w+", "", body))
    return Built(build(version, root, "-Xlinker", "-lm"), instructions)


def too_slow(version, folder, old, flags):
    """Migrate the project, print each changed loop's ratio, and count those over the limit."""
    options, limit = RUNS[flags]
    plan = support.migrate(support.write(folder, project(), version), **options)
    changed = {change.path.partition("/")[0] for change in plan.changes} - {"main.mojo"}
    announced = {path.partition("/")[0] for path, _ in support.found(plan, "native-moves")}
    new = built(folder, version)
    before, after = least_times(old.program, new.program)
    print(f"Mojo {version}, {flags}: {len(changed)} of {len(before)} loops changed")

    failures = 0
    for loop in sorted(changed):
        # A loop of a few cycles can take twice as long just for where it lies in memory.
        if old.instructions[loop] and old.instructions[loop] == new.instructions[loop]:
            print(f"  {loop:28} the same instructions")
            continue
        ratio, remark = after[loop] / before[loop], ""
        if ratio > limit:
            remark = "as announced" if loop in announced else "TOO SLOW"
            failures += loop not in announced
        print(f"  {loop:28} {ratio:5.2f} {remark}")
    return failures


def main():
    failures = 0
    for version in sys.argv[1:] or support.CI_VERSIONS:
        with tempfile.TemporaryDirectory() as name:
            old = built(support.write(Path(name, "old"), project(), version), version)
            for number, flags in enumerate(RUNS):
                failures += too_slow(version, Path(name, str(number)), old, flags)
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
