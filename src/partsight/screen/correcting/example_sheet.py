"""One example at full size, where it or one of its regions is renamed or removed."""

from collections.abc import Awaitable, Callable

import numpy as np

from partsight.errors import JobError
from partsight.jobs.job import Job
from partsight.jobs.lessons import Item, Lesson
from partsight.jobs.snapshot import Contents
from partsight.screen.correcting.regions import NamePicker, known_labels
from partsight.screen.pictures import Mark, Picture, Shown, box_mark, outline
from partsight.screen.session import ChangeBy, PageSession
from partsight.screen.widgets import button, choice, group, note, text, when
from partsight.station.jobs.wanted import label_meant
from partsight.tasks.base import Example
from partsight.tasks.labels import clean_name, is_good

_WHOLE = 0  # regions count from 1


class ExampleSheet:
    """The content of a dialog. `on_change` is given a change, and whether the example is still to show."""

    def __init__(
        self,
        session: PageSession,
        contents: Contents,
        example: Example,
        picture: Shown | None,
        issue: str,
        on_change: Callable[[ChangeBy, bool], Awaitable[None]],
        on_close: Callable[[], object],
    ) -> None:
        self._session, self._example, self._shown, self._on_change = session, example, picture, on_change
        self._known, self._settings = (
            known_labels(contents, example.task),
            contents.settings.tasks[example.task],
        )
        options = {_WHOLE: "The whole example"}
        if self._settings.names_regions:
            options |= {
                number: f"Region {number}: {region.label}" for number, region in enumerate(example.regions, 1)
            }
        with group("card sheet wide example"):
            with group("spread"):
                with group("grow"):
                    text(f"{example.label} · {example.task}", "headline one-line")
                    taught = f"taught {when(example.time)}{' by the job itself' * example.self_taught}"
                    text(f"{example}, {taught}", "quiet")
                self._which = choice("Change", options, _WHOLE, self._show).classes("which")
                self._which.visible = len(options) > 1
                button("Close", on_close, look="legend")
            with group("stage preview"):
                self._picture = Picture()
            if issue:
                note(issue, "review")
            self._controls = group("stack")
        self._show()

    def _show(self) -> None:
        number, example = self._which.value, self._example
        self._picture.show(self._shown, self._marks())
        label = example.regions[number - 1].label if number else example.label
        known = [name for name in self._known if name != label and not (number and is_good(name))]
        with self._controls.clear():
            names = NamePicker("Name of the region" if number else "Label", known, self._rename, label)
            with names.row:
                button("Rename" if number else "Relabel", names.submit, look="primary")
                button("Remove the region" if number else "Remove", self._remove, look="bad")

    def _marks(self) -> list[Mark]:
        marks = []
        for number, region in enumerate(self._example.regions, 1):
            words = f"{number}: {region.label}" if len(self._example.regions) > 1 else region.label
            tone = "review" if number == self._which.value else "guide"
            if region.polygon:
                marks.append(outline(np.array(region.polygon, float), words, tone))
            elif region.box:
                marks.append(box_mark(region.box, words, tone))
        return marks

    async def _rename(self, label: str) -> None:
        example = self._example

        def relabel(job: Job, by: str) -> Lesson:
            meant = label_meant(job.contents, example.task, clean_name(label))
            item = Item(job.image_of(example), meant, name=example.name, part=example.part)
            return job.teach_all([item], task=example.task, by=by, strict=True)

        if not label:
            self._session.say("Tap a name, or type one.", "warning")
        elif number := self._which.value:
            await self._change(lambda job, by: job.rename_region(example, number, label, by=by))
        else:
            await self._change(relabel)

    async def _remove(self) -> None:
        if number := self._which.value:
            await self._change(lambda job, by: job.forget_region(self._example, number, by=by))
        else:
            await self._change(lambda job, by: job.forget(self._example, by=by))

    async def _change(self, change: ChangeBy) -> None:
        def if_unchanged(job: Job, by: str) -> Lesson:
            if all(example.id != self._example.id for example in job.examples):
                raise JobError("This example has been changed since the page was loaded. Load it again.")
            return change(job, by)

        await self._on_change(if_unchanged, self._which.value != _WHOLE)
