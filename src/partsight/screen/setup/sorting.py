"""The sheet that says where a task sends parts, and for which types of part it runs."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from nicegui import ui

from partsight.pipeline.step import Step
from partsight.screen.setup.task_form import Apply, Reader, TaskForm
from partsight.screen.widgets import button, group, text, ticks
from partsight.screen.wording import plain
from partsight.tasks.forms import FormField


async def open_sorting(dialog: ui.dialog, steps: Mapping[str, Step], name: str, apply: Apply) -> None:
    """Fill a dialog with the `bins`, `when` and `unchecked` of one of a job's steps."""
    step, earlier = steps[name], list(steps.values())[: list(steps).index(name)]
    form = TaskForm(dialog, step, [FormField("bins", "A bin", None)], apply)
    with dialog.clear(), group("card sheet task-sheet"):
        text(f"Bins and conditions of {name}", "headline")
        form.readers["bins"] = _bins(step, form.save)
        if sorters := [other for other in earlier if other.settings.sorts and other.examples]:
            form.readers["when"] = _conditions(step, sorters)
        if step.settings.sorts and any(name in other.settings.when for other in steps.values()):
            form.readers["unchecked"] = _unchecked(step)
        with group("spread even sheet-foot"):
            button("Cancel", dialog.close)
            button("Save", form.save, look="primary")
    form.open()


def _bins(step: Step, on_enter: Callable[[], object]) -> Reader:
    bins = step.settings.bins
    with group("form-field"):
        text("The bin that the PLC is told for each answer", "title")
        with group("bins"):
            numbers = {
                label: ui.number(plain(label), value=bins.get(label), precision=0)
                .props("outlined stack-label")
                .on("keydown.enter", on_enter, [])
                for label in _labels(step, bins)
            }
        advice = "Blank is no bin. Of the tasks that give a part's verdict, the last with a bin counts."
        text(advice if numbers else "It has no answers until it is taught.", "quiet")
    return lambda: (
        {label: round(number.value) for label, number in numbers.items() if number.value is not None} or None
    )


def _conditions(step: Step, sorters: Sequence[Step]) -> Reader:
    def read() -> dict[str, Sequence[str]] | None:
        ticked = {task: read_ticks() for task, read_ticks in readers.items()}
        return {task: labels for task, labels in {**when, **ticked}.items() if labels} or None

    when, readers = step.settings.when, {}
    with group("form-field"):
        for sorter in sorters:
            chosen = when.get(sorter.name, ())
            options = [(label, label) for label in _labels(sorter, chosen)]
            readers[sorter.name] = ticks(f"Run only if “{sorter.name}” says", options, chosen)
        text("With no tick, it runs on every part.", "quiet")
    return read


def _unchecked(step: Step) -> Reader:
    labels = list(filter(step.settings.may_pass, _labels(step, ())))
    chosen = list(filter(step.settings.may_go_unchecked, labels))
    with group("form-field"):
        read = ticks("Types that may pass unchecked", [(label, label) for label in labels], chosen)
        text(
            "Some tasks run only for certain types. A type that they all skip is UNSURE, unless ticked.",
            "quiet",
        )
    return lambda: read() or None


def _labels(step: Step, in_use: Iterable[str]) -> list[str]:
    """Return the labels that a task can give, and any other that a setting names, such as a superclass."""
    return list(dict.fromkeys([*step.settings.taught_labels(step.examples), *in_use]))
