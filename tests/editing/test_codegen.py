"""The templates, for every format and rounding: proven, compiled and formatted."""

import numpy as np
import pytest

from migrator.catalog.formats import NATIVE
from migrator.editing import codegen
from migrator.editing.layout import laid_out
from migrator.mojo.names.modules import Module
from migrator.prover import fit
from migrator.prover.domains import standard
from migrator.prover.domains.steps import END, INFINITY, SIGN, steps
from tests import support
from tests.prover.checker import conversion

IMPORTS = "from std.math import isinf, isnan\nfrom std.memory import bitcast\n"


def encoder(form, rounding):
    """A table with that rounding, an exceptional range, and edges of its own."""
    half = standard.thresholds(form, rounding, form.largest)
    codes = np.arange(len(half))
    table = steps(
        np.concatenate([half, half + SIGN]), np.concatenate([codes, codes | form.sign_bit])
    )
    one = table.find(np.array([0x3F800000]))[0]
    for sign in (0, SIGN):
        table = table.patched(
            sign + table.starts[one], sign + table.starts[one + 1], 1 + bool(sign)
        )
    table = table.patched(INFINITY + 1, SIGN, 3).patched(SIGN + INFINITY + 1, END, 3)
    body = codegen.encoder_body(fit.fit_encoder(table, form), form, ends(form))
    return table, function(f"def f(bits: Float32) -> {held(form)}", body)


def decoder(form):
    values = standard.decoded(form).each(np.copy)
    values.lo[3] = values.hi[3] = 7
    body = codegen.decoder_body(fit.fit_decoder(values, form), form, ends(form))
    return values, function(f"def f(bits: {held(form)}) -> Float32", body)


def function(header, body):
    text = codegen.function(header, ["Convert."], body)
    return laid_out(b"", Module("dtype_helpers.mojo", text.encode())).decode()


def ends(form):
    return codegen.Ends("bits", form.storage)


def held(form):
    return form.storage.replace("uint", "UInt")


@pytest.mark.parametrize("dtype", NATIVE)
def test_the_text_computes_the_table_that_it_was_fitted_to(dtype):
    form = NATIVE[dtype]
    for behaviour, text in [decoder(form), *(encoder(form, each) for each in standard.ROUNDINGS)]:
        assert conversion(IMPORTS + text, dtype).against_behaviour(behaviour).equivalent, text


def test_the_text_compiles_in_silence_and_is_formatted(version, tmp_path):
    texts = [decoder(form)[1] for form in NATIVE.values()]
    texts += [encoder(form, each)[1] for form in NATIVE.values() for each in standard.ROUNDINGS]
    named = (text.replace("def f(", f"def f{number}(") for number, text in enumerate(texts))
    root = support.write(tmp_path, {"all.mojo": "\n\n".join([IMPORTS, *named])}, version)
    before = (root / "all.mojo").read_text()
    done = support.mojo(version, root, "doc", "all.mojo", "-o", "/dev/null")
    assert (done.returncode, "warning" in done.stderr) == (0, False), done.stderr
    support.mojo(version, root, "format", "all.mojo")
    assert (root / "all.mojo").read_text() == before
