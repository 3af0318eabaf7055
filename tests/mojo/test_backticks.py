"""Backticks are spelling: they change no name, and a name that needs them keeps them."""

import re

import pytest

import migrator
from migrator.mojo.syntax.identifiers import spell
from migrator.mojo.syntax.nodes import parse, text, walk
from tests.mojo.sample import HALF
from tests.passes.sample import program
from tests.passes.test_uses import TOP, USES
from tests.support import FIXTURES, migrate, run, statuses, tree, write


def in_backticks(source, chosen):
    """The source with backticks around every so many of its names."""
    code = source.encode()
    names = [
        n for n in walk(parse(code)) if n.type == "identifier" and text(n) not in ("Self", "_")
    ]
    for node in reversed(names[chosen]):
        code = b"%s`%s`%s" % (code[: node.start_byte], node.text, code[node.end_byte :])
    return code.decode()


def outcome(root, files):
    plan = migrator.plan_migration(write(root, files))
    # Backticks make lines longer, which may change where they break.
    changed = {c.path: re.sub(rb"[`\s(),]", b"", c.after or b"") for c in plan.changes}
    return statuses(plan), changed, sorted((each.path, each.rule) for each in plan.findings)


@pytest.mark.parametrize("name", ["uses", "demo", "codecs", "packed"])
def test_needless_backticks_change_nothing(name, tmp_path):
    files = (
        program("\n".join(USES), TOP)
        if name == "uses"
        else {path: content.decode() for path, content in tree(FIXTURES / name).items()}
    )
    plain = outcome(tmp_path / "plain", files)
    assert "blocked" not in plain[0].values() and (plain[1] or plain[2])
    for number, chosen in enumerate([slice(None), slice(0, None, 2), slice(1, None, 2)]):
        spelled = {
            p: in_backticks(s, chosen) if p.endswith(".mojo") else s for p, s in files.items()
        }
        assert outcome(tmp_path / str(number), spelled) == plain


def test_the_one_spelling():
    given = ["a", "`a`", "a-b", "`a b`", "1st", "é", "in", "Self", "`Self`"]
    assert list(map(spell, given)) == "a,a,`a-b`,`a b`,`1st`,`é`,`in`,Self,`Self`".split(",")
    assert text(parse(b'`f`("`s`", x.`y z`)  # `c`')) == 'f("`s`", x.`y z`)  # `c`'


HALF_AND_MORE = (
    HALF.replace("\n\nstruct", "\ncomptime `one step` = 1\n\n\nstruct")
    + """
    def `step on`(self, `how far`: UInt16 = 1) -> Self:
        return Self(self.raw + `how far` * `one step`)
"""
)
USER = """from {module} import Half as `a half`


@fieldwise_init
struct `the box`(Copyable, Movable):
    var `in`: `a half`


def `make one`(`é`: Float32) -> `a half`:
    return `a half`.pack(`é`)


def show():
    var `+` = `make one`(`é`=1.5)
    var box = `the box`(`+`.`step on`(`how far`=2))
    print(`+`.unpack())
    print(box.in.raw)
    print(box.`in`.unpack())
"""


@pytest.mark.long
def test_names_that_need_backticks(version, tmp_path):
    files, structs = {}, ["`16 bit`", "`½`", "`struct`"]
    for number, struct in enumerate(structs):
        package = f"my-lib{number}"
        renamed = {"Half": struct, "raw": "`the bits`", "unpack": "`un-pack`", "pack": "`→`"}
        for path, source in {
            f"{package}/__init__.mojo": "from .`half-float` import Half\n",
            f"{package}/half-float.mojo": HALF_AND_MORE,
            f"user{number}.mojo": USER.format(
                module=f"`{package}`" + ".`half-float`" * (number % 2)
            ),
        }.items():
            files[path] = re.sub(
                r"\w+", lambda word, new=renamed: new.get(word[0], word[0]), source
            )
    files["main.mojo"] = "import user0, user1, user2\n\n\ndef main():\n" + "".join(
        f"    user{number}.show()\n" for number in range(3)
    )
    before = run(version, write(tmp_path, files, version))
    assert statuses(migrate(tmp_path, accept=["nan-bits", "flush"])) == dict.fromkeys(
        structs, "migrated"
    )
    assert run(version, tmp_path) == before
    assert not migrator.plan_migration(tmp_path).changes
    assert "`16 bit`" in statuses(migrator.plan_migration(tmp_path, native=["`16 bit`"]))
