"""One part beside what the job makes of it, and the buttons that say what it really is."""

from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial

from nicegui import ui

from partsight.jobs.advice.nearest_good_example import nearest_good
from partsight.jobs.default_task import likely_tasks
from partsight.jobs.items import Annotation
from partsight.result import Box
from partsight.screen.correcting.regions import (
    CountEditor,
    DefectEditor,
    NamePicker,
    RegionEditor,
    by_digit,
    known_labels,
)
from partsight.screen.parts import JudgedPart
from partsight.screen.pictures import Picture, Shown, box_mark, marks_of, shown, thumbnail
from partsight.screen.session import PageSession
from partsight.screen.widgets import button, card, group, note, text, toggle
from partsight.station.accounts.access import Person
from partsight.station.jobs.wanted import labels_meant
from partsight.tasks.labels import is_good
from partsight.tasks.settings import TaskSettings


@dataclass(frozen=True)
class Correction:
    """What a person says that a part is."""

    task: str
    label: str
    regions: Sequence[Annotation] = ()


class Judging:
    """Fills `stage` with the picture, and the current container with the buttons.

    What it asks follows from the task's settings: good or a defect if the task has a limit, a box around
    every thing if it counts, and otherwise the part's type.
    """

    def __init__(
        self,
        session: PageSession,
        stage: ui.element,
        on_answer: Callable[[Correction], Awaitable[object]],
        digit_keys: bool = False,
    ) -> None:
        self._session, self._on_answer, self._digit_keys = session, on_answer, digit_keys
        with stage:
            self._image = Picture(
                lambda box: self._editor.add(box) if self._editor else None,
                lambda x, y: self._editor.remove_at(x, y) if self._editor else None,
            )
        self._buttons = group("stack")
        self._comparison = group("stack")
        self._editor: RegionEditor | None = None
        self._task = self._view = ""

    def show(self, part: JudgedPart, first: str = "", called_good: Collection[str] = ()) -> None:
        """Show a part, and ask about the task `first` or else the likeliest one.

        If the part has been `called_good` for some tasks, the question goes to one that still stops it.
        """
        self._part, self._contents, self._called_good = part, part.snapshot.contents, called_good
        self._marks = {view: marks_of(part.result, view) for view in part.pictures}
        self._said = {said.name: said for said in part.result.tasks}
        learning, usual = likely_tasks(self._contents), likely_tasks(self._contents, is_correction=True)
        stopping = [name for name, said in self._said.items() if said.verdict != "pass"]
        self._stopping = [name for name in stopping if name not in called_good]
        self._tasks = [name for name in learning if name in self._said or name == first]
        self._by_promise = sorted(
            self._tasks, key=lambda name: (name != first, name not in self._stopping, name not in usual)
        )
        self._unteachable = next((name for name in stopping if name not in learning), None)
        self._comparison.clear()
        views = [self._contents.view_of(name) for name in (*self._stopping, *stopping, *self._by_promise)]
        self._look_at(next(view for view in (*views, *part.pictures) if view in part.pictures))

    def offer(self) -> None:
        """Start again from the first question about the part."""
        self._editor = None
        self._show_marks()
        self._image.allow_drawing("")
        with self._buttons.clear():
            toggle("Look at the", list(self._part.pictures), self._view, self._look_at)
            if self._task:
                self._ask()
            elif not self._unteachable:
                note("Nothing that judged this picture learns from corrections.", "info")
            toggle("Correct the", self._in_view(self._tasks), self._task, self._change_task)
            if self._unteachable:
                words = f"It was stopped by “{self._unteachable}”, which no correction changes."
                note(f"{words} Its settings are under Setup.", "info")

    def point_out(self, view: str, box: Box, words: str) -> None:
        """Add a box to the picture of a view."""
        self._marks.setdefault(view, []).append(box_mark(box, words, "review"))
        self._show_marks()

    @property
    def is_editing(self) -> bool:
        """Whether boxes are being drawn and named."""
        return bool(self._editor)

    def keys(self) -> dict[str, tuple[str, Callable[[], object]]]:
        """Return, for each key that acts now, a word for it and what it does."""
        if isinstance(editor := self._editor, DefectEditor):
            return {str(digit): ("", partial(editor.name, str(digit))) for digit in range(1, 10)}
        if editor or not self._task or self._settings.counts:
            return {}
        keys: dict[str, tuple[str, Callable[[], object]]] = {}
        if self._offers_good:
            keys["g"] = "good", partial(self._say, "good")
        if self._surface:
            keys["d"] = "defect", self._ask_defects
        return keys | {
            digit: (name, partial(self._say, name)) for digit, name in by_digit(self._names).items()
        }

    async def compare(self, job: str) -> None:
        """Show the worst region beside the good example that is most like it there."""
        part = self._part

        def find(_: Person) -> tuple[Shown | None, Shown | None, str] | None:
            images = part.frames if len(part.frames) > 1 else next(iter(part.frames.values()))
            with self._session.station.jobs.reading(job) as opened:
                pair = nearest_good(opened, part.snapshot, images, part.result)
            return (shown(pair.spot), shown(pair.good), str(pair.example)) if pair else None

        if (found := await self._session.ask(find)) and part is self._part:
            with self._comparison.clear(), card(classes="comparison"):
                for picture, title in zip(found[:2], ("This part", "Nearest good example"), strict=True):
                    with group("stack"):
                        text(title, "title")
                        thumbnail(picture)
                text(f"The same spot on {found[2]}", "quiet whole")

    @property
    def _settings(self) -> TaskSettings:
        return self._contents.settings.tasks[self._task]

    @property
    def _names(self) -> list[str]:
        labels = known_labels(self._contents, self._task)
        return [label for label in labels if not (self._settings.has_limit and is_good(label))]

    @property
    def _offers_good(self) -> bool:
        is_stopped = self._task in self._said and self._said[self._task].verdict != "pass"
        return self._settings.has_limit or (
            is_stopped and bool(labels_meant(self._contents, self._task, "good"))
        )

    @property
    def _surface(self) -> str | None:
        """The task that a defect is taught to. A flaw may unsettle a type check, so that it never ran."""
        tasks = self._contents.settings.tasks
        surfaces = self._in_view([name for name in (self._task, *tasks) if tasks[name].has_limit])
        if ran := [name for name in surfaces if name in self._tasks]:
            return ran[0]
        if not (said := self._said.get(self._task)) or said.verdict == "pass":
            return None
        waiting = [name for name in surfaces if self._task in tasks[name].when]
        likely = [name for name in waiting if self._settings.gave(said, tasks[name].when[self._task])]
        return next(iter(likely or waiting), None) if likely or len(waiting) == 1 else None

    def _in_view(self, tasks: Sequence[str]) -> list[str]:
        return [name for name in tasks if self._contents.view_of(name) == self._view]

    def _ask(self) -> None:
        if self._called_good and self._task in self._stopping:
            note(f"“{self._task}” still stops this part. Answer for it too:", "review")
        if self._settings.counts:
            button("Correct the count", self._ask_count, "select_all", "primary tall")
            return
        with group("spread even answers"):
            if self._offers_good:
                button("This is good", partial(self._say, "good"), "thumb_up", "good tall")
            if self._surface:
                button("This is a defect", self._ask_defects, "report", "bad tall")
        if not self._settings.has_limit:
            with card("Or tap its type" if self._offers_good or self._surface else "Its type"):
                types = NamePicker("A new type", self._names, self._say)
                with types.row:
                    button("Teach", types.submit, look="primary")

    async def _say(self, label: str) -> None:
        if not label:
            self._session.say("Type a name first.", "warning")
        elif len(types := labels_meant(self._contents, self._task, label)) > 1:
            with self._buttons.clear(), card("Several types pass. Which is this?"):
                with group("chips names"):
                    for name in types:
                        button(name, partial(self._say, name), look="good")
                button("Cancel", self.offer)
        else:
            await self._on_answer(Correction(self._task, label))

    def _ask_defects(self) -> None:
        task, image = self._surface or "", self._part.pictures[self._view]
        known, teach = known_labels(self._contents, task), partial(self._answer, task)
        with self._buttons.clear():
            self._editor = DefectEditor(
                self._session, self._image, image, known, teach, self.offer, self._digit_keys
            )
        self._show_marks()  # what was found stays as a guide until the first box

    def _ask_count(self) -> None:
        """Start from the things that were found, so that only the mistakes need a touch."""
        boxes = [region.box for region in self._said[self._task].regions] if self._task in self._said else []
        thing = next(filter(self._settings.takes_region, self._names), self._task)
        image, teach = self._part.pictures[self._view], partial(self._answer, self._task)
        with self._buttons.clear():
            self._editor = CountEditor(self._image, image, thing, boxes, teach, self.offer)

    async def _answer(self, task: str, label: str, regions: list[Annotation]) -> None:
        await self._on_answer(Correction(task, label, regions))

    def _look_at(self, view: str) -> None:
        self._view = view
        self._change_task(next(iter(self._in_view(self._by_promise)), ""))

    def _change_task(self, task: str) -> None:
        self._task = task
        self.offer()

    def _show_marks(self) -> None:
        self._image.show(self._part.pictures[self._view], list(self._marks[self._view]))
