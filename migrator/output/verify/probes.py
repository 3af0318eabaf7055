"""A Mojo program that runs conversions at both sides of every breakpoint of their tables."""

import posixpath
from collections.abc import Sequence

import numpy as np

from migrator.catalog.formats import FORMATS
from migrator.catalog.stdlib import spell_scalar
from migrator.catalog.versions import Mojo
from migrator.mojo.syntax.identifiers import as_module_path
from migrator.plan.explain.evidence import Claim
from migrator.prover.domains.interval import Array, unsigned
from migrator.prover.domains.steps import END, Steps, union
from migrator.prover.ir import width


def inputs(claim: Claim) -> Array:
    if isinstance(claim.behaviour, Steps):
        return union(claim.behaviour.starts, (claim.behaviour.starts - 1) % END)
    return np.arange(len(claim.behaviour.lo))


def program(claims: list[Claim], mojo: Mojo, search_path: Sequence[str], root_name: str) -> str:
    """It reads a line of inputs for each claim from a file, so that nothing is folded."""
    imports = [
        f"from {mojo.library(a)} import {b}" for a, b in (("memory", "bitcast"), ("sys", "argv"))
    ]
    main = [
        f"{mojo.function_keyword} main() raises:",
        '    var text = open(String(argv()[1]), "r").read()',
        '    var lines = text.split("\\n")',
    ]
    for n, claim in enumerate(claims):
        top, dot, member = claim.name.partition(".")
        if claim.path is not None:
            imports.append(
                f"from {_module(claim.path, search_path, root_name)} import {top} as f{n}"
            )
        main += [
            f"    var out{n} = String()",
            f"    for word in lines[{n}].split():",
            "        var number = Int(word)",
            f'        out{n} += String({_result(claim, f"f{n}{dot}{member}")}) + " "',
            f"    print(out{n})",
        ]
    return "\n".join([*imports, *main, ""])


def _result(claim: Claim, callee: str) -> str:
    """The bits that a conversion gives for the bits in `number`."""
    ends, form = claim.ends, claim.codec.form
    parameters = claim.codec.function.parameters
    if widths := ["1" for each in parameters if each.default is None and not each.infer_only]:
        callee += f"[{', '.join(widths)}]"
    held = (
        "UInt64"
        if ends.builtin
        else spell_scalar(form.storage if ends.code_dtype in FORMATS else ends.code_dtype)
    )
    if isinstance(claim.behaviour, Steps):
        value = "bitcast[DType.float32](UInt32(number))"
        result = (
            f"{callee}({claim.keyword}{value}{claim.further})"
            if claim.path
            else f"{value}.cast[DType.{form.dtype}]()"
        )
        result = (
            f"bitcast[DType.{form.storage}]({result})" if ends.code_dtype in FORMATS else result
        )
    else:
        value = f"{ends.builtin or held}(number)"
        value = f"bitcast[DType.{form.dtype}]({value})" if ends.code_dtype in FORMATS else value
        result = (
            f"{callee}({claim.keyword}{value}{claim.further})"
            if claim.path
            else f"{value}.cast[DType.{ends.float_dtype}]()"
        )
        result = f"bitcast[DType.uint{width(ends.float_dtype)}]({result})"
    return result + "[0]" * claim.codec.takes.vector


def _module(path: str, search_path: Sequence[str], root_name: str) -> str:
    root = max((each for each in search_path if path.startswith(each + "/")), key=len, default="")
    relative = f"{root_name}/{path}" if ".." in search_path else path[len(root) :].lstrip("/")
    return as_module_path(posixpath.splitext(relative)[0].removesuffix("/__init__"))


def disagreements(claim: Claim, printed: str) -> Array:
    """The inputs at which the compiler's results are not the checker's."""
    given = inputs(claim)
    results = np.array([int(each) % 2**64 for each in printed.split()], np.uint64)
    if isinstance(claim.behaviour, Steps):
        mask = (1 << min(width(claim.ends.code_dtype), 63)) - 1
        return np.asarray(given[(results.astype(np.int64) ^ claim.behaviour.at(given)) & mask != 0])
    with np.errstate(invalid="ignore"):
        expected = claim.behaviour.lo.astype(claim.ends.float_dtype)
    got = results.astype(f"u{expected.itemsize}")
    return np.asarray(
        given[
            (got != unsigned(expected)) & ~(np.isnan(expected) & np.isnan(got.view(expected.dtype)))
        ]
    )
