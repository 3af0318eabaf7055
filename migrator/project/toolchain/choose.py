"""Choose the Mojo version to write for, from the manifests and locks around the code."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from packaging.version import Version

from migrator.catalog.tables import table
from migrator.catalog.versions import Mojo, between_releases, following, release, releases
from migrator.errors import MigrationError
from migrator.project.toolchain.dialect import Dialect
from migrator.project.toolchain.manifests import Demand, manifests_among, read_demands
from migrator.records import Finding

_WAY_OUT = "set mojo-version to choose"
_GUESSES = ("1.0", "0.26.1")


@dataclass(frozen=True)
class Toolchain:
    mojo: Mojo
    notes: tuple[Finding, ...] = ()
    foreign: Mapping[str, str] = field(default_factory=dict)
    """The files that belong to a version for which code is spelled otherwise, and why."""


@dataclass
class _Folder:
    demands: list[Demand] = field(default_factory=list)
    broken: dict[str, str] = field(default_factory=dict)
    """The files that cannot be read, and why."""


def find_toolchain(
    root: Path, above: list[str], sources: Mapping[str, bytes], in_scope: Callable[[str], bool]
) -> Toolchain:
    """The version of most files in scope. `above` are the folders to look in beyond the root."""
    folders = {each: _read_folder(root, each) for each in above}
    chains: dict[str, tuple[str, ...]] = {}
    groups: dict[tuple[str, ...], dict[str, bytes]] = defaultdict(dict)
    for path, source in (sources or {"": b""}).items():
        if (home := path.rpartition("/")[0]) not in chains:
            chain = [*_parents(path), *above]
            folders |= {each: _read_folder(root, each) for each in chain if each not in folders}
            chains[home] = tuple(each for each in chain if folders[each] != _Folder())
        groups[chains[home]][path] = source

    votes = {key: sum(map(in_scope, files)) for key, files in groups.items()}
    # Files that no manifest speaks for follow the others.
    main, *others = sorted(
        [key for key in groups if votes[key]] or groups,
        key=lambda key: (not key, -votes[key], len(key), key),
    )
    mojo, notes = _choose([folders[each] for each in main], groups[main])
    foreign: dict[str, str] = {}
    for key in filter(None, others):
        apart = [folders[each] for each in key if each not in main]
        notes += [_note(path, 1, why) for each in apart for path, why in each.broken.items()]
        try:
            theirs = _choose([folders[each] for each in key], groups[key], liked=mojo.release)[0]
        except MigrationError:
            continue
        if theirs.release != mojo.release:
            why = f"built with Mojo {theirs.version}, not {mojo.version}"
            message = f"{theirs.source} gives Mojo {theirs.version}, but {_taken(mojo)}"
            if any(mojo.has(each) != theirs.has(each) for each in table("compilers")["since"]):
                foreign |= dict.fromkeys(groups[key], why)
                message += "; its files are left alone, so run on them separately"
            notes.append(_note(theirs.source, 1, message))
    return Toolchain(mojo, tuple(notes), foreign)


def _parents(path: str) -> Iterator[str]:
    while path := posixpath.dirname(path):
        yield path
    yield ""


def _read_folder(root: Path, folder: str) -> _Folder:
    # The disk is asked, because many projects have git ignore their lock.
    names = _listed(root / folder)
    if "requirements" in names:
        names += [f"requirements/{each}" for each in _listed(root / folder / "requirements")]
    found = _Folder()
    for name in manifests_among(names):
        try:
            found.demands += read_demands(root, folder, name)
        except MigrationError as error:
            found.broken[posixpath.join(folder, name)] = str(error)
    for each in found.demands:
        if not each.range.choices:
            found.broken[each.path] = f"{each.path}: no Mojo release satisfies {each.said}"
    found.demands = [each for each in found.demands if each.range.choices]
    return found


def _listed(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _choose(
    folders: list[_Folder], sources: Mapping[str, bytes], liked: Version | None = None
) -> tuple[Mojo, list[Finding]]:
    """The version for files under these folders, of which the nearest comes first."""
    demands = [each for folder in folders for each in folder.demands]
    broken = {path: why for folder in folders for path, why in folder.broken.items()}
    dialect = Dialect(sources)
    deciding, admitted = _narrow(folders, dialect)
    if broken and len(admitted) != 1:
        raise MigrationError(f"{next(iter(broken.values()))}; mend it, or give --mojo-version")
    if not deciding:
        guess = min([*map(release, _GUESSES), *_by_trust(releases()[1:], [])], key=dialect.rejected)
        return Mojo(guess, "code"), []

    newest_first = not any(each.range.has_floor for each in deciding)
    ranked = _by_trust(sorted(admitted, reverse=newest_first), deciding)
    fitting = ranked
    if len(ranked) > 1:
        fewest = min(map(dialect.rejected, ranked))
        fitting = [each for each in ranked if dialect.rejected(each) == fewest]
    chosen = liked if liked and liked in fitting else fitting[0]
    # A beta is installed only where it is asked for.
    named = {version for each in deciding for version in each.range.named}
    others = [
        each for each in fitting if each != chosen and (each in named or not each.is_prerelease)
    ]
    coming = following(max(*fitting, releases()[-1]))
    is_open = max(fitting) >= releases()[-1] and all(d.range.admits(coming) for d in deciding)
    mojo = Mojo(chosen, deciding[-1].path, tuple(sorted(others)), is_open)
    if len(admitted) == 1:
        agreeing = [d.said for d in demands if d.path == mojo.source and d.range.admits(chosen)]
        of_mojo = (said for said in agreeing if said.startswith("mojo") and "dev" in said)
        mojo = between_releases(mojo, next(of_mojo, deciding[-1].said))

    notes = [_note(path, 1, f"{why}; {_taken(mojo)}") for path, why in broken.items()]
    for each in demands:
        if not each.range.admits(chosen):
            scope = f" for {each.only_for}" if each.only_for else ""
            message = f"this file has {each.said}{scope}, but {_taken(mojo)}; {_WAY_OUT}"
            notes.append(_note(each.path, each.line, message))
    return mojo, notes


def _narrow(folders: list[_Folder], dialect: Dialect) -> tuple[list[Demand], set[Version]]:
    """The demands that decide, and the releases that they leave.

    Of two in a folder that exclude each other the earlier holds, unless the code fits the later
    one better. A folder further out may only narrow the range, and only if the code fits as well.
    """

    def misfit(versions: set[Version]) -> int:
        return min(map(dialect.rejected, versions))

    deciding: list[Demand] = []
    admitted: set[Version] = set()
    for folder in folders:
        is_outer = bool(deciding)
        for demand in [each for each in folder.demands if not each.only_for] or folder.demands:
            own = demand.range.choices
            both = {
                version
                for version in admitted | own
                if all(each.range.admits(version) for each in [*deciding, demand])
            }
            if not both:
                if not is_outer and misfit(own) < misfit(admitted):
                    deciding, admitted = [demand], own
            elif both != admitted and (not is_outer or misfit(both) <= misfit(admitted)):
                deciding, admitted = [*deciding, demand], both
    return deciding, admitted


def _by_trust(versions: list[Version], demands: list[Demand]) -> list[Version]:
    """A beta, or another release that nobody has measured, comes last unless it was asked for."""
    named = {version for each in demands for version in each.range.named}
    return sorted(
        versions,
        key=lambda each: each not in named and (each.is_prerelease or not Mojo(each).measured),
    )


def _taken(mojo: Mojo) -> str:
    return f"Mojo {mojo.version} is taken from {mojo.source}"


def _note(path: str, line: int, message: str) -> Finding:
    return Finding(path, line, 1, "mojo-version", "note", message)
