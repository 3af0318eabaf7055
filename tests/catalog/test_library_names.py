"""rules/library.toml against the names that each compiler's language server lists."""

import json
import os
import re
import subprocess
import textwrap
import tomllib
from itertools import count

import pytest

from tests.support import ROOT, compiler, mojo

TABLE = ROOT / "rules/library.toml"


def listed_names(version, root, folder):
    """The library's packages, the builtins, and what wildcards of all those packages bring in."""
    command = compiler(version).with_name("mojo-lsp-server")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    numbers = count()

    def send(method, params, **more):
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
        server.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        server.stdin.flush()

    def ask(method, params):
        send(method, params, id=(number := next(numbers)))
        while True:
            size = int(server.stdout.readline().split(b":")[1])
            server.stdout.readline()
            reply = json.loads(server.stdout.read(size))
            if reply.get("id") == number and "method" not in reply:
                return reply["result"]

    def completions(*lines):
        document = {"uri": (folder / f"{next(numbers)}.mojo").as_uri()}
        opened = document | {"languageId": "mojo", "version": 0, "text": "\n".join([*lines, ""])}
        send("textDocument/didOpen", {"textDocument": opened})
        end = {"line": len(lines) - 1, "character": len(lines[-1])}
        place = {"textDocument": document, "position": end}
        items = ask("textDocument/completion", place)["items"]
        labels = {each["label"] for each in items} - {root, "main"}
        return {each for each in labels if re.fullmatch(r"[A-Za-z]\w*", each)}

    with subprocess.Popen([command], cwd=folder, **pipes) as server:
        try:
            ask("initialize", {"capabilities": {}, "rootUri": None, "processId": None})
            packages = sorted(completions(f"import {root}.") - {"prelude"})
            wildcards = [f"from {root}.{each} import *" for each in packages]
            body = ("def main():", "    _ = a")
            return packages, completions(*body), completions(*wildcards, *body)
        finally:
            server.kill()


def homes(version, root, folder, packages, names):
    """Each package with each of these names that can be imported from it."""
    pairs = [(package, name) for package in packages for name in sorted(names)]
    lines = [f"from {root}.{at} import {name} as x{n}\n" for n, (at, name) in enumerate(pairs)]
    (folder / "homes.mojo").write_text("".join(lines))
    errors = mojo(version, folder, "doc", "homes.mojo", "-o", os.devnull).stderr
    failed = set(map(int, re.findall(r"homes.mojo:(\d+):\d+: error", errors)))
    return [pair for line, pair in enumerate(pairs, 1) if line not in failed]


@pytest.mark.long
def test_the_table_holds_every_library_name(version, tmp_path, request):
    root = "stdlib" if version.startswith("0.25") else "std"
    packages, builtins, offered = listed_names(version, root, tmp_path)
    assert "bit" in packages and "abs" in builtins and "byte_swap" in offered - builtins
    known = {key: set(names.split()) for key, names in tomllib.loads(TABLE.read_text()).items()}
    if request.config.getoption("--refresh"):
        known.setdefault("prelude", set()).update(builtins)
        known |= {package: set() for package in packages if package not in known}
        for package, name in homes(version, root, tmp_path, packages, offered - builtins):
            known[package].add(name)
        entries = [
            f'{key} = """\n{textwrap.fill(" ".join(sorted(known[key])), 100)}"""\n'
            for key in sorted(known)
        ]
        TABLE.write_text("\n".join([TABLE.read_text().partition("\n\n")[0] + "\n", *entries]))
    assert set(packages) <= set(known) and builtins <= known["prelude"]
    assert offered <= set().union(*known.values())
