"""The sheet with the settings that a task offers to someone at the line."""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any

from nicegui import ui

from partsight.jobs.job import Job
from partsight.jobs.lessons import Lesson
from partsight.pipeline.step import Step
from partsight.screen.session import ChangeBy
from partsight.screen.widgets import ask_first, button, count, field, group, text
from partsight.tasks.forms import FormField, require_valid

Apply = Callable[[ChangeBy], Awaitable[object]]


class SettingsSheet:
    """Fills a dialog with a task's form, and a button for each of the further `actions`."""

    def __init__(
        self, dialog: ui.dialog, step: Step, actions: Mapping[str, Callable[[], object]], apply: Apply
    ) -> None:
        self._dialog, self._step, self._apply, self._fields = dialog, step, apply, step.task.form()
        with dialog.clear(), group("card sheet task-sheet"):
            text(step.name, "headline")
            text(_role(step), "quiet")
            self._readers = {entry.key: self._add(entry) for entry in self._fields}
            if ignored := getattr(step.settings, "ignore", ()):
                keep = ui.checkbox("Keep the ignored areas", value=True)
                self._readers["ignore"] = lambda: ignored if keep.value else None
            with group("stack sheet-foot"):
                with group("spread even") as row:
                    for words, action in actions.items():
                        button(words, action)
                row.visible = bool(actions)
                with group("spread even"):
                    button("Remove task", self._ask_to_remove, look="bad")
                    button("Close", dialog.close)
                    if self._readers:
                        button("Save", self._save, look="primary")
        self._saved = self._values()
        dialog.open()

    def _add(self, entry: FormField) -> Callable[[], Any]:
        """Add a field, and return the function that reads it."""
        with group("form-field"):
            read = (
                _ticks(entry) if entry.type == "ticks" else _choice(entry) if entry.type == "choice" else None
            )
            read = read or _typed(entry, self._save)
            if entry.hint:
                text(entry.hint, "quiet")
        return read

    def _values(self) -> dict[str, Any]:
        return {key: read() for key, read in self._readers.items()}

    async def _save(self) -> None:
        def configure(job: Job, by: str) -> Lesson:
            require_valid(self._step.settings, self._fields, values)
            return job.configure(self._step.name, by=by, **values)

        if values := {key: value for key, value in self._values().items() if value != self._saved[key]}:
            await self._apply(configure)
        else:
            self._dialog.close()

    def _ask_to_remove(self) -> None:
        name = self._step.name
        ask_first(
            self._dialog,
            f"Remove the task {name}?",
            f"It loses its {count(len(self._step.examples), 'example')}, and checks no part once the job is "
            "released again. Undo brings it back.",
            "Yes, remove it",
            lambda: self._apply(lambda job, by: job.forget_task(name, by=by)),
        )


def _role(step: Step) -> str:
    settings = step.settings
    facts = [f"It has {count(len(step.examples), 'example')}."]
    facts += [f"It judges the view {settings.view}."] * bool(settings.view)
    facts += [f"It follows “{settings.follows}”."] * bool(settings.follows)
    facts += [f"It runs when “{task}” gives {' or '.join(labels)}." for task, labels in settings.when.items()]
    return " ".join(facts)


def _ticks(entry: FormField) -> Callable[[], Any]:
    text(entry.label, "title")
    with group("chips"):
        ticks = [
            (value, ui.checkbox(words, value=value in (entry.value or ()))) for words, value in entry.choices
        ]
    return lambda: [value for value, tick in ticks if tick.value]


def _choice(entry: FormField) -> Callable[[], Any]:
    words = {value: words for words, value in entry.choices}
    text(entry.label, "title")
    chosen = ui.toggle(words, value=entry.value).props("no-caps unelevated")
    return lambda: chosen.value


def _typed(entry: FormField, on_enter: Callable[[], object]) -> Callable[[], Any]:
    def read() -> Any:
        if (value := typed.value) is None or not str(value).strip():
            return None
        return entry.notation.read(int(value) if isinstance(value, float) and value.is_integer() else value)

    shown = None if entry.value is None else entry.notation.write(entry.value)
    typed: ui.input | ui.number
    if entry.type == "text":
        typed = field(entry.label, "" if shown is None else str(shown))
    else:
        typed = ui.number(entry.label, value=shown).props("outlined")
    typed.on("keydown.enter", on_enter, [])
    for words, value in entry.choices:
        button(words, partial(typed.set_value, entry.notation.write(value)), look="small")
    return read
