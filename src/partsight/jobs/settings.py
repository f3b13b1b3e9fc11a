"""job.toml: reading it strictly, and changing it without losing the user's comments."""

import difflib
import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import tomlkit
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from partsight.errors import JobError
from partsight.result import MAIN_VIEW
from partsight.tasks.kinds import KINDS
from partsight.tasks.settings import TaskSettings, ViewName

Model = TypeVar("Model", bound=BaseModel)

FILE_NAME = "job.toml"
BLANK = """\
# A Partsight job. Tasks run in the order given here.
# An edit takes effect at the next command, as a new revision.
"""


class _Top(BaseModel):
    model_config = ConfigDict(extra="forbid")

    brightness: tuple[int, int] | dict[ViewName, tuple[int, int]] | None = None
    idle_minutes: float = Field(120, gt=0)  # stored jobs may hold it, but it has no effect
    tasks: dict[str, dict[str, Any]] = Field(default_factory=dict)


@dataclass(frozen=True)
class JobSettings:
    """job.toml, read and checked."""

    brightness: Mapping[str, tuple[int, int]]  # by view, the black and white of 16-bit images
    tasks: Mapping[str, TaskSettings]

    @property
    def views(self) -> list[str]:
        """The names of the views that its tasks judge, in their order."""
        return list(dict.fromkeys(task.view_name for task in self.tasks.values())) or [MAIN_VIEW]


JOB_KEYS = ("brightness", "idle_minutes")


def read_text(path: Path) -> str | None:
    """Return a file's text, or None if there is no such file."""
    try:
        return path.read_text("utf-8-sig")
    except FileNotFoundError:
        return None
    except UnicodeDecodeError as error:
        raise JobError(f"{path} is not UTF-8 text; save it as UTF-8.") from error
    except OSError as error:
        raise JobError(f"{path}: {error.strerror}.") from error


def parse_toml(text: str, where: str) -> dict[str, Any]:
    """Return the tables of a TOML text. An error begins with `where`, and hints at the usual causes."""
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        escapes = any(word in str(error) for word in ("\\", "hex value", "Unicode")) and "\\" in text
        hint = " Put text with backslashes in single quotes: 'C:\\parts'." * escapes
        if any(sign in text for sign in "\u00a0“”‘’"):
            hint += " Look for curly quotes or no-break spaces, which come with pasted text."
        raise JobError(f"{where}: {error}.{hint}") from error


@lru_cache(8)
def parse(text: str) -> JobSettings:
    """Return the settings in the text of a job.toml, or raise with the first fault."""
    top = validate(_Top, parse_toml(text, FILE_NAME), FILE_NAME)
    tasks: dict[str, TaskSettings] = {}
    for name, table in top.tasks.items():
        where = f"{FILE_NAME}, task {name!r}"
        if (kind := str(table.get("kind")).strip().casefold()) not in KINDS:
            raise JobError(f"{where}: kind must be one of {', '.join(KINDS)}, not {table.get('kind')!r}.")
        for key in table.keys() - KINDS[kind].Settings.model_fields.keys():
            for meant in difflib.get_close_matches(key, JOB_KEYS, 1, cutoff=0.8):
                raise JobError(f"{where}: there is no key {key!r}. Did you mean {meant!r}, above all tasks?")
        settings = validate(KINDS[kind].Settings, table, f"{where} ({kind})")
        tasks[name] = _tied_to_earlier(settings, tasks, where)
    views, brightness = JobSettings({}, tasks).views, top.brightness or {}
    by_view = brightness if isinstance(brightness, dict) else dict.fromkeys(views, brightness)
    if not all(0 <= black < white <= 65535 for black, white in by_view.values()):
        raise JobError(f"{FILE_NAME}: brightness is [black, white], rising within 0 to 65535.")
    return JobSettings(by_view, tasks)


def _tied_to_earlier(settings: TaskSettings, earlier: Mapping[str, TaskSettings], where: str) -> TaskSettings:
    """Check a task's references to earlier ones, and return it with the view of the one that it follows."""
    for name in settings.leaders:
        if not (leader := earlier.get(name)) or not leader.gives_pose:
            raise JobError(f"{where}: {name!r} is no landmark, nor an earlier locate task.")
        if leader.finds_several and name != settings.follows:
            raise JobError(f"{where}: {name!r} locates several parts, so this task has to follow it.")
        if not settings.view and leader.view:
            settings = settings.model_copy(update={"view": leader.view})
        if settings.view_name != leader.view_name:
            raise JobError(
                f"{where}: it judges the view {settings.view}, so it cannot use a pose from {name}."
            )
    trays = {task.follows for task in (*earlier.values(), settings) if task.follows}
    if len(trays := {name for name in trays if earlier[name].finds_several}) > 1:
        raise JobError(f"{where}: {' and '.join(sorted(trays))} both locate several parts; follow only one.")
    if later := settings.when.keys() - earlier.keys():
        raise JobError(f"{where}: `when` names {min(later)!r}, which is not an earlier task.")
    return settings


