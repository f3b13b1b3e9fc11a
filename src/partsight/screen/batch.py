"""Saying what the images in the tray are."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from nicegui import ui

from partsight.errors import JobError
from partsight.jobs.job import Job
from partsight.jobs.lessons import Item, Lesson
from partsight.jobs.snapshot import Snapshot
from partsight.jobs.teaching.drawing import first_task
from partsight.screen.pending_images import Capture, PendingImages
from partsight.screen.session import PageSession
from partsight.screen.widgets import button, count, field, group, text
from partsight.station.accounts.access import Person
from partsight.tasks.classify.settings import ClassifySettings
from partsight.tasks.labels import clean_name, is_good


class BatchForm:
    def __init__(
        self, session: PageSession, job: str, pending: PendingImages, on_taught: Callable[[], Awaitable[None]]
    ) -> None:
        self._session, self._job, self._pending, self._on_taught = session, job, pending, on_taught
        self._stopped_types: set[str] = set()
        with group("spread") as self._type_row:
            self._type = field("Type of these parts").classes("grow").on_value_change(self._untick_if_stopped)
            self._passes = ui.checkbox("It passes", value=True)
        self._good = button("", partial(self._teach, None), "thumb_up", "primary")
        with group("spread even"):
            self._others = [
                button("Defective…", lambda: self._dialog.open()),
                button("Discard this one", self._discard),
            ]
        with ui.dialog() as self._dialog, group("card sheet"):
            text("Teach these images as a defect", "headline")
            with group("spread"):
                name = field("Name of the defect").classes("grow")
                button("Teach", lambda: self._teach(name.value or ""), look="bad")
            text("Or keep them untaught, as checks that every release has to get right.", "quiet")
            with group("spread even"):
                button("Check: must be stopped", partial(self._keep_as_checks, False))
                button("Check: must pass", partial(self._keep_as_checks, True))
            button("Close", self._dialog.close)

    def show(self, snapshot: Snapshot) -> None:
        sorter = first_task(snapshot.contents, "classify")
        self._type_row.visible, self._stopped_types = bool(sorter), set()
        if sorter and isinstance(settings := snapshot.tasks[sorter].settings, ClassifySettings):
            labels = {each.label for each in snapshot.tasks[sorter].examples}
            self._stopped_types = {each for each in labels if not settings.passes(each)}

    def count_captures(self) -> None:
        waiting = len(self._pending.captures)
        self._good.text = f"Teach {count(waiting, 'image')} as good" if waiting else "Teach as good"
        for each in (self._good, *self._others):
            each.enabled = bool(waiting)

    def _untick_if_stopped(self) -> None:
        """The box starts ticked, so more examples of a type that is stopped would make it pass."""
        with suppress(JobError):  # no name yet
            if clean_name(self._type.value or "").casefold() in map(str.casefold, self._stopped_types):
                self._passes.value = False

    async def _discard(self) -> None:
        await self._pending.remove([self._pending.chosen] if self._pending.chosen else [])

    async def _teach(self, defect: str | None) -> None:
        captures = self._pending.captures
        lesson = partial(_teach, captures, defect, self._type.value or "", bool(self._passes.value))
        if await self._session.change(self._job, lesson):
            await self._finish(captures)

    async def _keep_as_checks(self, good: bool) -> None:
        captures = self._pending.captures

        def keep(by: Person) -> None:
            for each in captures:
                self._session.station.jobs.add_known(by, self._job, each.data, good, each.name)

        if await self._session.do(keep):
            await self._finish(captures)

    async def _finish(self, captures: list[Capture]) -> None:
        self._dialog.close()
        await self._pending.remove(captures)
        await self._on_taught()


def _teach(captures: list[Capture], defect: str | None, type: str, passes: bool, job: Job, by: str) -> Lesson:
    def teach(label: str, task: str | None, kind: str, **settings: list[str]) -> Lesson:
        items = [Item(each.data, label, name=each.name) for each in captures]
        return job.teach_all(items, task=task, kind=kind, by=by, strict=True, **settings)

    surface, sorter = (first_task(job.contents, kind) for kind in ("defects", "classify"))
    if defect is not None:
        if not defect.strip() or is_good(clean_name(defect)):
            raise JobError("Name the defect, such as “scratch”.")
        return teach(defect, surface, "defects")
    if sorter:
        if not type.strip():
            raise JobError("Name the type of these parts.")
        settings, type = job.contents.settings.tasks[sorter], job.contents.spelling(sorter)(type)
        assert isinstance(settings, ClassifySettings)
        labels = dict.fromkeys(each.label for each in job.contents.examples_of(sorter))
        passing = [each for each in labels if each != type and settings.passes(each)] + [type] * passes
        lesson = teach(type, sorter, "classify", passing=passing)
        if not (surface and passes):  # a type that must be stopped is no example of a good surface
            return lesson
    return teach("good", surface, "defects")
