"""The settings that a task offers on the screen, and what is said of a bad value."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from pydantic import ValidationError

from partsight.errors import JobError
from partsight.tasks.settings import LearningSettings, TaskSettings


class Notation(NamedTuple):
    """How a value is written in a form, where that differs from job.toml. Neither function is given None."""

    write: Callable[[Any], Any] = lambda value: value
    read: Callable[[Any], Any] = lambda value: value


PERCENT = Notation(lambda share: round(100 * share, 8), lambda percent: round(percent / 100, 10))
_BOUNDS = {"gt": "more than", "ge": "at least", "lt": "less than", "le": "at most"}


class FormField(NamedTuple):
    """A setting that the screen offers: a number, a text, one of the `choices`, or any that are ticked."""

    key: str  # as `Job.configure` takes it
    label: str
    value: Any
    type: Literal["number", "text", "choice", "ticks"] = "number"
    choices: Sequence[tuple[str, Any]] = ()  # the words and the value of each; for a text, suggestions
    hint: str = ""
    notation: Notation = Notation()


def speed_field(settings: LearningSettings) -> FormField:
    """Return the field for the `preset`."""
    return FormField(
        "preset", "Speed", settings.preset, "choice", [("Thorough", "default"), ("Fast", "fast")]
    )


def require_valid(settings: TaskSettings, fields: Sequence[FormField], values: Mapping[str, Any]) -> None:
    """Raise, in the words of the form, if the settings cannot take these values."""
    model, by_key = type(settings), {field.key: field for field in fields}
    dropped = settings.alternatives if values.keys() & settings.alternatives else ()
    table = {key: getattr(settings, key) for key in settings.model_fields_set.difference(dropped)}
    table |= {key: value for key, value in values.items() if key in model.model_fields}
    try:
        model.model_validate({key: value for key, value in table.items() if value is not None}, by_name=True)
    except ValidationError as errors:
        error = errors.errors()[0]
        field, context = by_key.get(str(next(iter(error["loc"]), ""))), error.get("ctx", {})
        if bound := next((name for name in _BOUNDS if name in context), None):
            limit = field.notation.write(context[bound]) if field else context[bound]
            problem = f"it has to be {_BOUNDS[bound]} {limit:g}"
        elif error["type"].startswith("int_"):
            problem = "it has to be a whole number"
        else:
            problem = str(context.get("error", "it cannot have this value"))
        raise JobError(f"{field.label if field else 'Nothing was saved'}: {problem}.") from None
