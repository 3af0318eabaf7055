"""Read what a folder's manifests and locks ask of Mojo's version."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from migrator.errors import MigrationError
from migrator.project.documents import parse_toml, read_text, section, yaml_values
from migrator.project.toolchain.conditions import holds
from migrator.project.toolchain.ranges import Range, parse_range

_PACKAGES = ("mojo", "mojo-compiler", "modular", "max")
_MENTION = re.compile(r"(?i)\b(?:mojo|modular|max)(?:[-_]compiler)?(?![\w.]|-\D)")
_NAME = re.compile(r"\s*(?:\S+::)?([\w.-]*)\s*(.*)", re.DOTALL)
_OTHER_ARCHIVE = re.compile(r"\n( +)- (?:conda|pypi): \S*/(?!mojo|max|modular)[^/\s]++(?=\n\1- )")
_INCLUDE = re.compile(r"(?m)^\s*(?:- +)?(?:-[rc]|--requirement|--constraint)[ =]*([^\s#]+)")
# Markers are judged for one fixed machine, so that every machine makes the same patch.
_MACHINE = {
    "os_name": "posix",
    "sys_platform": "linux",
    "platform_system": "Linux",
    "platform_machine": "x86_64",
    "python_version": "3.13",
    "python_full_version": "3.13.0",
}
_PIXI_TARGETS = ("linux-64", "linux", "unix")


class _Entry(NamedTuple):
    package: str
    constraint: str
    only_for: str = ""
    bare_is_prefix: bool = False


_Reader = Callable[[str, str], Iterator[_Entry]]


@dataclass(frozen=True)
class Demand:
    """One statement about the version."""

    path: str
    line: int
    said: str
    range: Range
    only_for: str
    """The environment, feature or platform that it is about; empty for the default one."""


def _package(spelled: object) -> str:
    name = str(spelled).lower().replace("_", "-")
    return name if name in _PACKAGES else ""


def _name_and_rest(requirement: object) -> tuple[str, str]:
    match = _NAME.match(requirement) if isinstance(requirement, str) else None
    return (_package(match[1]), match[2]) if match else ("", "")


def _archive(url: object, only_for: str = "") -> Iterator[_Entry]:
    """A conda package or a wheel, whose file name holds its version."""
    name = unquote(str(url).rpartition("/")[2])
    parts = name.split("-")[:2] if ".whl" in name else name.rsplit("-", 2)[:2]
    if len(parts) == 2 and _package(parts[0]) and parts[1][:1].isdigit():
        yield _Entry(_package(parts[0]), f"=={parts[1].removesuffix('.tar.gz')}", only_for)


def _pep508(requirements: object) -> Iterator[_Entry]:
    for each in requirements if isinstance(requirements, list) else ():
        if package := _name_and_rest(each)[0]:
            from packaging.requirements import Requirement

            try:
                parsed = Requirement(each)
                applies = parsed.marker is None or parsed.marker.evaluate(_MACHINE)
            except (ValueError, KeyError):
                raise ValueError(each) from None
            only_for = "" if applies else str(parsed.marker)
            if parsed.url:
                yield from _archive(parsed.url, only_for)
            else:
                yield _Entry(package, str(parsed.specifier), only_for)


def _keyed(dependencies: dict[str, Any], only_for: str = "") -> Iterator[_Entry]:
    """A table of pixi or Poetry: a package's constraint, a table that holds it, or several."""
    for name, value in dependencies.items():
        if condition := re.fullmatch(r"if\((.*)\)", name):
            yield from _keyed(section(value), only_for or ("" if holds(condition[1]) else name))
        for each in (value if isinstance(value, list) else [value]) if _package(name) else ():
            constraint = each.get("version") if isinstance(each, dict) else each
            if constraint is None:
                yield from _archive(each.get("url"), only_for)
            elif isinstance(constraint, str):
                yield _Entry(_package(name), constraint, only_for, bare_is_prefix=True)
            else:
                raise ValueError(f"{name} = {constraint}")


