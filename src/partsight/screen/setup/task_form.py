"""Saving those of a task's settings that were changed in a sheet."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from nicegui import ui

from partsight.jobs.job import Job
from partsight.jobs.lessons import Lesson
from partsight.pipeline.step import Step
from partsight.screen.session import ChangeBy
from partsight.tasks.forms import FormField, require_valid

Apply = Callable[[ChangeBy], Awaitable[bool]]  # returns whether the change was made
Action = Callable[[], Awaitable[None]]
Reader = Callable[[], Any]  # returns a setting as the sheet has it now


class TaskForm:
    """Fill `readers` by key, and then `open` the dialog. The `fields` give their words to an error."""

    def __init__(self, dialog: ui.dialog, step: Step, fields: Sequence[FormField], apply: Apply) -> None:
        self._dialog, self._step, self._fields, self._apply = dialog, step, fields, apply
        self.readers: dict[str, Reader] = {}
        self._saved: dict[str, Any] = {}

    def open(self) -> None:
        self._saved = {key: read() for key, read in self.readers.items()}
        self._dialog.open()

    async def save(self, then: Action | None = None) -> None:
        """Save and close. A button that leads on passes its action, so that nothing typed is lost."""

        def configure(job: Job, by: str) -> Lesson:
            require_valid(self._step.settings, self._fields, changed)
            return job.configure(self._step.name, by=by, **changed)

        changed = {key: new for key, read in self.readers.items() if (new := read()) != self._saved[key]}
        with self._dialog:  # what was tapped may be deleted meanwhile
            if not (changed or then):
                self._dialog.close()
            elif (not changed or await self._apply(configure)) and then:
                await then()
