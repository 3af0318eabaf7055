"""Compare the logs of a probe before and after its migration."""

from dataclasses import dataclass

import numpy as np

from tests.rewrites.causes import DecoderCauses, EncoderCauses
from tests.rewrites.logs import FLOATS, KINDS, as_floats, described
from tests.rewrites.rows import ONE, partners


@dataclass(frozen=True)
class Failure:
    kind: str
    """Two failures of one kind fail in the same way. It holds no names, places or numbers."""
    detail: str


def differences(probe, rows, old_logs, new_logs):
    """Return a failure for each case that has a difference which the probe's flags do not allow."""
    excused = dict.fromkeys(old_logs, False)
    if probe.accepted:
        excused = _excused_rows(probe, rows, old_logs, new_logs)
    failures = []
    for case, old in old_logs.items():
        wrong = np.flatnonzero(old.differing_rows(new_logs[case]) & ~np.asarray(excused[case]))
        if len(wrong):
            failures.append(_failure(probe, case, rows, wrong, old, new_logs[case]))
    return failures


def _failure(probe, case, rows, wrong, old_log, new_log):
    """Describe the gravest of the first few wrong rows."""
    kinds = ["a result has another type", "a result differs", "a text differs"]
    kinds += ["a subnormal becomes zero", "the bits of a NaN differ"]
    seen = []
    for index in wrong[:200]:
        pairs = zip(old_log.row(index), new_log.row(index), strict=False)
        old, new = next((old, new) for old, new in pairs if old != new)
        seen.append((kinds.index(_kind_of_difference(old, new)), index, old, new))
    gravity, index, old, new = min(seen, key=lambda entry: entry[:2])
    inputs = ", ".join(f"{name} {rows[name][index]:#x}" for name in rows.dtype.names)
    place = "a conversion" if case.startswith("direct") else "a context"
    suffix = ", for no accepted cause" if probe.accepted else ""
    return Failure(
        f"{kinds[gravity]} in {place}{suffix}",
        f"{case} gave {described(old)} and now gives {described(new)}, with {inputs}; "
        f"{len(wrong):,} of {len(old_log.ends):,} rows are wrong",
    )


def _kind_of_difference(old, new):
    old_kind, new_kind = KINDS[old["kind"]], KINDS[new["kind"]]
    if old_kind != new_kind:
        return "a result differs" if "end" in (old_kind, new_kind) else "a result has another type"
    if old_kind == "String":
        return "a text differs"
    if old_kind in FLOATS:
        before, after = as_floats([old["bits"], new["bits"]], old_kind)
        if np.isnan(before) and np.isnan(after):
            return "the bits of a NaN differ"
        if after == 0 and 0 < abs(before) < np.finfo("f4").smallest_normal:
            return "a subnormal becomes zero"
    return "a result differs"


def _excused_rows(probe, rows, old_logs, new_logs):
    """Return, for each case, a mask of the rows that may differ.

    A direct case is judged by its own results. A row of any other may differ if it converts something
    that may change: one of its inputs, the code of one, or what it gives as a witness.
    """
    excused = {}
    changeable_codes = np.zeros(1 << probe.form.bits, bool)
    if "direct_decode" in old_logs:
        logs = old_logs["direct_decode"], new_logs["direct_decode"]
        excused["direct_decode"], changeable_codes = _judge_decoder(probe, rows, *logs)
    changeable = changeable_codes[rows["code"]]
    if "direct_encode" in old_logs:
        numbers = _encoded_numbers(probe, rows)
        old, new = (
            _codes(logs["direct_encode"].results()["bits"]) for logs in (old_logs, new_logs)
        )
        is_unscaled = rows["scale"] == ONE
        encoder = EncoderCauses(probe.form, probe.accepted, numbers[is_unscaled], old[is_unscaled])
        is_allowed = encoder.allows(numbers, old, new)
        changeable |= encoder.may_change(numbers, old) | (is_allowed & (old != new))
        excused["direct_encode"] = is_allowed
        changeable |= changeable_codes[old]
    changeable |= changeable[partners(len(rows))]
    for case in old_logs.keys() - excused.keys():
        log = old_logs[case]
        excused[case] = changeable[: len(log.ends)].copy()
        witnessed, codes = log.of_kind("decoded")
        excused[case][witnessed[changeable_codes[codes]]] = True
        witnessed, bits = log.of_kind("encoded")
        if len(witnessed):
            codes = _codes(log.of_kind("code")[1])
            may_change = encoder.may_change(as_floats(bits), codes) | changeable_codes[codes]
            excused[case][witnessed[may_change]] = True
    return excused


def _judge_decoder(probe, rows, old_log, new_log):
    """Return which rows of the direct case may differ, and which codes may change their values."""
    old, new = (
        as_floats(results["bits"], KINDS[results["kind"][0]])
        for results in (old_log.results(), new_log.results())
    )
    codes, is_unscaled = _codes(rows["code"]), rows["scale"] == ONE
    decoder = DecoderCauses(probe.form, probe.accepted)
    is_allowed = decoder.allows(codes, old, new)
    differs = old_log.results() != new_log.results()
    changeable_codes = np.zeros(1 << probe.form.bits, bool)
    may_change = decoder.may_change(codes, old) | (is_allowed & differs)
    changeable_codes[codes[may_change & is_unscaled]] = True
    excused = np.where(is_unscaled, is_allowed, changeable_codes[codes])
    # A context may decode in another mode than the direct case, whose flush hides a wrong zero.
    if probe.form.is_signed and "zero" in probe.accepted:
        changeable_codes[probe.form.sign_bit] = True
    return excused, changeable_codes


def _encoded_numbers(probe, rows):
    """Return what the encoder rounds in each row, which is its input after the scale."""
    numbers, scales = rows["x"].view("f4"), rows["scale"].view("f4")
    with np.errstate(all="ignore"):
        if probe.scaling == "x / s":
            numbers = numbers / scales
        elif probe.scaling:
            numbers = numbers * (1 / scales)
        return numbers.astype("f8")


def _codes(bits):
    return bits.astype(np.int64)
