"""The Review page: corrections that wait for an engineer, then doubtful parts, the most telling first."""

from collections.abc import Callable
from functools import partial

from fastapi import Request
from nicegui import events, run, ui

from partsight.jobs.storage.queue import Doubt
from partsight.result import Box
from partsight.screen import verdicts
from partsight.screen.judging import Judging
from partsight.screen.pictures import SMALL, Picture, Shown, album, box_mark, marks_of, shown, thumbnail
from partsight.screen.session import PageSession
from partsight.screen.widgets import button, card, count, group, no_job, nothing_here, text, when
from partsight.station.accounts.access import Person
from partsight.station.faults import StationError
from partsight.station.jobs.active import ActiveJob
from partsight.station.jobs.corrections import Pending
from partsight.station.jobs.lessons import Taught

_IN_STRIP = 12
Waiting = Pending | Doubt


async def show(session: PageSession, request: Request) -> None:
    if active := session.station.jobs.active:
        await _Review(session, active).load()
    else:
        no_job()


class _Review:
    def __init__(self, session: PageSession, active: ActiveJob) -> None:
        self._session, self._active, self._teaching = session, active, session.station.teaching
        self._waiting: list[Waiting] = []
        self._index = 0
        self._keys: dict[str, Callable[[], object]] = {}
        self._body = group("fill")
        ui.keyboard(self._press, repeating=False, ignore=["input", "textarea"])
        ui.timer(3, lambda: None if self._waiting else self.load(), immediate=False)

    async def load(self, index: int | None = None) -> None:
        self._keys = {}
        self._waiting = await run.io_bound(self._list)
        if not self._waiting:
            with self._body.clear():
                nothing_here(
                    "task_alt", "Nothing to review", "Doubtful parts and operators' corrections come here."
                )
            return
        self._index = (self._index if index is None else index) % len(self._waiting)
        item, first = self._waiting[self._index], self._index // _IN_STRIP * _IN_STRIP
        image = await run.io_bound(self._image, item)
        snapshot = await run.io_bound(
            self._session.snapshot, item.job if isinstance(item, Pending) else self._active.name
        )
        result, picture = await run.io_bound(lambda: (snapshot.inspect(image), shown(image)))
        tiles = await run.io_bound(lambda: [self._small(each) for each in self._waiting[first:][:_IN_STRIP]])
        judging = None
        with self._body.clear(), group("line"):
            stage = group("stage")
            with group("side"):
                with card(f"{self._index + 1} of {count(len(self._waiting), 'part')} to review", "now"):
                    with verdicts.row(result.verdict, result.reason):
                        text(when(item.time), "quiet")
                    verdicts.task_rows(result)
                if isinstance(item, Pending):
                    with stage:
                        asked = [box_mark(item.box, item.label, "review")] if item.box else []
                        Picture().show(picture, marks_of(result) + asked)
                    self._offer_approval(item)
                else:
                    judging = Judging(self._session, stage, partial(self._resolve, item))
                    judging.show(snapshot, picture, result, item.task)
                    self._offer_labels(item, judging)
            self._show_strip(first, tiles)
        self._keys |= {"arrowright": partial(self._step, 1), "arrowleft": partial(self._step, -1)}
        if judging:
            with self._body:
                ui.timer(0, partial(judging.compare, self._active.name, image, result), once=True)

    def _list(self) -> list[Waiting]:
        return [*self._session.station.corrections.waiting(), *self._active.job.queue()]

    def _image(self, item: Waiting) -> bytes:
        if isinstance(item, Pending):
            return self._session.station.corrections.image(item.id)
        return self._active.job.queued_image(item.id)

    def _small(self, item: Waiting) -> Shown | None:
        return album.get(("waiting", item.id, item.time), SMALL, lambda: self._image(item))

    def _show_strip(self, first: int, tiles: list[Shown | None]) -> None:
        with group("strip"):
            for index, tile in enumerate(tiles, first):
                with ui.element("button").classes(
                    "tile chosen" if index == self._index else "tile"
                ) as element:
                    thumbnail(tile)
                    text("correction" if isinstance(self._waiting[index], Pending) else "doubtful", "label")
                element.on("click", partial(self.load, index), [])

    def _offer_approval(self, item: Pending) -> None:
        approve = partial(self._settle, lambda by: self._teaching.approve(by, item.id))
        decline = partial(self._settle, lambda by: self._teaching.decline(by, item.id))
        with card("Waits for an engineer"):
            text(f"{item.author} says that this part of {item.job} is “{item.label}”.")
            with group("spread even"):
                button("Approve", approve, "done", "good tall")
                button("Decline", decline, "close", "bad tall")
        self._offer_steps("A approve · X decline")
        self._keys = {"a": approve, "x": decline}

    def _offer_labels(self, item: Doubt, judging: Judging) -> None:
        drop = partial(self._settle, lambda by: self._teaching.dismiss(self._on_this_job(by), item.id))
        names = [f"{digit} {name}" for digit, name in enumerate(judging.names, 1)]
        self._offer_steps(" · ".join(["G good", "D defect"] * judging.is_surface + names + ["X drop"]), drop)
        self._keys = {"g": judging.say_good, "d": judging.ask_name, "escape": judging.offer, "x": drop}
        self._keys |= {str(digit): partial(judging.say, name) for digit, name in enumerate(judging.names, 1)}

    def _offer_steps(self, keys: str, drop: Callable[[], object] | None = None) -> None:
        with group("spread even"):
            button("Back", partial(self._step, -1), "chevron_left")
            if drop:
                button("Drop", drop, "delete_outline")
            button("Next", partial(self._step, 1), "chevron_right")
        text(f"Keys: {keys} · ← → move", "quiet")

    async def _step(self, by: int) -> None:
        await self.load(self._index + by)

    async def _resolve(self, item: Doubt, label: str, box: Box | None, task: str) -> None:
        await self._settle(lambda by: self._teaching.resolve(self._on_this_job(by), item.id, label, box))

    async def _settle(self, action: Callable[[Person], Taught | None]) -> None:
        if await self._session.teach(lambda by: action(by) or Taught()):
            await self.load()

    def _on_this_job(self, by: Person) -> Person:
        """After a changeover, the same number would mean a part in another job's queue."""
        if self._session.station.jobs.current().name != self._active.name:
            raise StationError("The line has changed to another job. Open Review again.")
        return by

    def _press(self, event: events.KeyEventArguments) -> object:
        plain = event.action.keydown and not (
            event.modifiers.ctrl or event.modifiers.meta or event.modifiers.alt
        )
        return action() if plain and (action := self._keys.get(event.key.name.lower())) else None
