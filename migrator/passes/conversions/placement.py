"""The machines that a conversion runs on, and what they have against the cast."""

from dataclasses import dataclass, replace
from functools import cached_property

from migrator.catalog.formats import FORMATS
from migrator.catalog.machines import Machine, is_gpu
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import line
from migrator.mojo.usage.kernels import kernel_reaching
from migrator.passes.model import Context
from migrator.targets.model import Candidate, Codec


@dataclass(frozen=True)
class Placement:
    context: Context
    candidate: Candidate
    codec: Codec
    accepted: frozenset[str]

    @cached_property
    def kernel(self) -> Symbol | None:
        return kernel_reaching(self.context.index, self.candidate.symbol) or (
            kernel_reaching(self.context.index, self.codec.function)
            if self.codec.function is not self.candidate.symbol
            else None
        )

    @cached_property
    def machines(self) -> list[Machine]:
        """Under each allowed compiler. Only a kernel is taken never to run on the CPU."""
        project = self.context.project
        gpus = project.gpus if project.gpus and self.kernel else []
        cpus = [] if gpus and self.kernel is self.codec.function else project.cpus
        first = replace(self.codec.machine, accepted=self.accepted)
        return [own for arch in (*cpus, *gpus) for own in replace(first, arch=arch).allowed()]

    @cached_property
    def kinds(self) -> list[Machine]:
        """One for each way that those machines cast, under those compilers or a later one."""
        form = self.codec.form
        forms = [form, *(FORMATS[dtype] for _, dtype in sorted(self.codec.program.casts))]
        found: dict[str, Machine] = {}
        for machine in self.machines:
            for version in machine.onwards():
                if version == machine or version.cast(form):
                    casts = [version.cast(used) for used in forms]
                    hazards = [version.risks(used, ("encode", "decode")) for used in forms]
                    found.setdefault(repr((is_gpu(version.arch), casts, hazards)), version)
        return list(found.values())

    @property
    def no_cast(self) -> str | None:
        """Why the cast may not even build."""
        project, form = self.context.project, self.codec.form
        lacking = [machine for machine in self.machines if machine.cast(form) is None]
        if lacking and not is_gpu(lacking[0].arch):
            return f"Mojo {lacking[0].mojo.version} has no run-time cast for {form.dtype}"
        if self.kernel and not project.gpus:
            place = f"{project.shown(self.kernel.module.path)}:{line(self.kernel.identifier)}"
            return f"GPU code reaches it ({self.kernel.name}, {place}), and --machines names no GPU"
        if lacking:
            gpus = ", ".join(dict.fromkeys(machine.arch for machine in lacking))
            return f"no cast of Mojo {lacking[0].mojo.version} is known to build for {gpus}"
        return None

    @property
    def bar(self) -> str | None:
        """Why the cast cannot be relied on."""
        for mojo in self.context.project.mojo.allowed:
            if not mojo.measured:
                return f"nobody has measured Mojo {mojo.version}"
        return self.no_cast or next(iter(self._hazards(self.accepted)), None)

    @property
    def risks(self) -> set[str]:
        """The causes for which the cast's results depend on where it runs."""
        return {cause for causes in self._hazards(frozenset()).values() for cause in causes}

    def _hazards(self, accepted: frozenset[str]) -> dict[str, list[str]]:
        ways = ("move", "encode", "merge") if self.codec.encodes else ("move", "decode")
        found: dict[str, list[str]] = {}
        for machine in self.machines:
            found |= replace(machine, accepted=accepted).risks(self.codec.form, ways)
        return found
