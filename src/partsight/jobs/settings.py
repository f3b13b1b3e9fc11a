"""job.toml: reading it strictly, and changing it without losing the user's comments."""

import difflib
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import tomlkit
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from partsight.errors import JobError
from partsight.tasks.base import TaskSettings
from partsight.tasks.kinds import KINDS

Model = TypeVar("Model", bound=BaseModel)

FILE_NAME = "job.toml"
BLANK = """\
# A Partsight job. Tasks run in the order given here.
# An edit takes effect at the next command, as a new revision.
"""


class _Top(BaseModel):
    model_config = ConfigDict(extra="forbid")

    brightness: tuple[int, int] | None = None
    tasks: dict[str, dict[str, Any]] = Field(default_factory=dict)


@dataclass(frozen=True)
class JobSettings:
    brightness: tuple[int, int] | None  # black and white of 16-bit images
    tasks: Mapping[str, TaskSettings]


def read_text(folder: Path) -> str | None:
    try:
        return (folder / FILE_NAME).read_text("utf-8-sig")
    except FileNotFoundError:
        return None
    except UnicodeDecodeError as error:
        raise JobError(f"{folder / FILE_NAME} is not UTF-8 text; save it as UTF-8.") from error
    except OSError as error:
        raise JobError(f"{folder / FILE_NAME}: {error.strerror}.") from error


@lru_cache(8)
def parse(text: str) -> JobSettings:
    try:
        top = validate(_Top, tomllib.loads(text), FILE_NAME)
    except tomllib.TOMLDecodeError as error:
        raise JobError(f"{FILE_NAME}: {error}.") from error
    if top.brightness and not 0 <= top.brightness[0] < top.brightness[1] <= 65535:
        raise JobError(f"{FILE_NAME}: brightness is [black, white], rising within 0 to 65535.")
    tasks = {}
    for name, table in top.tasks.items():
        where = f"{FILE_NAME}, task {name!r}"
        if not isinstance(kind := table.get("kind"), str) or kind not in KINDS:
            raise JobError(f"{where}: kind must be one of {', '.join(KINDS)}, not {kind!r}.")
        tasks[name] = validate(KINDS[kind].Settings, table, f"{where} ({kind})")
    return JobSettings(top.brightness, tasks)


def validate(model: type[Model], table: Mapping[str, Any], where: str) -> Model:
    try:
        return model.model_validate(table)
    except ValidationError as errors:
        error = errors.errors()[0]
        key = str(error["loc"][0]) if error["loc"] else ""
        if error["type"] != "extra_forbidden" or len(error["loc"]) > 1:
            path = ".".join(str(part) for part in error["loc"] if "[" not in str(part))
            raise JobError(
                f"{where}: {path}{': ' * bool(path)}{error['msg'].removeprefix('Value error, ')}."
            ) from None
        valid = [field.alias or name for name, field in model.model_fields.items()]
        nearest = difflib.get_close_matches(key, valid, 1)
        hint = f"Did you mean {nearest[0]!r}?" if nearest else f"The keys are {', '.join(valid)}."
        raise JobError(f"{where}: there is no key {key!r}. {hint}") from None


def changed(text: str, task: str | None, values: Mapping[str, Any] | None) -> str:
    """With these keys of a task, or of the job, set. None removes a key, or in place of `values` the task."""
    document = tomlkit.parse(text)
    table: Any = document
    if task is not None:
        tasks = document.setdefault("tasks", tomlkit.table(is_super_table=True))
        table = tasks.pop(task) if values is None else tasks.setdefault(task, tomlkit.table())
    for key, value in (values or {}).items():
        if value is None:
            table.pop(key, None)
            continue
        try:
            table[key] = value
        except tomlkit.exceptions.ConvertError as error:
            raise JobError(f"{key}: {value!r} is not a number, text or a list of them.") from error
    return tomlkit.dumps(document)
