"""Run a batch of probes through the prover and through a compiler, and compare."""

import re
import subprocess
import tempfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from migrator.catalog.machines import Machine
from migrator.catalog.versions import Mojo, release
from migrator.graph.library.modelled import type_name
from migrator.prover import ir
from migrator.prover.domains.interval import point, unsigned
from migrator.prover.evaluate import Evaluator, held_as
from tests import support
from tests.differential import samples
from tests.differential.probes import BUILTINS, FIRST_SLOT, Probe, Reader, dtype_of, files_of, shown

ROWS = 96
TAPE = (Path(__file__).parent / "tape.mojo").read_text()


@dataclass(frozen=True)
class Result:
    probe: Probe
    outcome: str
    """`agrees` or `disagrees`; `unknown` to the prover on every input; or `rejected` by the compiler."""
    detail: str = ""
    inputs: int = 0

    def __str__(self):
        return f"{self.outcome}: {self.probe.label}: {self.detail}\n{shown(self.probe)}\n"


@dataclass(frozen=True)
class Claim:
    """What the prover says of a probe. Every array has a row for each run and a column for each lane."""

    kind: str
    inputs: list
    lo: np.ndarray
    hi: np.ndarray


def compare(probes, version):
    numbered = dict(enumerate(probes))
    reader = Reader(files_of(numbered, version)[0])
    claims = {n: claim(reader, n, probe, version) for n, probe in numbered.items()}
    results = [
        Result(numbered[n], "unknown", why) for n, why in claims.items() if isinstance(why, str)
    ]
    decided = {n: probe for n, probe in numbered.items() if isinstance(claims[n], Claim)}
    return results + list(_run(decided, claims, version))


