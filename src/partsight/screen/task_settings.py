"""The few settings of a task that someone at the line needs. The rest are in job.toml."""

from collections.abc import Awaitable, Callable
from typing import Any

from nicegui import ui

from partsight.jobs.job import Job
from partsight.jobs.lessons import Lesson
from partsight.pipeline.step import Step
from partsight.screen.session import ChangeBy
from partsight.screen.widgets import button, group, text
from partsight.tasks.classify.settings import ClassifySettings
from partsight.tasks.defects.settings import DefectsSettings
from partsight.tasks.measure.settings import MeasureSettings

Apply = Callable[[ChangeBy], Awaitable[None]]


def fill_sheet(step: Step, description: list[str], apply: Apply, close: Callable[[], object]) -> None:
    settings = step.settings
    readers: dict[str, Callable[[], Any]] = {}

    def number(key: str, label: str) -> ui.number:
        entry = ui.number(label, value=getattr(settings, key)).props("outlined")
        readers[key] = lambda: entry.value
        return entry

    def save(job: Job, by: str) -> Lesson:
        return job.configure(step.name, by=by, **{key: read() for key, read in readers.items()})

    with group("card sheet"):
        text(step.name, "headline")
        with group("quiet"):
            for line in description:
                text(line)
        if isinstance(settings, MeasureSettings):
            scale = (
                None
                if settings.calibration
                else number("mm_per_pixel", "Scale, in millimetres for each pixel")
            )
            tolerance = number(
                "tolerance", "Tolerance ±, in millimetres if there is a scale, or else in pixels"
            )
            if scale:
                _convert_with(scale, tolerance, settings)
        elif isinstance(settings, ClassifySettings):
            labels = dict.fromkeys(each.label for each in step.examples)
            ticks = {each: ui.checkbox(f"{each} passes", value=settings.passes(each)) for each in labels}
            readers["passing"] = lambda: [label for label, tick in ticks.items() if tick.value]
        elif isinstance(settings, DefectsSettings):
            number("smallest_defect", "Smallest defect to find, in pixels")
            if kept := settings.ignore:
                keep = ui.checkbox("Keep the ignored areas", value=True)
                readers["ignore"] = lambda: kept if keep.value else None
        with group("spread even"):
            button(
                "Remove task", lambda: apply(lambda job, by: job.forget_task(step.name, by=by)), look="bad"
            )
            button("Close", close)
            if readers:
                button("Save", lambda: apply(save), look="primary")


def _convert_with(scale: ui.number, tolerance: ui.number, settings: MeasureSettings) -> None:
    """Show the tolerance in the unit that the scale gives, until somebody types another."""
    shown = settings.tolerance

    def convert() -> None:
        nonlocal shown
        if tolerance.value == shown:
            scaled = settings.model_copy(update={"mm_per_pixel": max(scale.value or 0, 0) or None})
            tolerance.value = shown = scaled.follow_ups(settings).get(("tolerance",), settings.tolerance)

    scale.on_value_change(convert)
