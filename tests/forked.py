"""Run the command in a fork of a process that has imported it, which saves most of a short run."""

import multiprocessing
import os
import pkgutil
import subprocess
import sys
import tempfile
from pathlib import Path

import migrator
from migrator import cli

_CONTEXT = multiprocessing.get_context("forkserver")
_MODULES = [module.name for module in pkgutil.walk_packages(migrator.__path__, "migrator.")]
_CONTEXT.set_forkserver_preload(
    ["pytest", __name__, *(name for name in _MODULES if not name.endswith(("__main__", "plot")))]
)


def run(arguments, env, cwd=None, text=False):
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, "stdout"), Path(folder, "stderr")]
        process = _CONTEXT.Process(target=_child, args=(arguments, env, cwd or Path.cwd(), outputs))
        process.start()
        process.join()
        printed = [path.read_text() if text else path.read_bytes() for path in outputs]
    return subprocess.CompletedProcess(arguments, process.exitcode, *printed)


def _child(arguments, env, cwd, outputs):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    for number, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), number)
    sys.argv = ["migrate-dtypes", *arguments]
    cli.run()
