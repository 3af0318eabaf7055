"""The methods that a struct never wrote, and that its traits or the library supplied."""

import re
from typing import Any

from migrator.catalog.stdlib import spell_scalar
from migrator.catalog.tables import table
from migrator.editing import codegen
from migrator.editing.edit_set import Import
from migrator.mojo.names.scopes import standard_name
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.identifiers import bare
from migrator.mojo.types import model as t
from migrator.passes.structs.migration import ONE, StructMigration
from migrator.passes.structs.site import Site

_METHOD = re.compile(r"\$(__\w+__|write_\w+|String|shown)\(")
_COMPARING = ("__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__")
_IMPLIED = {"Comparable": "Equatable", "KeyElement": "Equatable"}


def method(site: Site, migration: StructMigration, name: str) -> Symbol | str | None:
    """The struct's own, or the name of a template, whose own needs are then asked for."""
    if name == "shown":
        return text_of(site, migration, "__str__", "String")
    own = site.index.members(migration.struct).get(name, [])
    if name.startswith("__") and (len(own) > 1 or name in _COMPARING):
        alike = t.struct_type(migration.struct)
        own = [
            e
            for e in own
            if [site.index.annotated(e.module, f.annotation) for f in e.inputs] == [alike]
        ]
    if name.startswith(("__", "write_")) and name in site.index.members(migration.struct):
        return own[0] if len(own) == 1 else None
    template = None if site.may_inherit(migration, name) else _template(site, migration, name)
    for each in _METHOD.findall(template["body"]) if template else ():
        needed = method(site, migration, each)
        assert needed
        migration.helper(needed)
    return name if template else None


def text_of(
    site: Site, migration: StructMigration, own_name: str, supplied_name: str
) -> Symbol | str | None:
    """Return what gives a value's text, unless the allowed compilers choose differently.

    The newer ones prefer the Writable methods to `__str__` and `__repr__`.
    """
    is_writable = "Writable" in map(standard_name, site.traits(migration.struct))
    own = [e for e in site.index.members(migration.struct).get(own_name, []) if not e.inputs]
    choices = {
        own[0] if own and not (mojo.has("def") and is_writable) else supplied_name
        for mojo in site.edits.mojo.allowed
    }
    if len(choices) > 1:
        return None
    chosen = choices.pop()
    return chosen if isinstance(chosen, Symbol) else method(site, migration, chosen)


def _template(site: Site, migration: StructMigration, name: str) -> dict[str, Any] | None:
    named = set(map(standard_name, site.traits(migration.struct)))
    traits = {None, *named, *map(_IMPLIED.get, named)}
    for each in table("templates")["supplied"].get(name, ()):
        lacks = each.get("lacks", "")
        if (
            all(mojo.within(each) for mojo in site.edits.mojo.allowed)
            and each.get("trait") in traits
            and lacks not in site.index.members(migration.struct)
            and not (lacks and site.may_inherit(migration, lacks))
            and all(method(site, migration, needed) for needed in _METHOD.findall(each["body"]))
        ):
            return dict(each)
    return None


def supplied_text(site: Site, migration: StructMigration, name: str) -> str:
    node, form, storage = migration.struct.node, migration.form, spell_scalar(migration.storage)
    if name == ONE:
        code = [f"{storage}({form.one if form.is_scale else hex(form.one)})"]
        value = "".join(map(str, site.from_bits(migration, [*code])))
        about = f"# The {migration.name} that is 1.0."
        return f"{about}\ncomptime {migration.helper(name)} = {value}\n"
    template = _template(site, migration, name)
    assert template

    def filled(text: str) -> str:
        text = _METHOD.sub(
            lambda m: migration.helper(method(site, migration, m[1]) or "") + "(", text
        )
        text = text.replace("$field=", f"{bare(migration.raw.name)}=").replace(
            "$field", migration.raw.name
        )
        text = re.sub(
            r"\$bits\((\w+)\)",
            lambda m: "".join(map(str, site.to_bits(migration, node, [m[1]]))),
            text,
        )
        text = re.sub(
            r"\$from_bits\((.*)\)",
            lambda m: "".join(map(str, site.from_bits(migration, [m[1]]))),
            text,
        )
        text = text.replace("$T", site.native_type(migration, node)).replace("$storage", storage)
        return text.replace("$name", bare(migration.name)).replace("\nfn ", f"\n{keyword} ")

    mojo = site.edits.mojo
    keyword = mojo.function_keyword
    header = f"{keyword} {migration.helper(name)}({filled(template['header']).partition('(')[2]}"
    if not mojo.must_spell_raises:
        header = header.removesuffix(" raises")
    body = filled(template["body"])
    if "call_location" in body:
        header = f"@always_inline\n{header}"
        origin = Import("call_location", module=mojo.library("reflection"))
        if not mojo.has("std-imports"):
            origin = Import("__call_location", module="builtin._location")
        spelled = site.edits.library_name("call_location", [site.module])
        site.edits.wants[site.destination][spelled] = origin
        body = body.replace("call_location(", f"{spelled}(")
    return codegen.function(header, [filled(template["doc"])], body.splitlines())