def _pixi_tables(holder: dict[str, Any], only_for: str) -> Iterator[_Entry]:
    # A target's entry overrides the general one.
    targets = section(holder, "target")
    tables = [
        (section(targets, name), only_for or ("" if name in _PIXI_TARGETS else name))
        for name in targets
    ]
    for table, scope in [*tables, (holder, only_for)]:
        for kind in ("", "build-", "host-", "run-"):
            yield from _keyed(section(table, f"{kind}dependencies"), scope)
        overrides = _keyed(section(holder, "pypi-options", "dependency-overrides"), scope)
        yield from _overridden(_keyed(section(table, "pypi-dependencies"), scope), overrides)
        yield from _keyed(section(table, "constraints"), scope)


def _overridden(entries: Iterable[_Entry], overrides: Iterable[_Entry]) -> list[_Entry]:
    """An override takes the place of all that is asked of its package."""
    found = list(overrides)
    replaced = {entry.package for entry in found if not entry.only_for}
    return found + [entry for entry in entries if entry.package not in replaced]


def _pixi(document: dict[str, Any]) -> Iterator[_Entry]:
    environments = section(document, "environments")
    default = environments.get("default")
    features = default.get("features") if isinstance(default, dict) else default
    is_left_out = section(default).get("no-default-feature")
    yield from _pixi_tables(document, "the default feature" if is_left_out else "")
    for name, feature in section(document, "feature").items():
        is_default = isinstance(features, list) and name in features
        yield from _pixi_tables(section(feature), "" if is_default else f"feature {name}")
    for name, inline in environments.items():
        yield from _pixi_tables(section(inline), "" if name == "default" else f"environment {name}")
    yield from _pixi_tables(section(document, "package"), "")
    yield from _keyed(section(document, "workspace", "dependencies"))


def _pixi_manifest(name: str, text: str) -> Iterator[_Entry]:
    document = parse_toml(name, text)
    yield from _pixi(document)
    yield from _keyed(document)


def _pyproject(name: str, text: str) -> Iterator[_Entry]:
    document = parse_toml(name, text)
    uv = section(document, "tool", "uv")
    yield from _overridden(_asked_for(document), _pep508(uv.get("override-dependencies")))
    yield from _pep508(uv.get("constraint-dependencies"))


def _default_groups(document: dict[str, Any]) -> list[str]:
    """Return the dependency groups that uv installs unasked, with those that they include."""
    groups = section(document, "dependency-groups")
    chosen = section(document, "tool", "uv").get("default-groups", ["dev"])
    found = [str(name) for name in chosen] if isinstance(chosen, list) else list(groups)
    for name in found:
        listed = groups.get(name)
        for entry in listed if isinstance(listed, list) else ():
            included = section(entry).get("include-group")
            if isinstance(included, str) and included not in found:
                found.append(included)
    return found


def _asked_for(document: dict[str, Any]) -> Iterator[_Entry]:
    project, tool = section(document, "project") or document, section(document, "tool")
    groups, defaults = section(document, "dependency-groups"), _default_groups(document)
    yield from _pixi(section(tool, "pixi"))
    for listed in (
        project.get("dependencies"),
        *map(groups.get, defaults),
        section(tool, "uv").get("dev-dependencies"),
        *section(tool, "pdm", "dev-dependencies").values(),
    ):
        yield from _pep508(listed)
    poetry = section(tool, "poetry")
    for holder in (poetry, *section(poetry, "group").values()):
        for kind in ("dependencies", "dev-dependencies"):
            yield from _keyed(section(holder, kind))
    optional = {
        f"extra {extra}": listed
        for extra, listed in section(project, "optional-dependencies").items()
    }
    optional |= {f"group {name}": groups[name] for name in groups if name not in defaults}
    optional["the build"] = section(document, "build-system").get("requires")
    for scope, listed in optional.items():
        yield from (each._replace(only_for=scope) for each in _pep508(listed))


def _pip_lines(lines: Iterable[str]) -> Iterator[_Entry]:
    for line in lines:
        requirement = re.split(r"(?:^|\s)#|\s--", line)[0].strip()
        if requirement.endswith(".whl") and "@" not in requirement:
            yield from _archive(requirement)
        else:
            yield from _pep508([requirement])


