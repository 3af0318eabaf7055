"""The inputs that a probe gets at run time."""

from functools import cache

import numpy as np

ROW = np.dtype(
    [(name, "<u4") for name in ("x", "y", "code", "other_code", "scale", "turn")],
)
"""Floats are kept as their bits. The lowest bit of `turn` is the mode, and the rest steer branches."""
ONE = 0x3F800000
SPECIALS = [0, 1, 0xFFFF, 0x8000, 0x8001, 0x18000, 0x400000, 0x7FFFFF, 0x800000, ONE, 0x7F7FFFFF]
SPECIALS += [0x7F800000, 0x7F800001, 0x7F80FFFF, 0x7F810000, 0x7FA00000, 0x7FBFFFFF, 0x7F802000]
SPECIALS += [0x7FC00000, 0x7FC00001, 0x7FC12345, 0x7FE00000, 0x7FFF8000, 0x7FFFFFFF]
SCALES = [3, 0.1, 7, 0.25, 1.7, 1e-3, 49, 1e20]
ODD_SCALES = [0, -1, -0.3, np.inf, 1e-40]
CONTEXT_ROWS = 8192
"""A context runs on this many rows at most, if a direct case covers the rest of the codes."""


def rows_for(probe):
    """Return a probe's rows. Causes say nothing of odd scales, or of integers that are no code."""
    code_bits, scales = probe.form.bits, SCALES
    if not probe.accepted:
        code_bits = {"UInt8": 8, "UInt16": 16}.get(probe.code_type, 31)
        scales = SCALES + ODD_SCALES
    if not probe.is_scaled:
        scales = []
    return _rows(probe.form, code_bits, probe.has_run_time_mode, tuple(scales), probe.more_numbers)


def partners(count):
    """Return, for each row, the row whose first inputs are its second. They share scale and mode."""
    return np.arange(count) ^ 1


@cache
def _rows(form, code_bits, has_modes, scales, more_numbers):
    """Return rows with every code and every edge at a scale of 1, and again in each mode and scale."""
    rng = np.random.default_rng(0)
    numbers = np.append(_edges(form, rng), np.array(more_numbers, "u4"))
    codes = _codes(form, code_bits, rng)
    blocks = [_block(numbers, codes, 1, mode, rng) for mode in range(1 + has_modes)]
    for scale in scales:
        with np.errstate(all="ignore"):
            scaled = (rng.choice(numbers, 600).view("f4") * np.float32(scale)).view("u4")
        scaled = np.concatenate([scaled, np.array(SPECIALS, "u4")])
        some_codes = np.concatenate([codes[:256], rng.choice(codes, 256)])
        blocks.append(_block(scaled, some_codes, scale, None, rng))
    # The blocks are dealt together, so that the first rows hold the start of each.
    order = np.concatenate([np.arange(len(block)) // 2 for block in blocks])
    return np.concatenate(blocks)[np.argsort(order, kind="stable")]


def _block(numbers, codes, scale, mode, rng):
    count = max(len(numbers), len(codes))
    count += count % 2
    block = np.zeros(count, ROW)
    block["x"], block["code"] = np.resize(numbers, count), np.resize(codes, count)
    block["y"], block["other_code"] = block["x"][partners(count)], block["code"][partners(count)]
    block["scale"] = np.float32(scale).view("u4")
    modes = rng.integers(2, size=count // 2).repeat(2) if mode is None else mode
    block["turn"] = rng.integers(1 << 12, size=count) * 2 + modes
    return block


def _magnitudes(form, rng):
    """Return every magnitude of a small format, or the ends, binades and a sample of a large one."""
    count = form.sign_bit or 256
    if count <= 256:
        return np.arange(count)
    binades = np.arange(0, count, 1 << form.mantissa_bits)
    near = [binades, binades[1:] - 1, np.arange(12), form.largest + np.arange(-8, 12)]
    return np.unique(np.concatenate([*near, rng.integers(count, size=100), [form.nan, count - 1]]))


def _edges(form, rng):
    """Return the bits of the specials, of both sides of values and ties, and of seeded numbers."""
    magnitudes = _magnitudes(form, rng)
    values = form.size_of(magnitudes)
    ties = (values + form.size_of(magnitudes + 1)) / 2
    with np.errstate(over="ignore"):
        exact = np.concatenate([values, ties]).astype("f4").view("u4").astype(np.int64)
        seeded = (rng.choice(values, 150) * rng.uniform(0.5, 2, 150)).astype("f4").view("u4")
    anywhere = rng.integers(1 << 31, size=60)
    bits = np.concatenate([exact - 1, exact, exact + 1, seeded, anywhere]).clip(0).astype("u4")
    specials = np.array(SPECIALS, "u4")
    # Each special stands beside its negative, and again beside some other number.
    twins = np.column_stack([specials, specials | 1 << 31]).ravel()
    bits = np.concatenate([bits, specials])
    return np.concatenate([twins, rng.permutation(np.concatenate([bits, bits | 1 << 31]))])


def _codes(form, code_bits, rng):
    """Return every code, the unusual ones first, and some integers with more bits than a code."""
    magnitudes = _magnitudes(form, rng)
    unusual = rng.permutation(np.unique([magnitudes, magnitudes | form.sign_bit]))
    usual = rng.permutation(np.setdiff1d(np.arange(1 << form.bits), unusual))
    wide = rng.integers(1 << code_bits, size=256)
    repeated = rng.choice(unusual, 1024)
    return np.concatenate([unusual, wide, repeated, usual]).astype("u4")