def claim(reader, number, probe, version):
    """The results on the inputs that the prover decides, or why there are none."""
    computed, result = reader.lower(number, probe)
    if result is None:
        return computed
    rng = np.random.default_rng(zlib.crc32(shown(probe).encode()))
    is_vector = [kind.endswith("[]") for kind in probe.inputs.values()]
    lanes = probe.width if any(is_vector) else 1
    rows = max(ROWS // lanes, 12) if probe.inputs else 1
    dtypes = [dtype_of(kind) for kind in probe.inputs.values()]
    columns = [
        samples.inputs(rng, dtype, rows * lanes)
        if vector
        else samples.inputs(rng, dtype, rows).repeat(lanes)
        for dtype, vector in zip(dtypes, is_vector, strict=True)
    ]
    place = ir.Place("", 0)
    entry = (
        ir.Assign(
            slot,
            ir.Op(
                dtype,
                "lookup",
                (ir.Var("int64", 0), *(ir.Const(dtype, each) for each in column.tolist())),
                place,
            ),
        )
        for slot, (dtype, column) in enumerate(zip(dtypes, columns, strict=True), FIRST_SLOT)
    )
    program = ir.Program(
        "int64", ir.Call(computed.dtype, (*entry, ir.Exit("return", computed))), place
    )
    try:
        outcome = Evaluator(program, Machine(Mojo(release(version)))).run(
            point(np.arange(rows * lanes))
        )
    except ir.Undecidable as why:
        return why.construct
    alive = outcome.alive.reshape(rows, lanes)
    if not alive.any():
        return outcome.stuck.construct
    lo, hi = outcome.value.lo, outcome.value.hi
    if not (outcome.alive & ((lo == hi) | (lo != lo))).any():
        return "no result is certain"
    assert lo.dtype == held_as(result.kind.dtype), shown(probe)
    # The compiled code gets only what is decided, since the rest may be undefined or endless.
    stand_in = np.where(alive, np.arange(lanes), alive.argmax(1)[:, None])
    picked = (stand_in + lanes * np.arange(rows)[:, None])[alive.any(1)]
    inputs = [
        column[picked if vector else picked[:, :1]]
        for column, vector in zip(columns, is_vector, strict=True)
    ]
    return Claim(type_name(result).removesuffix("[]"), inputs, lo[picked], hi[picked])


def _run(probes, claims, version):
    """Probes that the compiler refuses are taken out, and the rest are compiled again."""
    while probes:
        texts, owners = files_of(probes, version)
        done = _execute(texts, [claims[number] for number in probes], version)
        # An assertion that fails at compile time prints too.
        is_built = "function instantiation failed" not in done.stderr
        lines = done.stdout.splitlines() if is_built else []
        for number, line in zip(list(probes), lines, strict=False):
            yield _judge(probes.pop(number), claims[number], line)
        if not probes:
            return
        if lines or "execution crashed" in done.stderr:
            yield Result(probes.pop(next(iter(probes))), "disagrees", "the compiled code crashes")
        elif refused := _refused(done.stderr, owners):
            yield from (
                Result(probes.pop(number), "rejected", why) for number, why in refused.items()
            )
        elif len(probes) == 1:
            yield Result(probes.popitem()[1], "rejected", done.stderr[-400:])
        else:
            assert not re.search(r"tape\.mojo|main\.mojo:[1-6]:", done.stderr), done.stderr
            half = {number: probes.pop(number) for number in list(probes)[::2]}
            yield from _run(half, claims, version)


def _execute(texts, claims, version):
    words = [
        part
        for each in claims
        for part in ([len(each.lo)], np.hstack(each.inputs).ravel() if each.inputs else [])
    ]
    data = b"".join(np.asarray(part, ">u8").tobytes() for part in words)
    with tempfile.TemporaryDirectory() as folder:
        support.write(Path(folder), {**texts, "tape.mojo": TAPE, "inputs": data}, version)
        try:
            return support.mojo(
                version, folder, "run", "--disable-warnings", "-I", ".", "main.mojo"
            )
        except subprocess.TimeoutExpired as late:
            return subprocess.CompletedProcess((), 1, (late.stdout or b"").decode(), "")


def _refused(errors, owners):
    """The probes that the compiler's errors point into, with its words."""
    found = {}
    places = re.findall(r"(?m)^(\S+\.mojo):(\d+):\d+: (?=error|note: call exp)(.*)", errors)
    for path, line, message in places:
        home = next((each for each in owners if f"/{path}".endswith(f"/{each}")), None)
        number = owners[home][int(line) - 1] if home else None
        if number is not None:
            found.setdefault(number, message if "error" in message else errors[-600:])
    return found


def _judge(probe, claim, line):
    kind, *words = line.split()
    kind = {"int": "Int", "uint": "UInt"}.get(kind, kind)
    if kind != claim.kind:
        return Result(probe, "disagrees", f"the type is {kind}, not {claim.kind}")
    held = np.dtype(held_as(BUILTINS.get(kind, kind)))
    got = (
        np.array(words, np.uint64).astype(f"u{held.itemsize}").view(held).reshape(len(claim.lo), -1)
    )
    got, lo, hi = np.broadcast_arrays(got, claim.lo, claim.hi)
    right = (_order(lo) <= _order(got)) & (_order(got) <= _order(hi))
    if held.kind == "f":
        right &= np.isnan(got) == np.isnan(lo)
    if right.all():
        return Result(probe, "agrees", inputs=right.size)
    row, lane = np.argwhere(~right)[0]
    given = [hex(each[row, lane % each.shape[1]]) for each in claim.inputs]
    values = (f"{each[row, lane]} ({unsigned(each)[row, lane]:#x})" for each in (got, lo, hi))
    return Result(probe, "disagrees", "{} gives {}, not from {} to {}".format(given, *values))


def _order(values):
    """Integers that sort as floats do, with -0 below +0 and the NaNs outside the infinities."""
    if values.dtype.kind != "f":
        return values
    bits = values.view(f"i{values.itemsize}")
    return np.where(bits < 0, bits ^ np.iinfo(bits.dtype).max, bits)
