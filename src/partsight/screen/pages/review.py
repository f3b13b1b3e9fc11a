"""The Review page: corrections that wait for an engineer, then doubtful parts, the most telling first."""

from collections.abc import Callable
from functools import partial

from fastapi import Request
from nicegui import events, run, ui

from partsight.jobs.storage.queue import Doubt
from partsight.result import Result
from partsight.screen import verdicts
from partsight.screen.judging import Correction, Judging
from partsight.screen.parts import JudgedPart, Point, judge_part, windows_around
from partsight.screen.pictures import SMALL, Picture, Shown, album, box_mark, marks_of, thumbnail
from partsight.screen.session import PageSession
from partsight.screen.widgets import button, card, count, group, no_job, note, nothing_here, text, when
from partsight.station.accounts.access import Person
from partsight.station.jobs.active import ActiveJob
from partsight.station.jobs.corrections import Pending
from partsight.station.jobs.lessons import Taught
from partsight.station.jobs.trays import centre_of

_IN_STRIP = 12
Waiting = Pending | Doubt


async def show(session: PageSession, request: Request) -> None:
    """Build the page for the job on the line."""
    if active := session.station.jobs.active:
        session.stay_with(active.name)
        await _Review(session, active).load()
    else:
        no_job()


class _Review:
    def __init__(self, session: PageSession, active: ActiveJob) -> None:
        self._session, self._active, self._teaching = session, active, session.station.teaching
        self._waiting: list[Waiting] = []
        self._index = 0
        self._keys: dict[str, Callable[[], object]] = {}
        self._judging: Judging | None = None
        self._body = group("fill")
        ui.keyboard(self._press, repeating=False, ignore=["input", "textarea"])
        ui.timer(3, lambda: None if self._waiting else self.load(), immediate=False)

    async def load(self, index: int | None = None) -> None:
        """Show the part at this index of the list, or by default at the same index as before."""
        self._keys, self._judging = {}, None
        self._waiting = await run.io_bound(self._list)
        if not self._waiting:
            with self._body.clear():
                nothing_here(
                    "task_alt", "Nothing to review", "Doubtful parts and operators' corrections come here."
                )
            return
        self._index = (self._index if index is None else index) % len(self._waiting)
        item, first = self._waiting[self._index], self._index // _IN_STRIP * _IN_STRIP
        part = await self._session.ask(lambda _: self._judge(item))
        tiles = await run.io_bound(lambda: list(map(self._small, self._waiting[first:][:_IN_STRIP])))
        with self._body.clear(), group("line"):
            stage = group("stage")
            with group("side"):
                with card(f"{self._index + 1} of {count(len(self._waiting), 'part')} to review", "now"):
                    self._describe(item, part)
                if isinstance(item, Pending):
                    with stage:
                        _show_request(item, part)
                    self._offer_approval(item)
                else:
                    self._offer_labels(item, part, stage)
            self._show_strip(first, tiles)
        self._keys |= {"arrowright": partial(self._step, 1), "arrowleft": partial(self._step, -1)}

    def _list(self) -> list[Waiting]:
        return [*self._session.station.corrections.waiting(), *self._active.job.queue()]

    def _judge(self, item: Waiting) -> JudgedPart:
        if isinstance(item, Doubt):  # the queue keeps only the view of its task
            snapshot, settings = (
                self._active.newest,
                self._active.newest.contents.settings.tasks.get(item.task),
            )
            view = settings.view_name if settings else snapshot.views[0]
            return judge_part(snapshot, self._image(item), *self._place_of(item), view)
        snapshot, frames = self._session.snapshot(item.job), self._session.station.corrections.frames(item.id)
        only_view = None if isinstance(frames, dict) or item.view not in snapshot.views else item.view
        return judge_part(snapshot, frames, *self._place_of(item), only_view)

    def _place_of(self, item: Waiting) -> tuple[int | None, Point | None]:
        """Return the place and the centre of a part in a tray. Both are None for a single part."""
        if isinstance(item, Pending):
            return item.place, item.centre
        part, step = Result.from_dict(item.result).parts[0], self._active.newest.tasks.get(item.task)
        return (
            (part.index + 1, centre_of(part)) if step and step.part_index(part) is not None else (None, None)
        )

    def _describe(self, item: Waiting, part: JudgedPart | None) -> None:
        if place := self._place_of(item)[0]:
            text(f"Place {place} of its tray", "headline")
        if part:
            with verdicts.row(part.result.verdict, part.result.reason):
                text(when(item.time), "quiet")
            verdicts.task_rows(part.result)
        else:
            note("This part cannot be judged any more.", "review")

    def _image(self, item: Waiting) -> bytes:
        if isinstance(item, Pending):
            return self._session.station.corrections.image(item.id)
        return self._active.job.queued_image(item.id)

    def _small(self, item: Waiting) -> Shown | None:
        is_other_job = isinstance(item, Pending) and item.job != self._active.name
        windows = {} if is_other_job else windows_around(self._active.newest, self._place_of(item)[1])
        window = next(iter(windows.values()), None)
        return album.get(("waiting", item.id, item.time), SMALL, lambda: self._image(item), window)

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

    def _offer_labels(self, item: Doubt, part: JudgedPart | None, stage: ui.element) -> None:
        drop = partial(self._settle, lambda by: self._teaching.dismiss(self._on_this_job(by), item.id))
        self._keys, hints = {"x": drop}, ["X drop"]
        if part:
            self._judging = judging = Judging(self._session, stage, partial(self._resolve, item))
            judging.show(part, item.task)
            names = {str(digit): name for digit, name in enumerate(judging.names, 1)}
            hints[:0] = ["G good", "D defect"] * judging.is_surface + list(map(" ".join, names.items()))
            self._keys |= {"g": judging.say_good, "d": judging.ask_name, "escape": judging.offer}
            self._keys |= {digit: partial(judging.say, name) for digit, name in names.items()}
            ui.timer(0, partial(judging.compare, self._active.name), once=True)
        self._offer_steps(" · ".join(hints), drop)

    def _offer_steps(self, keys: str, drop: Callable[[], object] | None = None) -> None:
        with group("spread even"):
            button("Back", partial(self._step, -1), "chevron_left")
            if drop:
                button("Drop", drop, "delete_outline")
            button("Next", partial(self._step, 1), "chevron_right")
        text(f"Keys: {keys} · ← → move", "quiet")

    async def _step(self, by: int) -> None:
        await self.load(self._index + by)

    async def _resolve(self, item: Doubt, said: Correction) -> None:
        await self._settle(
            lambda by: self._teaching.resolve(
                self._on_this_job(by), item.id, said.label, said.box, said.regions
            )
        )

    async def _settle(self, action: Callable[[Person], Taught | None]) -> None:
        if await self._session.teach(lambda by: action(by) or Taught()):
            await self.load()

    def _on_this_job(self, by: Person) -> Person:
        """After a changeover, the same number would mean a part in another job's queue."""
        self._session.require_on_line(self._active.name)
        return by

    def _press(self, event: events.KeyEventArguments) -> object:
        key, held = event.key.name.lower(), event.modifiers
        is_plain = event.action.keydown and not (held.ctrl or held.meta or held.alt)
        # A name that is typed before its field has the focus must not act as commands.
        is_naming = self._judging and self._judging.is_naming and not (key == "escape" or key.isdecimal())
        return action() if is_plain and not is_naming and (action := self._keys.get(key)) else None


def _show_request(item: Pending, part: JudgedPart | None) -> None:
    """Show the view that a correction is about, with the boxes that its author drew."""
    if not part:
        Picture().show(None)
        return
    view = item.view if item.view in part.pictures else next(iter(part.pictures))
    boxes = filter(None, [item.box, *(region.box for region in item.regions)])
    asked = [box_mark(box, item.label, "review") for box in boxes]
    Picture().show(part.pictures[view], marks_of(part.result, view) + asked)


ROUTES = {"/review": show}
