"""Saying what the waiting captures show."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

from nicegui import ui

from partsight.errors import JobError
from partsight.jobs.default_task import likely_tasks
from partsight.jobs.job import Job
from partsight.jobs.lessons import Item, Lesson
from partsight.jobs.snapshot import Snapshot
from partsight.jobs.teaching.drawing import first_task, new_task
from partsight.screen.pending_images import Capture, PendingImages
from partsight.screen.session import ChangeBy, PageSession
from partsight.screen.widgets import button, count, field, group, note, text
from partsight.station.accounts.access import Person
from partsight.tasks.labels import clean_name, is_good


class BatchForm:
    """The buttons that teach all the waiting captures at once, or keep them as known parts."""

    def __init__(
        self, session: PageSession, job: str, pending: PendingImages, on_taught: Callable[[], Awaitable[None]]
    ) -> None:
        self._session, self._job, self._pending, self._on_taught = session, job, pending, on_taught
        self._known_types: dict[str, bool] = {}  # whether each passes, by its name in lower case
        self._tick_for_new_type: bool | None = None  # kept while the box shows that of a known type
        with group("spread") as self._type_row:
            self._type = field("Type of these parts").classes("grow").on_value_change(self._tick_as_known)
            self._passes = ui.checkbox("It passes", value=True, on_change=self.count_captures)
        with group("spread quiet") as row:
            text("Teach the views")
            self._views = {view: ui.checkbox(view, value=True) for view in pending.views}
        row.visible = len(self._views) > 1
        self._good = button("", self._teach_good, "thumb_up", "primary")
        with group("spread even"):
            self._others = [button("Defective…", self._ask_defect), button("Discard this one", self._discard)]
        self._dialog = ui.dialog()

    def show(self, snapshot: Snapshot) -> None:
        """Follow a new revision of the job."""
        self._contents = contents = snapshot.contents
        sorter = first_task(contents, "sorts")
        # A camera that the job has done without so far is not taught unasked.
        taught = {contents.view_of(task) for task in likely_tasks(contents) if contents.examples_of(task)}
        for view, tick in self._views.items():
            tick.value = not (taught and view not in snapshot.views and len(self._views) > 1)
        self._type_row.visible, self._known_types = bool(sorter), {}
        for example in contents.examples_of(sorter or ""):
            self._known_types[example.label.casefold()] = snapshot.tasks[example.task].settings.passes(
                example.label
            )

    def count_captures(self) -> None:
        """Make the buttons say what they would teach."""
        waiting, label = len(self._pending.captures), "good"
        if self._type_row.visible:
            label = "a type that passes" if self._passes.value else "a type to stop"
        self._good.text = f"Teach {count(waiting, 'image')} as {label}" if waiting else f"Teach as {label}"
        for action in (self._good, *self._others):
            action.enabled = bool(waiting)

    def _tick_as_known(self) -> None:
        """More examples of a known type must not change whether it passes, unless somebody says so."""
        passes = None
        with suppress(JobError):  # no name yet
            passes = self._known_types.get(clean_name(self._type.value or "").casefold())
        if passes is not None:
            if self._tick_for_new_type is None:
                self._tick_for_new_type = self._passes.value
            self._passes.value = passes
        elif self._tick_for_new_type is not None:
            self._passes.value, self._tick_for_new_type = self._tick_for_new_type, None

    def _ask_defect(self) -> None:
        async def teach() -> None:
            index = None if place.value is None or not place.visible else int(place.value) - 1
            await self._change(partial(_teach_defect, self._pending.captures, view, name.value or "", index))

        view, tasks = self._pending.view, self._contents.settings.tasks.values()
        with self._dialog.clear(), group("card sheet"):
            where = f" in the view {view}" if len(self._pending.views) > 1 else ""
            text(f"Teach these images as a defect{where}", "headline")
            if tasks and not first_task(self._contents, "has_limit", view):
                note(
                    "This adds a surface check. No part passes until that has been taught good parts.",
                    "review",
                )
            with group("spread"):
                name = field("Name of the defect").classes("grow")
                place = ui.number("Place", min=1, precision=0).props("outlined").classes("short")
                place.visible = any(task.finds_several and task.view_name == view for task in tasks)
                button("Teach", teach, look="bad")
            text("Or keep them untaught, as checks that every release has to get right.", "quiet")
            with group("spread even"):
                button("Check: must be stopped", partial(self._keep_as_checks, False))
                button("Check: must pass", partial(self._keep_as_checks, True))
            button("Close", self._dialog.close)
        self._dialog.open()

    async def _discard(self) -> None:
        await self._pending.remove([self._pending.chosen] if self._pending.chosen else [])

    async def _teach_good(self) -> None:
        views = [view for view, tick in self._views.items() if tick.value]
        type, passes = self._type.value or "", bool(self._passes.value)
        await self._change(partial(_teach_good, self._pending.captures, views, type, passes))

    async def _change(self, lesson: ChangeBy) -> None:
        captures = self._pending.captures
        if await self._session.edit(self._job, lesson):
            await self._finish(captures)

    async def _keep_as_checks(self, good: bool) -> None:
        captures = self._pending.captures

        def keep(by: Person) -> None:
            for capture in captures:
                self._session.station.jobs.add_known(by, self._job, capture.frames, good, capture.name)

        if await self._session.do(keep):
            await self._finish(captures)

    async def _finish(self, captures: list[Capture]) -> None:
        self._dialog.close()
        await self._pending.remove(captures)
        await self._on_taught()


def _items(captures: list[Capture], view: str, label: str, part: int | None = None) -> list[Item]:
    having = [capture for capture in captures if view in capture.images]
    if not having:
        raise JobError(f"None of these images is of the view {view}.")
    return [Item(capture.images[view], label, name=capture.name, part=part) for capture in having]


def _teach_surface(job: Job, items: list[Item], view: str, by: str) -> Lesson:
    surface = first_task(job.contents, "has_limit", view)
    task: dict[str, Any] = {"task": surface} if surface else new_task(job.contents, "surface", view)
    return job.teach_all(items, by=by, strict=True, **task)


def _teach_defect(
    captures: list[Capture], view: str, name: str, part: int | None, job: Job, by: str
) -> Lesson:
    if not name.strip() or is_good(clean_name(name)):
        raise JobError("Name the defect, such as “scratch”.")
    return _teach_surface(job, _items(captures, view, name, part), view, by)


def _teach_good(
    captures: list[Capture], views: list[str], type: str, passes: bool, job: Job, by: str
) -> Lesson:
    """Teach these views of the captures to their surface checks, and to the task that tells types apart."""
    if not (views := [view for view in views if any(view in capture.images for capture in captures)]):
        raise JobError("Tick a view that these images show.")
    if sorter := first_task(job.contents, "sorts"):
        if not type.strip():
            raise JobError("Name the type of these parts.")
        settings, type = job.contents.settings.tasks[sorter], job.contents.spelling(sorter)(type)
        labels = dict.fromkeys(example.label for example in job.contents.examples_of(sorter))
        passing = [label for label in labels if label != type and settings.passes(label)] + [type] * passes
        items = _items(captures, settings.view_name, type)
        lesson = job.teach_all(items, task=sorter, by=by, strict=True, passing=passing)
        # A type that must be stopped is no example of a good surface.
        views = [view for view in views if passes and first_task(job.contents, "has_limit", view)]
    for view in views:
        lesson = _teach_surface(job, _items(captures, view, "good"), view, by)
    return lesson