def _requirements(name: str, text: str) -> Iterator[_Entry]:
    return _pip_lines(text.replace("\\\n", " ").splitlines())


def _conda_environment(name: str, text: str) -> Iterator[_Entry]:
    for keys, value in yaml_values(name, text):
        package, rest = _name_and_rest(value)
        if keys == ("dependencies", "pip"):
            yield from _pip_lines([value])
        elif keys == ("dependencies",) and package:
            bracketed = re.search(r"""version=(?:(["'])(.*?)\1|([^,\]]*))""", rest)
            constraint = (bracketed[2] or bracketed[3]) if bracketed else rest.partition("[")[0]
            yield _Entry(package, constraint or "", bare_is_prefix=True)


def _pixi_lock(name: str, text: str) -> Iterator[_Entry]:
    found: dict[tuple[str, str], list[_Entry]] = {}
    # Nearly all of a lock is about other packages, and parsing that would be most of a hook's time.
    head = text.partition("\npackages:")[0]
    listed = _OTHER_ARCHIVE.sub("\n", head if "environments:" in head else text)
    for keys, value in yaml_values(name, listed):
        if keys and keys[-1] in ("conda", "pypi", "url") and "channels" not in keys:
            place = (
                (keys[1], keys[-2]) if keys[0] == "environments" and keys[1:] else ("default", "")
            )
            if entries := list(_archive(value)):
                found.setdefault(place, []).extend(entries)
    places = sorted(found, key=lambda place: (place[0] != "default", place[1] != "linux-64"))
    for environment, platform in places:
        scope = platform if environment == "default" else f"environment {environment}"
        for each in _leading(found[environment, platform]):
            is_main = environment == "default" and platform == places[0][1]
            yield each._replace(only_for="" if is_main else scope)


def _toml_lock(name: str, text: str) -> Iterator[_Entry]:
    """The lock of uv, Poetry or PDM, or pylock.toml. Only the entries that matter are parsed."""
    found, lines = [], 0
    for entry in re.split(r"\n(?=\[\[packages?\]\])", text):
        if any(f"{quote}{each}" in entry for each in ("mo", "max") for quote in "\"'") and (
            _MENTION.search(entry)
        ):
            document = parse_toml(name, "\n" * lines + entry)
            listed = document.get("package", document.get("packages"))
            found += [
                _Entry(package, f"=={each['version']}", _fork(each))
                for each in map(section, listed if isinstance(listed, list) else ())
                if (package := _package(each.get("name"))) and "version" in each
            ]
        lines += entry.count("\n") + 1
    # A lock holds several versions where extras, groups or platforms conflict.
    leading = _leading(found)
    scope = "some environments" if sum(not each.only_for for each in leading) > 1 else ""
    return (each._replace(only_for=each.only_for or scope) for each in leading)


def _fork(locked: dict[str, Any]) -> str:
    """The machines that a lock's entry is for, unless ours is among them."""
    given = locked.get("resolution-markers") or locked.get("marker") or locked.get("markers")
    markers = [given] if isinstance(given, str) else given if isinstance(given, list) else []
    if not markers:
        return ""

    from packaging.markers import Marker

    try:
        applies = any(Marker(str(each)).evaluate(_MACHINE) for each in markers)
    except (ValueError, KeyError):  # It speaks of extras or groups.
        return ""
    return "" if applies else " or ".join(markers)


def _leading(locked: list[_Entry]) -> list[_Entry]:
    """The entries of the package that says most directly which compiler is locked."""
    first = min((each.package for each in locked), key=_PACKAGES.index, default="")
    return [each for each in dict.fromkeys(locked) if each.package == first]


def _version_file(name: str, text: str) -> Iterator[_Entry]:
    for line in filter(None, (each.partition("#")[0].strip() for each in text.splitlines())):
        package, rest = _name_and_rest(line)
        yield _Entry(package or "mojo", rest if package else line, bare_is_prefix=True)


