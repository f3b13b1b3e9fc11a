"""One part beside what the job makes of it, and the buttons that say what it really is."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial

from nicegui import ui

from partsight.jobs.advice.nearest_good_example import nearest_good
from partsight.jobs.default_task import likely_tasks
from partsight.jobs.items import Annotation
from partsight.result import Box
from partsight.screen.parts import JudgedPart
from partsight.screen.pictures import Mark, Picture, Shown, box_mark, marks_of, shown, thumbnail
from partsight.screen.session import PageSession
from partsight.screen.widgets import button, card, field, group, note, text, toggle
from partsight.station.accounts.access import Person
from partsight.tasks.labels import is_good
from partsight.tasks.settings import TaskSettings

MOST_NAMES = 9  # one for each digit key


@dataclass(frozen=True)
class Correction:
    """What a person says that a part is."""

    task: str
    label: str
    box: Box | None = None
    regions: Sequence[Annotation] = ()


class Judging:
    """Fills `stage` with the picture, and the current container with the buttons.

    What it asks follows from the task's settings: good or a defect if the task has a limit, a box around
    every thing if it names regions without one, and otherwise the part's type.
    """

    def __init__(
        self, session: PageSession, stage: ui.element, on_answer: Callable[[Correction], Awaitable[object]]
    ) -> None:
        self._session, self._on_answer = session, on_answer
        with stage:
            self._image = Picture(self._take_box, self._remove_box_at)
        self._buttons = group("stack")
        self._comparison = group("stack")
        self._boxes: list[Box] = []
        self._typed: ui.input | None = None
        self._task = self._view = ""
        self.names: list[str] = []
        self.is_naming = False  # a defect is being boxed and named

    def show(self, part: JudgedPart, task: str | None = None) -> None:
        """Show a part. Corrections go to `task` if one is given, and otherwise to the likeliest one."""
        self._part, self._contents = part, part.snapshot.contents
        self._marks = {view: marks_of(part.result, view) for view in part.pictures}
        learning = likely_tasks(self._contents)
        stopping = [said.name for said in part.result.tasks if said.verdict != "pass"]
        ran = [task] if task else [said.name for said in part.result.tasks]
        usual = likely_tasks(self._contents, is_correction=True)
        self._tasks = [name for name in learning if name in ran]
        self._by_promise = sorted(self._tasks, key=lambda name: (name not in stopping, name not in usual))
        self._unteachable = next((name for name in stopping if name not in learning), None)
        self._comparison.clear()
        views = [self._contents.view_of(name) for name in (*stopping, *self._by_promise)]
        self._look_at(next(view for view in (*views, *part.pictures) if view in part.pictures))

    def offer(self) -> None:
        """Start again from the first question about the part."""
        self._boxes, self._typed, self.is_naming, self.names = [], None, False, []
        self._image.show(self._part.pictures[self._view], list(self._marks[self._view]))
        self._image.allow_drawing("")
        with self._buttons.clear():
            toggle("Look at the", list(self._part.pictures), self._view, self._look_at)
            if self._task:
                self._ask()
            elif not self._unteachable:
                note("Nothing that judged this picture learns from corrections.", "info")
            in_view = [name for name in self._tasks if self._contents.view_of(name) == self._view]
            toggle("Correct the", in_view, self._task, self._change_task)
            if self._unteachable:
                words = f"It was stopped by “{self._unteachable}”, which no correction changes."
                note(f"{words} Its settings are under Setup.", "info")

    def point_out(self, view: str, box: Box, words: str) -> None:
        """Add a box to the picture of a view."""
        self._marks.setdefault(view, []).append(box_mark(box, words, "review"))
        self._image.show(self._part.pictures[self._view], list(self._marks[self._view]))

    @property
    def is_surface(self) -> bool:
        """Whether the task tells good parts from defective ones."""
        return bool(self._task) and self._settings.has_limit

    async def say_good(self) -> None:
        if self.is_surface and not self.is_naming:
            await self._on_answer(Correction(self._task, "good"))

    def ask_name(self) -> None:
        """Ask for the box and the name of a defect."""
        if self.is_surface and not self.is_naming:
            self.is_naming = True
            self._image.allow_drawing("Drag a box around the defect")
            with self._buttons.clear():
                self._offer_names("Drag a box around it, then name it", "Name of the defect").props(
                    "autofocus"
                )
                button("Cancel", self.offer)

    async def say(self, label: str) -> None:
        """Teach the part with this label, or with the known one that a digit stands for."""
        label = label.strip()
        label = {str(digit): name for digit, name in enumerate(self.names, 1)}.get(label, label)
        if not label:
            self._session.say("Type a name first.", "warning")
        elif self.is_surface and is_good(label):
            self._session.say(f"A defect cannot be called “{label}”.", "warning")
        elif is_good(label) and not self._settings.passes(label):
            self._session.say(f"“{label}” is no type that passes. Tap the type of this part.", "warning")
        else:
            await self._on_answer(Correction(self._task, label, next(iter(self._boxes), None)))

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
    def _boxes_all(self) -> bool:
        return bool(self._task) and self._settings.names_regions and not self.is_surface

    def _ask(self) -> None:
        examples = reversed(self._contents.examples_of(self._task))
        labels = list(dict.fromkeys(name for example in examples for name in example.names))
        if self._boxes_all:
            button("Correct the count", partial(self._ask_boxes, labels), "select_all", "primary tall")
            return
        self.names = [label for label in labels if not (self.is_surface and is_good(label))][:MOST_NAMES]
        if self.is_surface:
            with group("spread even"):
                button("This is good", self.say_good, "thumb_up", "good tall")
                button("This is a defect", self.ask_name, "report", "bad tall")
        else:
            self._offer_names("Its type", "A new type")

    def _ask_boxes(self, labels: list[str]) -> None:
        """Start from the things that were found, so that only the mistakes need a touch."""
        said = (said for said in self._part.result.tasks if said.name == self._task)
        self._boxes, self.is_naming = [region.box for task in said for region in task.regions], True
        self._thing = next(filter(self._settings.takes_region, labels), self._task)
        self._image.allow_drawing("Drag a box around each that was missed. Tap a wrong box to remove it.")
        with self._buttons.clear(), card(f"Box every {self._thing}"), group("spread even"):
            button("Cancel", self.offer)
            self._teach_boxes = button("", self._say_boxes, look="primary")
        self._show_boxes()

    async def _say_boxes(self) -> None:
        regions = [Annotation(box=box) for box in self._boxes]
        await self._on_answer(Correction(self._task, self._thing if regions else "none", regions=regions))

    def _offer_names(self, title: str, other: str) -> ui.input:
        with card(title):
            with group("chips"):
                for name in self.names:
                    button(name, partial(self.say, name))
            with group("spread"):
                self._typed = typed = field(other).classes("grow")
                typed.on("keydown.enter", lambda: self.say(typed.value or ""), [])
                typed.on("keydown.escape", self.offer, [])
                button("Teach", lambda: self.say(typed.value or ""), look="primary")
        return typed

    def _look_at(self, view: str) -> None:
        self._view = view
        self._change_task(
            next((name for name in self._by_promise if self._contents.view_of(name) == view), "")
        )

    def _change_task(self, task: str) -> None:
        self._task = task
        self.offer()

    def _take_box(self, box: Box) -> None:
        self._boxes = [*self._boxes, box] if self._boxes_all else [box]
        self._show_boxes()
        if self._typed:  # the drag has taken the focus, and the next keys are the name
            self._typed.run_method("focus")

    def _remove_box_at(self, x: int, y: int) -> None:
        under = [box for box in self._boxes if 0 <= x - box[0] <= box[2] and 0 <= y - box[1] <= box[3]]
        if under and self._boxes_all:
            self._boxes.remove(min(under, key=lambda box: box[2] * box[3]))
            self._show_boxes()

    def _show_boxes(self) -> None:
        marks: list[Mark] = [box_mark(box, "defect", "fail") for box in self._boxes]
        if self._boxes_all:
            marks = [box_mark(box, str(number), "guide") for number, box in enumerate(self._boxes, 1)]
            self._teach_boxes.text = f"Teach a count of {len(self._boxes)}"
        self._image.show(self._part.pictures[self._view], marks)
