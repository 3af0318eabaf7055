"""Values to try: run-time inputs of each dtype, and literals."""

from functools import cache

import numpy as np

from migrator.catalog.formats import NATIVE
from migrator.prover import ir
from migrator.prover.domains import standard


def inputs(rng, dtype, count):
    """Bit patterns: small numbers, the ends of ranges, ties of the narrower types, and noise."""
    if dtype == "bool":
        return rng.integers(0, 2, count).astype(np.uint64)
    pools = _pools(dtype)
    drawn = np.array([pool[rng.integers(0, len(pool), count)] for pool in pools])
    return drawn[rng.integers(0, len(pools), count), np.arange(count)]


@cache
def _pools(dtype):
    rng, bits = np.random.default_rng(0), ir.width(dtype)
    noise = rng.integers(0, 2**64, 4096, np.uint64)
    powers = np.uint64(1) << np.arange(bits, dtype=np.uint64)
    if dtype in NATIVE:
        values = standard.values(NATIVE[dtype])
        pools = [noise, noise, np.flatnonzero(~np.isfinite(values) | (values == 0))]
        pools += [np.flatnonzero(np.isin(np.abs(values), np.arange(1, 17) / 4))] * 2
    elif ir.is_integer(dtype):
        ends = np.concatenate([powers, powers - 1, powers + 1, -powers, ~powers])
        # Integers just past a tie of Float32, which a detour through Float64 would round wrongly.
        ties = powers + (powers >> 24) + 1
        pools = [
            np.arange(8),
            np.arange(66),
            np.arange(-160, 161),
            ends,
            np.append(noise, ties.repeat(20)),
        ]
    else:
        pools = _float_pools(rng, dtype, noise)
    return [pool.astype(np.uint64) & np.uint64(2**bits - 1) for pool in pools]


def _float_pools(rng, dtype, noise):
    limits, unsigned = np.finfo(dtype), f"uint{ir.width(dtype)}"
    specials = [0, np.inf, np.nan, limits.max, limits.tiny, limits.smallest_subnormal, 1, 0.5]
    specials += [
        2.0**power for power in (-149, -127, -126, 7, 8, 15, 16, 23, 24, 31, 32, 63, 64, 127)
    ]
    sizes = [standard.sizes(form)[: form.largest + 2] for form in NATIVE.values()]
    ties = np.concatenate([rng.choice((each[1:] + each[:-1]) / 2, 200) for each in sizes])
    with np.errstate(over="ignore"):
        ends, ties, *plain = (
            np.array(each, dtype).view(unsigned)
            for each in (
                specials,
                ties,
                np.arange(320) / 2,
                np.arange(12),
                np.exp2(rng.normal(0, 6, 4096)),
            )
        )
    sign = np.array([1 << ir.width(dtype) - 1], unsigned)
    pools = [
        np.concatenate([ends, ends, ends + 1, ends - 1]),
        np.concatenate([ties, ties + 1, ties - 1]),
        *plain,
    ]
    return [noise, *(np.concatenate([each, each, each ^ sign]) for each in pools)]


def literal(rng, kind, short=False):
    if short and rng.random() < 0.8:  # One that a 16-bit float holds.
        return (
            rng.choice(["1", "2", "3", "(-2)", "512"])
            if kind.startswith("Int")
            else rng.choice(["0.0", "(-0.0)", "0.5", "1.5", "(-4.0)", "448.0"])
        )
    return int_literal(rng) if kind.startswith("Int") else float_literal(rng)


def int_literal(rng, widest=53):
    """Past an Int's range, 0.26.1 can fail without saying where, so such literals are asked for."""
    roll = rng.random()
    if roll < 0.55:
        return str(rng.choice([0, 1, 1, 2, 2, 3, 4, 5, 6, 7]))
    if roll < 0.75:
        return rng.choice([str, hex, bin, oct])(rng.randint(8, 300))
    if roll < 0.85:
        return f"(-{rng.randint(1, 200)})"
    size = 2 ** rng.choice([7, 8, 15, 16, 24, 25, 31, 32, widest - 1, widest]) + rng.choice(
        [-1, 0, 1, 3]
    )
    return rng.choice([f"{size}", f"{size:#x}", f"{size:_}", f"(-{size})"])


def float_literal(rng):
    roll = rng.random()
    if roll < 0.4:
        return rng.choice(
            ["0.0", "1.0", "2.0", "0.5", "1.5", "6.0", "448.0", "(-1.0)", "(-0.0)", "3.", ".25"]
        )
    if roll < 0.7:
        return repr(round(rng.uniform(0, 10), rng.randint(1, 12)))
    if roll < 0.9:
        return f"{rng.uniform(1, 10):.{rng.randint(0, 20)}f}e{rng.randint(-46, 39)}"
    # Ties of Float32, numbers beside one, and the ends of its range.
    return rng.choice(
        "16777217.0 16777219.0 1.00000005960464477539062500001 1.000000059604644775390625 3.4028235e38 "
        "1.1754944e-38 1.1754942e-38 1.4e-45 2.1e-45 5.877471754111438e-39 1e300 5e-324 "
        "FloatLiteral.nan FloatLiteral.infinity FloatLiteral.negative_infinity".split()
    )


def folded(rng, kind, depth):
    """Arithmetic on literals alone."""
    whole = kind.startswith("Int")
    if depth == 0 or rng.random() < 0.3:
        return int_literal(rng, widest=64) if whole else float_literal(rng)
    roll = rng.random()
    if roll < 0.15:
        return f"({rng.choice('-~' if whole else '-+')}{folded(rng, kind, depth - 1)})"
    if roll < 0.3:
        return f"(2 ** {rng.randint(0, 66)})" if whole else f"(2.0 ** {rng.randint(-130, 130)})"
    if whole:
        symbol = rng.choice("+ - * // % & | ^ << >>".split())
        right = rng.randint(0, 70) if symbol in ("<<", ">>") else folded(rng, kind, depth - 1)
        return f"({folded(rng, kind, depth - 1)} {symbol} {right})"
    symbol = rng.choice("+-*//")
    sides = rng.choice(
        [
            ("Float", "Float"),
            ("Float", "Int"),
            ("Int", "Float"),
            *[("Int", "Int")] * (symbol == "/"),
        ]
    )
    return f"({folded(rng, sides[0], depth - 1)} {symbol} {folded(rng, sides[1], depth - 1)})"