# In the order in which they are believed.
_READERS: dict[str, _Reader] = {
    "pixi.lock": _pixi_lock,
    "magic.lock": _pixi_lock,
    **dict.fromkeys(("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml"), _toml_lock),
    "pylock.*.toml": _toml_lock,
    ".mojo-version": _version_file,
    "pixi.toml": _pixi_manifest,
    "mojoproject.toml": _pixi_manifest,
    "pyproject.toml": _pyproject,
    **dict.fromkeys(
        ("requirements.txt", "*requirements*.txt", "requirements/*.txt", "constraints*.txt"),
        _requirements,
    ),
    **dict.fromkeys(("*requirements*.in", "requirements/*.in"), _requirements),
    **dict.fromkeys(("environment.y*ml", "environment?*.y*ml", "conda.y*ml"), _conda_environment),
}
_SUFFIXES = (".lock", ".toml", ".mojo-version", ".txt", ".in", ".yml", ".yaml")


def _pattern(name: str) -> str | None:
    if name in _READERS:
        return name
    return next((each for each in _READERS if "*" in each and fnmatchcase(name, each)), None)


def manifests_among(names: Iterable[str]) -> list[str]:
    """Those of a folder's files that can name a version, the most binding first."""
    likely = (name for name in names if name.endswith(_SUFFIXES))
    found = {name: each for name in likely if (each := _pattern(name))}
    return sorted(found, key=lambda name: (list(_READERS).index(found[name]), name))


def read_demands(root: Path, folder: str, name: str) -> list[Demand]:
    """What a file asks for, and the requirement files that it includes."""
    readers = {posixpath.join(folder, name): _READERS[_pattern(name) or ""]}
    paths, demands = list(readers), []
    for path in paths:
        text, reader = read_text(root, path), readers.get(path, _requirements)
        demands += _demands(path, text, reader)
        for included in _includes(path, text, reader):
            other = posixpath.normpath(posixpath.join(posixpath.dirname(path), included))
            paths += [other] * (other not in paths)
    return demands


def _includes(path: str, text: str, reader: _Reader) -> list[str]:
    if reader is _pyproject and "tool.setuptools.dynamic" in text:
        dynamic = section(parse_toml(path, text), "tool", "setuptools", "dynamic")
        files = section(dynamic, "dependencies").get("file", [])
        return [str(each) for each in (files if isinstance(files, list) else [files])]
    return _INCLUDE.findall(text) if reader in (_requirements, _conda_environment) else []


def _demands(path: str, text: str, reader: _Reader) -> list[Demand]:
    if reader is not _version_file and not _MENTION.search(text):
        return []
    try:
        return [_demand(path, text, each) for each in dict.fromkeys(reader(path, text))]
    except ValueError as error:
        raise MigrationError(f"{path}: {str(error)[:80]!r} is not a version constraint") from None


def _demand(path: str, text: str, entry: _Entry) -> Demand:
    said = f"{entry.package} {entry.constraint.strip()}".strip()
    try:
        admitted = parse_range(entry.constraint, bare_is_prefix=entry.bare_is_prefix)
    except ValueError:
        raise ValueError(said) from None
    return Demand(path, _line(text, entry), said, admitted, entry.only_for)


def _line(text: str, entry: _Entry) -> int:
    """Where an entry most likely stands, since the TOML parser keeps no positions."""
    number = entry.constraint.partition(",")[0].strip("<>=!~^ ")
    for match in _MENTION.finditer(text):
        start = text.rfind("\n", 0, match.start()) + 1
        line, _, rest = text[match.end() : match.end() + 200].partition("\n")
        near = line + rest.partition("\n")[0] * rest.startswith("version")
        if number in near and "#" not in text[start : match.start()]:
            return text.count("\n", 0, start) + 1
    return 1


def needs_mojo(folder: Path) -> bool:
    """Whether a folder has a manifest of a Mojo project."""
    if (folder / "pixi.toml").is_file() or (folder / "mojoproject.toml").is_file():
        return True
    try:
        return bool(read_demands(folder, "", "pyproject.toml"))
    except MigrationError:
        return True  # It may be one, and whoever reads it next says what is wrong with it.