def validate(model: type[Model], table: Mapping[str, Any], where: str) -> Model:
    """Return a table as a model. An error begins with `where`, and names the nearest valid key."""
    try:
        return model.model_validate(table)
    except ValidationError as errors:
        # A union reports every branch; the one that got furthest is the one that was meant.
        error = max(errors.errors(), key=lambda error: (len(error["loc"]), error["type"] != "literal_error"))
        path = [
            str(part)
            for part in error["loc"]
            if not re.search(r"\[|^[A-Z]\w+Settings$|^constrained-", str(part))
        ]
        if error["type"] == "extra_forbidden":
            schema = model.model_json_schema()
            inner = [
                key
                for definition in schema.get("$defs", {}).values()
                for key in definition.get("properties", ())
            ]
            valid = list(dict.fromkeys(inner if len(path) > 1 else schema["properties"]))
            nearest = difflib.get_close_matches(path[-1], valid, 1)
            hint = f"Did you mean {nearest[0]!r}?" if nearest else f"The keys are {', '.join(valid)}."
            raise JobError(f"{where}: there is no key {'.'.join(path)!r}. {hint}") from None
        message = error["msg"].removeprefix("Value error, ").rstrip(".")
        raise JobError(": ".join(filter(None, [where, ".".join(path), f"{message}."]))) from None


def changed(text: str, task: str | None, values: Mapping[Any, Any] | None) -> str:
    """Return the text with these keys of a task or the job set. A dotted key or a tuple leads into a table.

    None removes a key, or in place of `values` the task.
    """
    document = tomlkit.parse(_in_sections(text))
    table: Any = document
    if task is not None:
        tasks = document.setdefault("tasks", tomlkit.table(is_super_table=True))
        table = tasks.pop(task) if values is None else tasks.setdefault(task, tomlkit.table())
    for key, value in (values or {}).items():
        *outer, last = key.split(".") if isinstance(key, str) else key
        home = table
        for name in outer:
            home = home.setdefault(name, tomlkit.inline_table())
            if not isinstance(home, Mapping):
                raise JobError(f"{key}: {name} holds no keys.")
        if value is None:
            home.pop(last, None)
        else:
            home[last] = _as_toml(key, value, as_section=not outer)
    return tomlkit.dumps(document)


def with_task_first(text: str, task: str) -> str:
    """Return the text with a task's sections, and the comments on them, moved before the other tasks."""
    (_, top), *rest = _sections(text := _in_sections(text))
    moved = top + "".join(part for _, part in sorted(rest, key=lambda section: section[0] != task))
    tables = tomllib.loads(text)
    with suppress(tomllib.TOMLDecodeError):
        if (read := tomllib.loads(moved)) == tables and next(iter(read["tasks"])) == task:
            return moved
    # The tasks are keys of one [tasks] table, so there are no sections to move.
    return _rewritten(text, tables | {"tasks": {task: tables["tasks"][task]} | tables["tasks"]})


def _sections(text: str) -> list[tuple[str | None, str]]:
    """Split at each task's headers, and name its task. Comments straight above a header go with it."""
    starts: list[tuple[str | None, int]] = [(None, 0)]
    for header in re.finditer(r"^(?:[ \t]*#.*\n)*([ \t]*\[[ \t]*[\"']?tasks\b.*)", text, re.MULTILINE):
        with suppress(tomllib.TOMLDecodeError, KeyError, StopIteration):
            name = next(iter(tomllib.loads(header[1].strip())["tasks"]))
            # Comments that open the file are about the job.
            starts.append((name, header.start() or header.start(1)))
    ends = [*(start for _, start in starts[1:]), len(text)]
    parts = [(name, text[start:end]) for (name, start), end in zip(starts, ends, strict=True)]
    return [parts[0], *((name, part.rstrip() + "\n\n") for name, part in parts[1:])]


def _in_sections(text: str) -> str:
    """tomlkit cannot add a task beside ones that are written inline or as dotted keys."""
    is_flat = re.search(r"^\s*tasks\s*[.=]", text, re.MULTILINE)
    return _rewritten(text, tomllib.loads(text)) if is_flat else text


def _rewritten(text: str, tables: Mapping[str, Any]) -> str:
    """Write the tables afresh, under the old text's comments."""
    comments = re.findall(r"""^(?:[^#"'\n]|"(?:\\.|[^"\\\n])*"|'[^'\n]*')*(#.*)""", text, re.MULTILINE)
    return "".join(f"{comment}\n" for comment in comments) + tomlkit.dumps(tables)


def _as_toml(key: str, value: Any, as_section: bool = False) -> Any:
    """Tables of tables get a section with one line each; other tables stay on their line."""
    if isinstance(value, Mapping):
        nested = as_section and any(isinstance(inner, Mapping) for inner in value.values())
        table = tomlkit.table() if nested else tomlkit.inline_table()
        table.update({name: _as_toml(key, inner) for name, inner in value.items()})
        return table
    try:
        return tomlkit.item(value)
    except tomlkit.exceptions.ConvertError as error:
        raise JobError(f"{key}: {value!r} is not a number, text or a list of them.") from error
