"""The JSON report. Its keys are a contract, so they are spelled out here and taken from nowhere."""

from typing import Any

from migrator.output.outcome import Outcome
from migrator.output.patch import line_counts
from migrator.records import Change, Conversion, Verdict

_CAUSE = "cause count input old new input_decimal old_decimal new_decimal path line error"
_VERDICT = "verdict differing nan_only causes construct path line exact undecided"
_CONVERSION = "name direction rewrite original_vs_native original_vs_rewrite main assumed helper"
_CONVERSION += " path line end_line source requires convention remarks repairs"
_QUANTISER = "name path line dtype rule worst_loss remarks"
_TARGET = "name kind path line dtype status reason conversions native dropped accepted"
_FINDING = "path line column rule severity message"
_VERIFICATION = "compiler regressions old_failures notes passed tables status compiled unchecked"


def json_report(run: Outcome) -> dict[str, Any]:
    plan = run.plan

    def record(of: object, keys: str, **given: object) -> dict[str, Any]:
        made: dict[str, Any] = {key: getattr(of, key) for key in keys.split()} | given
        return made | ({"path": run.project.shown(made["path"])} if made.get("path") else {})

    def verdict(of: Verdict) -> dict[str, Any]:
        causes = [record(each, _CAUSE) for each in of.causes]
        made = record(of, _VERDICT, causes=causes, mojo=plan.mojo_version)
        if noisy := of.stochastic:
            witness = noisy.witness and record(noisy.witness, _CAUSE, noise=noisy.noise)
            made["stochastic"] = record(noisy, "neighbours finite", witness=witness)
        return {key: value for key, value in made.items() if value is not None}

    def conversion(of: Conversion) -> dict[str, Any]:
        native, rewrite = verdict(of.original_vs_native), verdict(of.original_vs_rewrite)
        made = record(of, _CONVERSION, original_vs_native=native, original_vs_rewrite=rewrite)
        if of.original_vs_rule and not of.convention:
            made["original_vs_rule"] = verdict(of.original_vs_rule) | {"rule": of.rule}
        return made

    def change(of: Change) -> dict[str, Any]:
        added, removed = line_counts(of)
        return record(of, "path action", added=added, removed=removed)

    report = {
        "schema": 1,
        "mojo": {"version": plan.mojo_version, "source": run.project.mojo.source},
        "targets": [
            record(each, _TARGET, conversions=[*map(conversion, each.conversions)])
            for each in plan.targets
        ],
        "quantisers": [record(quantiser, _QUANTISER) for quantiser in plan.quantisers],
        "storage": [
            record(
                group,
                "name dtype status reason",
                declarations=[record(own, "name path line") for own in group.declarations],
            )
            for group in plan.storage
        ],
        "findings": [record(each, _FINDING) for each in plan.findings],
        "changes": [change(each) for each in plan.changes],
        "removed_names": plan.removed_names,
        "written": run.written,
        "next": [record(c, "flags migrated slower summary") for c in run.commands],
    }
    if run.verification:
        builds = [
            {
                "path": build.path,
                "cwd": build.cwd,
                "flags": [record(flag, "arguments source") for flag in build.flags],
            }
            for build in run.verification.builds
        ]
        report["verification"] = record(run.verification, _VERIFICATION, builds=builds)
    return report
