"""Run the checker on a piece of Mojo."""

from migrator.catalog.formats import FORMATS
from migrator.catalog.machines import Machine
from migrator.catalog.versions import Mojo, release
from migrator.mojo.names.modules import Modules
from migrator.mojo.types.infer import Index
from migrator.prover import recognise
from migrator.prover.analysis import Analysis
from migrator.targets.lowering import lower_function


def conversions(source, dtype="float8_e4m3fn", version="1.2"):
    """A function that gives the conversion of a name in the source."""
    index = Index(Modules({"code.mojo": source.encode()}, {}, ""))
    module, form = index.modules.all["code.mojo"], FORMATS[dtype]
    assert module.problem is None
    machine, codes = Machine(Mojo(release(version))), recognise.reachable(form)
    return lambda name: Analysis(
        lower_function(index, index.top(module)[name][0]).program, form, machine, codes
    )


def conversion(source, dtype="float8_e4m3fn"):
    return conversions(source, dtype)("f")
