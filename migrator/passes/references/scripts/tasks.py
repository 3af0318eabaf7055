"""Read pixi and pyproject tasks, and take out deleted files and the tasks that only they needed."""

import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import tomli

from migrator.passes.references.paths.edits import Edit, Mention, Revision, whole_lines
from migrator.passes.references.paths.files import Loss, resolve
from migrator.passes.references.scripts.document import (
    Entry,
    Group,
    Scalar,
    Value,
    checked,
    decode,
    drop_entries,
    raw,
    read_toml,
    scalars,
)
from migrator.passes.references.scripts.shell import (
    Word,
    command_use,
    placed,
    read_script,
    split,
    trim_script,
    trim_use,
)
from migrator.project.documents import section

MANIFESTS = ("pixi.toml", "mojoproject.toml", "pyproject.toml")
_PIXI_TABLE = re.compile(r"(?:tool/pixi/)?(?:feature/[^/]+/)?(?:target/[^/]+/)?tasks")
_OTHER_TABLE = re.compile(r"tool/(?:(?:poe|taskipy)/tasks|(?:pdm|rye|hatch/envs/[^/]+)/scripts)")
_ARGUMENT = re.compile(r"\{\{\s*(\w+)[^{}]*\}\}")


@dataclass
class _Task:
    """A task's fields, gathered from the pairs and tables that define it."""

    key: tuple[str, ...]
    is_pixi: bool
    entries: list[Entry] = field(default_factory=list)
    fields: dict[str, Value] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.key[-1]

    @property
    def command(self) -> Value | None:
        return self.fields.get("cmd") or self.fields.get("shell")

    @property
    def depends_on(self) -> Value | None:
        return self.fields.get("depends-on") or self.fields.get("depends_on")


def _definitions(
    group: Group, outer: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], tuple[str, ...], Entry]]:
    """For each entry that defines part of a task: the task's full key and the keys below that."""
    for entry in group.entries:
        keys = outer + entry.key
        for length in range(1, len(keys)):
            table = "/".join(keys[:length])
            if _PIXI_TABLE.fullmatch(table) or _OTHER_TABLE.fullmatch(table):
                yield keys[: length + 1], keys[length + 1 :], entry
                break
        else:
            if isinstance(entry.value, Group) and not entry.value.flow:
                yield from _definitions(entry.value, keys)


def _tasks(source: bytes, root: Group) -> list[_Task]:
    tasks: dict[tuple[str, ...], _Task] = {}
    for key, below, entry in _definitions(root):
        is_pixi = _PIXI_TABLE.fullmatch("/".join(key[:-1])) is not None
        task = tasks.setdefault(key, _Task(key, is_pixi))
        task.entries.append(entry)
        value = entry.value
        if below:
            task.fields[below[0]] = value
        elif isinstance(value, Group) and not value.is_list:
            task.fields.update((inner.key[0], inner.value) for inner in value.entries)
        else:
            is_alias = is_pixi and source[value.start + 1 : value.end].lstrip().startswith(b"{")
            task.fields["depends-on" if isinstance(value, Group) and is_alias else "cmd"] = value
    return list(tasks.values())


@dataclass(frozen=True)
class TaskScript:
    """A task as a shell script, with the folder and the variables that its manifest gives it."""

    name: str
    script: str
    cwd: str
    variables: dict[str, str]


def task_scripts(source: bytes) -> Iterator[TaskScript]:
    """Yield a manifest's commands. An argument becomes its default, or else a shell variable."""
    root = read_toml(source)
    if root is None:
        return
    document = tomli.loads(source.decode("utf-8-sig"))
    for task in _tasks(source, root):
        table = section(document, *task.key)
        command = table.get(
            "cmd", table.get("shell", section(document, *task.key[:-1]).get(task.name))
        )
        if isinstance(command, list) and all(isinstance(word, str) for word in command):
            if task.is_pixi:
                command = " ".join(command)
            else:
                command = shlex.join(command) if table else "\n".join(command)
        if not isinstance(command, str):
            continue
        variables: dict[str, object] = {}
        # Each table around the task may activate variables: the top, a feature, or a platform.
        for depth in range(len(task.key) - 1):
            variables |= section(document, *task.key[:depth], "activation", "env")
        variables |= section(table, "env")
        yield TaskScript(
            task.name,
            _with_defaults(command, table.get("args")),
            str(table.get("cwd", ".")),
            {name: value for name, value in variables.items() if isinstance(value, str)},
        )


def _with_defaults(command: str, arguments: object) -> str:
    defaults = {}
    if isinstance(arguments, list):
        for argument in arguments:
            if isinstance(argument, dict) and "default" in argument:
                defaults[str(argument.get("arg"))] = str(argument["default"])
    return _ARGUMENT.sub(lambda match: defaults.get(match[1], f"${{{match[1]}}}"), command)


def _needs(source: bytes, task: _Task) -> list[str]:
    """The names in `depends-on`, one for each of its items."""
    value = task.depends_on
    if not isinstance(value, Group):
        return [raw(source, value)] if value else []
    items = (entry.value for entry in value.entries)
    return [raw(source, item.get("task") if isinstance(item, Group) else item) for item in items]


