"""Run the witnesses that the tool gives for generated programs, and compare what they say."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from tests import support
from tests.rewrites.build import Build, write_project
from tests.rewrites.logs import KINDS, as_floats
from tests.rewrites.rows import ONE, rows_for


def false_witnesses(probes, version):
    """Return how many witnesses were run, and a line for each that the program does not give."""
    with tempfile.TemporaryDirectory(prefix="witnesses-") as folder:
        root = Path(folder)
        write_project(root / "judged", [probe.files for probe in probes], version)
        targets = support.report(root / "judged")["targets"]
        claims = {probe.package: list(_claims(probe, targets)) for probe in probes}
        probes = [_with_inputs(probe, claims[probe.package]) for probe in probes]
        probes = [probe for probe in probes if claims[probe.package]]
        build = Build(root / "built", probes, {p.package: p.files for p in probes}, version)
        assert not build.errors and not build.crashes
        false = [
            f"{probe.package} {case}: {cause}"
            for probe in probes
            for case, cause in claims[probe.package]
            if not _is_given(cause, case, rows_for(probe), build.logs(probe)[case])
        ]
    return sum(map(len, claims.values())), false


def _claims(probe, targets):
    """Yield each witness of a conversion that a direct case runs, with that case's name."""
    for target in targets:
        if not target["path"].startswith(f"{probe.package}/"):
            continue
        for conversion in target["conversions"]:
            case = f"direct_{conversion['direction']}"
            is_run = target["name"] == case if probe.kind == "inline" else conversion["main"]
            # A direct case has the conversion's own types, and takes a Float32.
            is_plain = target["dtype"] == probe.form.dtype and not conversion["assumed"]
            if case in probe.cases and is_run and is_plain:
                causes = conversion["original_vs_native"]["causes"]
                is_number = (c for c in causes if c["old"].startswith("0x"))
                yield from ((case, cause) for cause in is_number if len(cause["input"]) <= 10)


def _with_inputs(probe, claims):
    numbers = (int(cause["input"], 16) for case, cause in claims if case == "direct_encode")
    return replace(probe, more_numbers=tuple(numbers))


def _is_given(cause, case, rows, log):
    results, given = log.results(), int(cause["input"], 16)
    inputs = rows["x" if case == "direct_encode" else "code"]
    seen = results[(inputs == given) & (rows["scale"] == ONE)]
    if case == "direct_encode":
        return int(cause["old"], 16) in seen["bits"]
    values = as_floats(seen["bits"], KINDS[seen["kind"][0]])
    kind = "Float64" if len(cause["old"]) > 10 else "Float32"
    (expected,) = as_floats([int(cause["old"], 16)], kind)
    return bool(np.isnan(values).any() if np.isnan(expected) else (values == expected).any())
