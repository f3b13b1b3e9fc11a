"""The sheet with the settings that a task offers to someone at the line. The rest are in job.toml."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from nicegui import ui
from pydantic import TypeAdapter, ValidationError

from partsight.pipeline.step import Step
from partsight.screen.session import ChangeBy
from partsight.screen.widgets import ask_first, button, count, field, group, text
from partsight.tasks.base import FormField

Apply = Callable[[ChangeBy], Awaitable[None]]


class SettingsSheet:
    """Fills a dialog with a task's description and form."""

    def __init__(self, dialog: ui.dialog, step: Step, description: list[str], apply: Apply) -> None:
        self._dialog, self._step, self._apply = dialog, step, apply
        self._readers: dict[str, Callable[[], Any]] = {}
        self._numbers: dict[str, ui.number] = {}
        with dialog.clear(), group("card sheet"):
            text(step.name, "headline")
            with group("quiet"):
                for line in description:
                    text(line)
            for entry in step.task.form():
                self._add(entry)
            if ignored := getattr(step.settings, "ignore", ()):
                keep = ui.checkbox("Keep the ignored areas", value=True)
                self._readers["ignore"] = lambda: ignored if keep.value else None
            with group("spread even"):
                button("Remove task", self._ask_to_remove, look="bad")
                button("Close", dialog.close)
                if self._readers:
                    button("Save", self._save, look="primary")
        self._saved = self._values()
        self._converted = dict(self._saved)  # what each field shows until somebody types in it
        dialog.open()

    def _add(self, entry: FormField) -> None:
        if entry.type == "ticks":
            text(entry.label, "title")
            with group("chips"):
                ticks = [
                    (value, ui.checkbox(words, value=value in (entry.value or ())))
                    for words, value in entry.choices
                ]
            self._readers[entry.key] = lambda: [value for value, tick in ticks if tick.value]
        elif entry.type == "text":
            typed = field(entry.label, "" if entry.value is None else str(entry.value))
            self._readers[entry.key] = lambda: self._from_text(entry.key, typed.value or "")
        else:
            self._numbers[entry.key] = number = ui.number(entry.label, value=entry.value).props("outlined")
            number.on_value_change(self._convert_others)
            self._readers[entry.key] = lambda: _whole_if_possible(number.value)

    def _values(self) -> dict[str, Any]:
        return {key: read() for key, read in self._readers.items()}

    def _from_text(self, key: str, typed: str) -> object:
        """A key such as `count` takes a number or a word, while a pattern of digits has to stay text."""
        with suppress(KeyError, ValidationError):
            annotation: Any = type(self._step.settings).model_fields[key].annotation
            if isinstance(value := TypeAdapter(annotation).validate_python(typed), int):
                return value
        return typed if typed.strip() else None

    def _convert_others(self) -> None:
        """Show the numbers that nobody has typed with the meaning that they had, as after a new scale."""
        saved = self._step.settings
        typed = {
            key: max(number.value or 0, 0) or None
            for key, number in self._numbers.items()
            if number.value != self._converted[key]
        }
        follow_ups = saved.model_copy(update=typed).follow_ups(saved)
        for key in self._numbers.keys() - typed.keys():
            self._converted[key] = follow_ups.get(tuple(key.split(".")), self._saved[key])
            self._numbers[key].value = self._converted[key]

    async def _save(self) -> None:
        values = {
            key: value
            for key, value in self._values().items()
            if not value == self._saved[key] == self._converted[key]
        }
        if values:
            await self._apply(lambda job, by: job.configure(self._step.name, by=by, **values))
        else:
            self._dialog.close()

    def _ask_to_remove(self) -> None:
        name = self._step.name
        ask_first(
            self._dialog,
            f"Remove the task {name}?",
            f"It no longer checks parts, and loses its {count(len(self._step.examples), 'example')}. "
            "Going back a revision under Examples restores it.",
            "Yes, remove it",
            lambda: self._apply(lambda job, by: job.forget_task(name, by=by)),
        )


def _whole_if_possible(number: float | None) -> float | None:
    return int(number) if isinstance(number, float) and number.is_integer() else number