def _trim_command(
    source: bytes, task: _Task, base: str | None, loss: Loss, mentions: list[Mention]
) -> list[Edit] | None:
    """The edits to a task's command; None if nothing is left of it."""
    command = task.command
    if isinstance(command, Scalar):
        script = read_script(decode(source, command), base, loss.before)
        mentions += script.mentions
        return trim_script(source, script, loss)
    if command is None or not all(isinstance(e.value, Scalar) for e in command.entries):
        return []
    texts = [decode(source, scalar) for scalar in scalars(command)]
    if not task.is_pixi:
        # The other runners read a list as one command after another.
        scripts = [read_script(text, base, loss.before) for text in texts]
        mentions += [mention for script in scripts for mention in script.mentions]
        found = [trim_script(source, script, loss) for script in scripts]
        gone = {i for i, edits in enumerate(found) if edits is None}
        if gone and len(gone) == len(found):
            return None
        return [e for edits in found for e in edits or ()] + drop_entries(source, command, gone)
    words = [
        Word(entry.start, entry.end, text.data.decode(errors="replace"), split(text))
        for entry, text in zip(command.entries, texts, strict=True)
    ]
    use = command_use(words, base, loss.before)
    if use is None:
        return []
    mentions += use.mentions
    is_compound = any(word.text in ("&&", "||", ";", "|", ">") for word in words)
    return [] if is_compound else trim_use(source, use, loss)


def _trim_inputs(
    source: bytes, task: _Task, folder: str, loss: Loss, mentions: list[Mention]
) -> list[Edit]:
    inputs = task.fields.get("inputs")
    if not isinstance(inputs, Group):
        return []
    words = [
        Mention(e.value.start, e.value.end, raw(source, e.value), None, exact=True)
        for e in inputs.entries
    ]
    found = placed(words, folder)
    mentions += found
    gone = {i for i, word in enumerate(found) if loss.ends(word)}
    return drop_entries(source, inputs, gone) if len(gone) < len(found) else []


def _is_used(source: bytes, task: _Task) -> bool:
    """Whether the manifest calls a task in a way that cannot be edited."""
    lead = rb"\brun\b[^\n&;]{0,80}[\s\"']" if task.is_pixi else rb"[\s\"']"
    pattern = lead + re.escape(task.name.encode()) + rb"(?![\w./-])"
    ends = (match.end() for match in re.finditer(pattern, source))
    return any(all(not e.start < end <= e.end for e in task.entries) for end in ends)


def _removable(
    source: bytes, tasks: list[_Task], task: _Task, is_called: Callable[[str], bool], gone: set[str]
) -> bool:
    if task.is_pixi and task.fields.get("outputs"):
        return False
    if is_called(task.name) or _is_used(source, task):
        return False
    if sum(other.name == task.name for other in tasks) > 1:
        return False
    for other in tasks:
        needs = _needs(source, other)
        if task.name in needs:
            # What the task depends on has to go on running for those that depend on it.
            loses_work = not set(_needs(source, task)) <= {*needs, *gone}
            if loses_work or not isinstance(other.depends_on, Group):
                return False
    return True


def _removals(
    source: bytes, tasks: list[_Task], idle: list[_Task], is_called: Callable[[str], bool]
) -> set[str]:
    """The idle tasks that can go, and the aliases that stood for nothing else."""
    pinned: set[str] = set()
    while True:
        gone: set[str] = set()
        pending, stuck = list(idle), None
        while pending and stuck is None:
            task = pending.pop()
            if task.name in pinned | gone:
                continue
            if _removable(source, tasks, task, is_called, gone):
                gone.add(task.name)
                aliases = (t for t in tasks if t.command is None and _needs(source, t))
                pending += [t for t in aliases if set(_needs(source, t)) <= gone]
            elif task.command is None:
                stuck = task
        if stuck is None:
            return gone
        # An alias that must stay cannot be empty, so its tasks stay too.
        pinned.update(_needs(source, stuck))


def revise_tasks(
    source: bytes, folder: str, loss: Loss, is_called: Callable[[str], bool]
) -> Revision:
    """`is_called` says whether another file runs a task by name, which then has to stay."""
    root = read_toml(source)
    if root is None:
        return Revision(parsed=False)
    tasks = _tasks(source, root)
    mentions: list[Mention] = []
    edits: list[Edit] = []
    idle = []
    for task in tasks:
        base = resolve(folder, raw(source, task.fields.get("cwd")) or ".")
        trimmed = _trim_command(source, task, base, loss, mentions)
        if trimmed is None:
            idle.append(task)
        else:
            edits += trimmed + _trim_inputs(source, task, folder, loss, mentions)
    gone = _removals(source, tasks, idle, is_called)
    removed = []
    for task in tasks:
        if task.name in gone:
            edits += [_drop_definition(source, entry) for entry in task.entries]
            removed.append(Mention(task.entries[0].start, task.entries[0].end, task.name, None))
        elif isinstance(group := task.depends_on, Group):
            needs = _needs(source, task)
            dropped = {i for i, name in enumerate(needs) if name in gone}
            edits += drop_entries(source, group, dropped)
            items = [(group.entries[i], needs[i]) for i in sorted(dropped)]
            removed += [Mention(item.start, item.end, name, None) for item, name in items]
    kept = checked(source, root, edits, read_toml)
    return Revision(kept, tuple(mentions), tuple(removed) if kept else ())


def _drop_definition(source: bytes, entry: Entry) -> Edit:
    edit = whole_lines(source, entry.start, entry.end) or Edit(entry.start, entry.end)
    for blank in (b"\n", b"\r\n"):
        follows_blank = source.endswith(b"\n" + blank, 0, edit.start)
        if follows_blank and (source.startswith(blank, edit.end) or edit.end == len(source)):
            return replace(edit, start=edit.start - len(blank))
    return edit
