"""A quick seeded batch of the differential tester, and proof that the tester can fail."""

import random
from collections import Counter

import pytest

from migrator.catalog.tables import table
from migrator.graph.library import modelled
from migrator.prover.domains import floats, integers
from tests.differential import programs, sweep, traps
from tests.differential.compare import Claim, claim, compare
from tests.differential.probes import Probe, Reader, files_of


def test_the_prover_agrees_with_the_compiler(version):
    rng, offered = random.Random(version), sweep.offered(version)
    of_each_form = {form: (form, kinds) for form, kinds in rng.sample(offered, len(offered))}
    probes = [sweep.probe(*each, 0) for each in [*of_each_form.values(), *rng.sample(offered, 100)]]
    probes += [programs.probe(seed, version) for seed in range(120)]
    probes += [traps.probe(seed, version) for seed in range(200)]
    results = compare(probes, version)
    assert [str(each) for each in results if each.outcome == "disagrees"] == []
    assert Counter(each.outcome for each in results)["agrees"] > 0.8 * len(probes)


@pytest.mark.compiler
def test_a_wrong_model_is_caught(monkeypatch):
    monkeypatch.setitem(floats.OPERATIONS, "round", floats.OPERATIONS["floor"])
    monkeypatch.setitem(integers.OPERATIONS, "max", integers.OPERATIONS["min"])
    monkeypatch.setattr(
        "migrator.graph.builder.frame.Frame.happen", lambda frame, effect, at: effect
    )
    monkeypatch.setattr("migrator.graph.builder.frame.Frame.risk", lambda frame, value: None)
    monkeypatch.setattr("migrator.graph.library.builtins.MASK", modelled.Kind("bool", builtin=True))
    loud = f"def loud$(x: Int) -> Int:\n    {traps.EFFECT}\n    return x\n"
    probes = [
        Probe("value", {"a": "float32"}, ["var r = round(a)"]),
        Probe("lanes", {"a": "int8[]"}, ["var r = max(a, 3)"]),
        Probe("effect", {"a": "Int"}, ["var r = (a, loud$(a))[0]"], declarations=loud),
        Probe("type", {"a": "float32"}, ["var r = isnan(a)"]),
        Probe("right", {"a": "float32"}, ["var r = trunc(a)"]),
    ]
    outcomes = {each.probe.label: each.outcome for each in compare(probes, "1.2")}
    assert outcomes == {**dict.fromkeys(outcomes, "disagrees"), "right": "agrees"}
    assert len(outcomes) == len(probes)


@pytest.mark.parametrize("form", sweep.FORMS)
def test_every_listed_form_reaches_the_prover(form):
    """The long run does this for each combination, and on the compilers."""
    listed = sorted(modelled.combinations(form))
    probes = dict(enumerate(sweep.probe(form, listed[n * 7 % len(listed)], n) for n in range(6)))
    reader = Reader(files_of(probes, "1.2")[0])
    claims = [claim(reader, number, probe, "1.2") for number, probe in probes.items()]
    assert any(isinstance(each, Claim) for each in claims), claims
    assert not any("not modelled" in each for each in claims if isinstance(each, str))


def test_what_the_table_does_not_list_is_unknown(monkeypatch):
    probes = {0: Probe("", {"a": "uint8"}, ["var r = min(a, a)"])}
    assert isinstance(claim(Reader(files_of(probes, "1.2")[0]), 0, probes[0], "1.2"), Claim)
    entries = [
        each for each in table("operations")["operations"] if "min(_, _)" not in each["forms"]
    ]
    monkeypatch.setitem(
        table("operations"),
        "operations",
        [*entries, {"forms": ["min(_, _)"], "operands": ["Int Int"]}],
    )
    monkeypatch.setattr(modelled, "combinations", modelled.combinations.__wrapped__)
    why = claim(Reader(files_of(probes, "1.2")[0]), 0, probes[0], "1.2")
    assert why == "`min(UInt8, UInt8)`, which is not modelled on these types"
