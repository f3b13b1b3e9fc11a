"""One part beside what the job makes of it, and the buttons that say what it really is."""

from collections.abc import Awaitable, Callable
from functools import partial

from nicegui import events, ui

from partsight.jobs.advice.nearest_good_example import nearest_good
from partsight.jobs.snapshot import Snapshot
from partsight.result import Box, Result
from partsight.screen.pictures import Picture, Shown, box_mark, marks_of, shown, thumbnail
from partsight.screen.session import PageSession
from partsight.screen.widgets import button, card, field, group, note, text
from partsight.station.accounts.access import Person
from partsight.tasks.labels import is_good
from partsight.tasks.settings import LearningSettings

Answer = Callable[[str, Box | None, str], Awaitable[object]]  # a label, a box and the task

MOST_NAMES = 9  # one for each digit key


class Judging:
    """Fills `stage` with the picture, and the current container with the buttons."""

    def __init__(self, session: PageSession, stage: ui.element, on_answer: Answer) -> None:
        self._session, self._on_answer = session, on_answer
        with stage:
            self._image = Picture(self._take_box)
        self._buttons = group("stack")
        self._comparison = group("stack")
        self._box: Box | None = None
        self._task = ""
        self.names: list[str] = []

    def show(
        self, snapshot: Snapshot, picture: Shown | None, result: Result, task: str | None = None
    ) -> None:
        self._snapshot, self._picture, self._marks = snapshot, picture, marks_of(result)
        learning = [
            name for name, step in snapshot.tasks.items() if isinstance(step.settings, LearningSettings)
        ]
        self._tasks = [] if task else learning
        # The task that stopped the part, or else the one that looks for defects.
        stopping = [each.name for each in result.tasks if each.verdict != "pass"]
        by_promise = sorted(
            learning, key=lambda name: (name not in stopping, snapshot.tasks[name].settings.kind != "defects")
        )
        self._task = task if task in learning else next(iter(by_promise), "")
        self._unteachable = next((name for name in stopping if name not in learning), None)
        self._comparison.clear()
        self.offer()

    def offer(self) -> None:
        self._box = None
        self._image.show(self._picture, list(self._marks))
        self._image.allow_drawing("")
        with self._buttons.clear():
            if not self._task:
                note("This job has no task that learns from corrections.", "info")
                return
            step = self._snapshot.tasks[self._task]
            labels = dict.fromkeys(name for each in reversed(step.examples) for name in each.names)
            self.names = [each for each in labels if not (self.is_surface and is_good(each))][:MOST_NAMES]
            if self.is_surface:
                with group("spread even"):
                    button("This is good", self.say_good, "thumb_up", "good tall")
                    button("This is a defect", self.ask_name, "report", "bad tall")
            else:
                self._offer_names("Its type", "Another type")
            if len(self._tasks) > 1:
                with group("spread quiet"):
                    text("Correct the")
                    ui.toggle(self._tasks, value=self._task, on_change=self._change_task).props(
                        "no-caps unelevated"
                    )
            if self._unteachable:
                note(f"It was stopped by “{self._unteachable}”, which is changed under Setup.", "info")

    def point_out(self, box: Box, words: str) -> None:
        self._marks.append(box_mark(box, words, "review"))
        self._image.show(self._picture, list(self._marks))

    @property
    def is_surface(self) -> bool:
        return bool(self._task) and self._snapshot.tasks[self._task].settings.kind == "defects"

    async def say_good(self) -> None:
        if self.is_surface:
            await self._on_answer("good", None, self._task)

    def ask_name(self) -> None:
        if self.is_surface:
            self._image.allow_drawing("Drag a box around the defect")
            with self._buttons.clear():
                self._offer_names("Drag a box around it, then name it", "Name of the defect")
                button("Cancel", self.offer)

    async def say(self, label: str) -> None:
        if not (label := label.strip()):
            self._session.say("Type a name first.", "warning")
        elif self.is_surface and is_good(label):
            self._session.say(f"A defect cannot be called “{label}”.", "warning")
        else:
            await self._on_answer(label, self._box, self._task)

    async def compare(self, job: str, image: bytes, result: Result) -> None:
        """Shows the worst region beside the good example that is most like it there."""
        snapshot, asked_for = self._snapshot, self._marks

        def find(_: Person) -> tuple[Shown | None, Shown | None, str] | None:
            with self._session.station.jobs.reading(job) as opened:
                pair = nearest_good(opened, snapshot, image, result)
            return (shown(pair.spot), shown(pair.good), str(pair.example)) if pair else None

        if (found := await self._session.ask(find)) and asked_for is self._marks:
            with self._comparison.clear(), card(classes="comparison"):
                for picture, title in zip(found[:2], ("This part", "Nearest good example"), strict=True):
                    with group("stack"):
                        text(title, "title")
                        thumbnail(picture)
                text(f"The same spot on {found[2]}", "quiet whole")

    def _offer_names(self, title: str, other: str) -> None:
        with card(title):
            with group("chips"):
                for name in self.names:
                    button(name, partial(self.say, name))
            with group("spread"):
                typed = field(other).classes("grow")
                typed.on("keydown.enter", lambda: self.say(typed.value or ""))
                button("Teach", lambda: self.say(typed.value or ""), look="primary")

    def _change_task(self, event: events.ValueChangeEventArguments) -> None:
        self._task = event.value
        self.offer()

    def _take_box(self, box: Box) -> None:
        self._box = box
        self._image.show(self._picture, [box_mark(box, "defect", "fail")])
