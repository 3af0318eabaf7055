"""Describe the public surface of whichever migrate-dtypes is on the path, as sorted lines.

Each surface.txt is what this printed for that release.
"""

import dataclasses
import inspect
import json
import tempfile
from pathlib import Path

import migrator
from migrator.catalog.rules import rule_ids
from migrator.cli import parser
from migrator.output.outcome import Outcome
from migrator.output.report.formats import to_json
from migrator.output.verify.verification import Verification

UNDECIDED = "def scale(x: Float32) -> UInt8:\n    return UInt8(Int(far(x)) + 127)\n"


def signature(name, function):
    """An argument keeps its name, its default and, if it is positional, its place."""
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if not each.name.startswith("_"):
            default = "" if each.default is each.empty else f"={each.default!r}"
            at = "" if each.kind is each.KEYWORD_ONLY else f" at {place}"
            yield f"python {name}({each.name}{default}){at}"


def python():
    for name in migrator.__all__:
        thing = getattr(migrator, name)
        yield f"python {name}"
        if inspect.isfunction(thing) or dataclasses.is_dataclass(thing):
            yield from signature(name, thing)
        if inspect.isclass(thing):
            members = (key for key, each in vars(thing).items() if isinstance(each, property))
            yield from (f"python {name}.{key}" for key in members if not key.startswith("_"))


def flags():
    for action in parser()._actions:
        for flag in action.option_strings or [action.dest]:
            yield f"flag {flag}" + " VALUE" * (action.nargs != 0)
            yield from (f"flag {flag} {choice}" for choice in action.choices or ())


def keys(value, path):
    if isinstance(value, dict):
        for key, each in value.items():
            yield from keys(each, f"{path}.{key}")
    elif isinstance(value, list) and value:
        for each in value:
            yield from keys(each, f"{path}[]")
    if value is not None:
        yield f"json {path}: {type(value).__name__}"


def report():
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        (root / "mini.mojo").write_bytes(
            (Path(__file__).parent / "0.1/interrupted/quant/mini.mojo").read_bytes()
        )
        (root / "scale.mojo").write_text(UNDECIDED)
        (root / "migrate-dtypes.toml").write_text('dtypes = { scale = "float8_e8m0fnu" }\n')
        plan = migrator.plan_migration(root, mojo_version="1.2")
        yield from keys(
            json.loads(to_json(Outcome(plan, plan._project, plan._evidence, plan._closing))), ""
        )
    yield from (f"json .verification.{each.name}" for each in dataclasses.fields(Verification))


def surface():
    return sorted({*python(), *flags(), *report(), *(f"rule {each}" for each in rule_ids())})


if __name__ == "__main__":
    print("\n".join(surface()))
