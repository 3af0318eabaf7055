"""Time loops after a migration against the same loops before it.

python -m benchmarks.rewrites [MOJO_VERSION...]

It fails if a default rewrite takes over 1.1 times as long, or if an accepted one takes twice as
long and the report did not say so.
"""

import re
import sys
import tempfile
from pathlib import Path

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

    loops = [
        (name, IMPORTS + code, call) for name, code, call in (*conversion_loops(), *moving_loops())
    ]
    for name, call in SAMPLE_LOOPS.items():
        code = (SAMPLES / f"{name}.mojo").read_text().partition("\ndef main")[0]
        loops.append((name, re.sub(r"from std.ffi .*\n", "", code), call))
    for name, code, call in loops:
        files |= {f"{name}/__init__.mojo": "", f"{name}/code.mojo": code}
        imports += f"from {name}.code import {call.partition('(')[0]}\n"
        main += TIMED.format(name=name, call=call)
    imports += "from slower_bf16_maximum.code import Brain\n"
    return files | {"main.mojo": IMPORTS + imports + main}


def migrated(root, version, options):
    """Return the migrated program, the loops that changed, and those that the report calls slow."""
    plan = support.migrate(support.write(root, project(), version), **options)
    changed = {change.path.partition("/")[0] for change in plan.changes}
    announced = {path.partition("/")[0] for path, _ in support.found(plan, "native-moves")}
    return build(version, root, "-Xlinker", "-lm"), changed - {"main.mojo"}, announced


def main():
    failures = 0
    for version in sys.argv[1:] or support.CI_VERSIONS:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            old = build(
                version, support.write(folder / "old", project(), version), "-Xlinker", "-lm"
            )
            for number, (flags, (options, limit)) in enumerate(RUNS.items()):
                new, changed, announced = migrated(folder / str(number), version, options)
                before, after = least_times(old, new)
                print(f"Mojo {version}, {flags}: {len(changed)} of {len(before)} loops changed")
                for loop in sorted(changed):
                    ratio = after[loop] / before[loop]
                    is_too_slow = ratio > limit and loop not in announced
                    print(f"  {loop:28} {ratio:5.2f}" + (" too slow" if is_too_slow else ""))
                    failures += is_too_slow
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
