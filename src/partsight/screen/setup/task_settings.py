"""The sheet with the settings that a task offers to someone at the line."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from nicegui import ui

from partsight.pipeline.step import Step
from partsight.screen.setup.sorting import open_sorting
from partsight.screen.setup.task_form import Action, Apply, Reader, TaskForm
from partsight.screen.widgets import ask_first, button, count, field, group, text, ticks
from partsight.tasks.forms import FormField


class SettingsSheet:
    """Fills a dialog with the form of one of a job's `steps`, and a button for each further action."""

    def __init__(
        self,
        dialog: ui.dialog,
        steps: Mapping[str, Step],
        name: str,
        actions: Mapping[str, Action],
        apply: Apply,
    ) -> None:
        step = self._step = steps[name]
        self._dialog, self._apply = dialog, apply
        form = TaskForm(dialog, step, fields := step.task.form(), apply)
        sorting: Action = partial(open_sorting, dialog, steps, name, apply)
        with dialog.clear(), group("card sheet task-sheet"):
            text(name, "headline")
            text(_role(step), "quiet")
            form.readers |= {entry.key: _add(entry, form.save) for entry in fields}
            if ignored := getattr(step.settings, "ignore", ()):
                keep = ui.checkbox("Keep the ignored areas", value=True)
                form.readers["ignore"] = lambda: ignored if keep.value else None
            with group("stack sheet-foot"):
                with group("spread even"):
                    for words, action in {**actions, "Bins and conditions": sorting}.items():
                        button(words, partial(form.save, action))
                with group("spread even"):
                    button("Remove task", self._ask_to_remove, look="bad")
                    button("Close", dialog.close)
                    if form.readers:
                        button("Save", form.save, look="primary")
        form.open()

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


def _add(entry: FormField, on_enter: Callable[[], object]) -> Reader:
    with group("form-field"):
        if entry.type == "ticks":
            read: Reader = ticks(entry.label, entry.choices, entry.value or ())
        else:
            read = _choice(entry) if entry.type == "choice" else _typed(entry, on_enter)
        if entry.hint:
            text(entry.hint, "quiet")
    return read


def _choice(entry: FormField) -> Reader:
    words = {value: words for words, value in entry.choices}
    text(entry.label, "title")
    chosen = ui.toggle(words, value=entry.value).props("no-caps unelevated")
    return lambda: chosen.value


def _typed(entry: FormField, on_enter: Callable[[], object]) -> Reader:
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
