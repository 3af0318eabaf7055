"""Read back the helpers of earlier runs, which can still be judged and changed."""

from collections.abc import Iterator

from migrator.catalog.formats import NATIVE
from migrator.catalog.machines import Machine
from migrator.mojo.markers import MARKER_VERSION
from migrator.mojo.names.modules import Module
from migrator.mojo.types.infer import Index
from migrator.project.tree import Project
from migrator.targets.lowering import lower_functions
from migrator.targets.model import Candidate, Codec, Doubt, with_its_rounding


def marked_codecs(
    index: Index, module: Module, settings: dict[str, str], machine: Machine
) -> tuple[Codec, ...]:
    from migrator.prover import recognise

    form, top = NATIVE[settings["dtype"]], index.top(module)
    helpers = [top[name][0] for key in ("encode", "decode") if (name := settings.get(key)) in top]
    limit = settings.get("codes", "")
    reachable = recognise.reachable(form)[: int(limit) if limit.isdecimal() else None]
    return tuple(
        with_its_rounding(Codec(**vars(each), form=form, machine=machine, reachable=reachable))
        for each in lower_functions(index, [each for each in helpers if each.kind == "function"])
        if each.direction
    )


def marked_candidates(
    index: Index, project: Project, module: Module
) -> Iterator[Candidate | Doubt]:
    config = project.config
    is_wanted = config.native or config.accept or config.strict or project.explains
    for offset, _, version, settings in module.target_markers:
        name = settings["target"]
        if version > MARKER_VERSION or settings.get("dtype") not in NATIVE:
            why = f"this marker (v{version}) is damaged or from a newer migrate-dtypes"
            yield Doubt(module, offset, f"{why}; {name} is left alone")
        elif is_wanted and (codecs := marked_codecs(index, module, settings, project.machine)):
            yield Candidate(name, codecs[0].function, codecs[0].form, codecs, marked=True)


def marked_names(index: Index) -> set[str]:
    """The structs that earlier runs migrated."""
    modules = index.modules.all.values()
    return {each.settings["target"] for module in modules for each in module.target_markers}
