"""The Review page: corrections that wait for an engineer, then doubtful parts, the most telling first."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from fastapi import Request
from nicegui import events, run, ui

from partsight.errors import PartsightError
from partsight.jobs.storage.queue import Doubt
from partsight.result import Result
from partsight.screen import verdicts
from partsight.screen.correcting.judging import Correction, Judging
from partsight.screen.correcting.last_change import LastChange
from partsight.screen.parts import JudgedPart, Point, judge_part, windows_around
from partsight.screen.pictures import SMALL, Picture, Shown, album, box_mark, marks_of, shown, thumbnail
from partsight.screen.session import PageSession
from partsight.screen.widgets import button, card, count, group, no_job, note, nothing_here, text, when
from partsight.station.accounts.access import Person
from partsight.station.faults import NotFound
from partsight.station.jobs.active import ActiveJob
from partsight.station.jobs.corrections import Pending
from partsight.station.jobs.lessons import Taught
from partsight.station.jobs.trays import centre_of

_IN_STRIP = 12
Waiting = Pending | Doubt


class _Entry(NamedTuple):
    is_correction: bool
    id: int


async def show(session: PageSession, request: Request) -> None:
    """Build the page for the job on the line."""
    if active := session.station.jobs.active:
        session.stay_with(active.name)
        await _Review(session, active).load()
    else:
        no_job(session.person())


class _Review:
    def __init__(self, session: PageSession, active: ActiveJob) -> None:
        self._session, self._active, self._corrections = session, active, session.station.corrections
        self._teaching = session.station.teaching.from_page("review")
        self._entries: list[_Entry] = []
        self._index, self._loads, self._is_loading = 0, 0, False
        self._keys: dict[str, Callable[[], object]] = {}
        self._judging: Judging | None = None
        self._body = group("fill")
        ui.keyboard(self._press, repeating=False, ignore=["input", "textarea"])
        ui.timer(2, self._notice_others, immediate=False)

    async def load(self, wanted: Sequence[_Entry] = ()) -> None:
        """Show the first of these parts that still waits, or else the first of all."""
        self._keys, self._judging, self._is_loading = {}, None, True
        self._loads = load = self._loads + 1
        try:
            entries = await run.io_bound(self._list)
            index = next((entries.index(entry) for entry in wanted if entry in entries), 0)
            tiles = await run.io_bound(self._tiles, entries, index)
            item = tiles[index][0] if index in tiles else None
            part = await run.io_bound(self._judged, item) if item else None
        finally:
            self._is_loading = load != self._loads and self._is_loading
        if load == self._loads:  # or else a later tap has overtaken this one
            self._entries, self._index = entries if item else [], index
            with self._body.clear():
                if item:
                    self._show(item, part)
                    self._show_strip(tiles)
                else:
                    advice = "Doubtful parts and operators' corrections come here."
                    with nothing_here("task_alt", "Nothing to review", advice):
                        LastChange(self._session, "review", on_undo=self._show_returned)

    def _show(self, item: Waiting, part: JudgedPart | Shown | None) -> None:
        judged = part if isinstance(part, JudgedPart) else None
        with group("line"):
            stage = group("stage")
            with group("column-fill"):
                with group("side rest"):
                    with card(classes="now"):
                        self._heading = text("", "title")
                        self._describe(item, judged)
                    if isinstance(item, Doubt) and judged:
                        self._ask(item, judged, stage)
                    else:
                        with stage:
                            _show_request(item, part)
                    if isinstance(item, Pending):
                        self._offer_approval(item)
                    if judged and judged.result.tasks:
                        with card():
                            verdicts.task_rows(judged.result)
                LastChange(self._session, "review", on_undo=self._show_returned)
                self._offer_steps(item)
            self._strip = group("strip")

    def _ask(self, item: Doubt, part: JudgedPart, stage: ui.element) -> None:
        self._judging = Judging(self._session, stage, partial(self._resolve, item), digit_keys=True)
        self._judging.show(part, item.task)
        ui.timer(0, partial(self._judging.compare, self._active.name), once=True)

    async def _notice_others(self) -> None:
        """New parts join at the end until the next step, so that nothing moves under a finger."""
        load, fresh = self._loads, await run.io_bound(self._list) or []
        new = [entry for entry in fresh if entry not in self._entries]
        if self._is_loading or load != self._loads or not new:
            return
        if not self._entries:
            await self.load()
            return
        shown_now = self._entries[: (self._index // _IN_STRIP + 1) * _IN_STRIP]
        entries = shown_now + [entry for entry in fresh if entry not in shown_now]
        tiles = await run.io_bound(self._tiles, entries, self._index)
        if load == self._loads:
            self._entries = entries
            self._show_strip(tiles)

    async def _show_returned(self) -> None:
        returned = [entry for entry in await run.io_bound(self._list) if entry not in self._entries]
        oldest_first = sorted(returned, key=lambda entry: entry.id)  # any others have only just come
        await self.load([*oldest_first, *self._entries[self._index :]])

    def _list(self) -> list[_Entry]:
        corrections = [_Entry(True, id) for id in self._corrections.ids()]
        return corrections + [_Entry(False, id) for id in self._teaching.doubt_ids()]

    def _tiles(self, entries: list[_Entry], around: int) -> dict[int, tuple[Waiting | None, Shown | None]]:
        """Return each part of the strip and its picture by its index. One that has just gone has neither."""
        first, doubts = (
            around // _IN_STRIP * _IN_STRIP,
            {doubt.id: doubt for doubt in self._active.job.queue()},
        )
        tiles: dict[int, tuple[Waiting | None, Shown | None]] = {}
        for index, entry in enumerate(entries[first:][:_IN_STRIP], first):
            item: Waiting | None = None
            with suppress(NotFound):
                item = self._corrections.get(entry.id) if entry.is_correction else doubts.get(entry.id)
            tiles[index] = item, self._small(item) if item else None
        return tiles

    def _judged(self, item: Waiting) -> JudgedPart | Shown | None:
        """Return what the job makes of a part, or only its picture if the job is gone or broken."""
        with suppress(PartsightError):
            return self._judge(item)
        with suppress(PartsightError):
            return shown(self._image(item))
        return None

    def _judge(self, item: Waiting) -> JudgedPart:
        if isinstance(item, Doubt):  # the queue keeps only the view of its task
            snapshot, settings = (
                self._active.newest,
                self._active.newest.contents.settings.tasks.get(item.task),
            )
            view = settings.view_name if settings else snapshot.views[0]
            return judge_part(snapshot, self._image(item), *self._place_of(item), view)
        snapshot, frames = self._session.snapshot(item.job), self._corrections.frames(item.id)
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
        elif isinstance(item, Pending) and not self._has_job(item):
            note(f"Its job, {item.job}, is no longer on this station, so it cannot be taught.", "review")
        else:
            note("This part cannot be judged any more.", "review")

    def _has_job(self, item: Pending) -> bool:
        return item.job in self._session.station.jobs.names()

    def _image(self, item: Waiting) -> bytes:
        if isinstance(item, Pending):
            return self._corrections.image(item.id)
        return self._active.job.queued_image(item.id)

    def _small(self, item: Waiting) -> Shown | None:
        is_other_job = isinstance(item, Pending) and item.job != self._active.name
        windows = {} if is_other_job else windows_around(self._active.newest, self._place_of(item)[1])
        window = next(iter(windows.values()), None)
        return album.get(("waiting", item.id, item.time), SMALL, lambda: self._image(item), window)

    def _show_strip(self, tiles: dict[int, tuple[Waiting | None, Shown | None]]) -> None:
        self._heading.text = f"{self._index + 1} of {count(len(self._entries), 'part')} to review"
        with self._strip.clear():
            for index, (_, picture) in tiles.items():
                with ui.element("button").classes("tile chosen" if index == self._index else "tile") as tile:
                    thumbnail(picture)
                    text("waits" if self._entries[index].is_correction else "doubtful", "label")
                tile.on("click", partial(self.load, self._entries[index:]), [])

    def _offer_approval(self, item: Pending) -> None:
        approve = partial(self._settle, lambda by: self._teaching.approve(by, item.id))
        decline = partial(self._settle, lambda by: self._teaching.decline(by, item.id))
        self._keys = {"x": decline}
        with card("Waits for an engineer"):
            text(f"{item.author} says that this part of {item.job} is “{item.label}”.", "said")
            if item.task:
                text(f"Approving teaches that to “{item.task}” alone.", "quiet said")
            if item.replaces:
                note(f"It was taught as “{'”, “'.join(item.replaces)}”. Approving takes that back.", "review")
            with group("spread even"):
                if self._has_job(item):
                    self._keys["a"] = approve
                    button("Approve", approve, "done", "good tall")
                button("Decline", decline, "close", "bad tall")

    def _offer_steps(self, item: Waiting) -> None:
        if isinstance(item, Pending):
            hints = ["A approve"] * ("a" in self._keys) + ["X decline", "← → move"]
        else:
            drop = partial(self._settle, lambda by: self._teaching.dismiss(self._on_this_job(by), item.id))
            self._keys, answers = {"x": drop}, self._judging.keys() if self._judging else {}
            hints = ["X drop", *(f"{key.upper()} {word}" for key, (word, _) in answers.items())]
        self._keys |= {"arrowright": partial(self._step, 1), "arrowleft": partial(self._step, -1)}
        with group("spread even"):
            button("Back", partial(self._step, -1), "chevron_left")
            if isinstance(item, Doubt):
                button("Drop", self._keys["x"], "delete_outline")
            button("Next", partial(self._step, 1), "chevron_right")
        text(f"Keys: {' · '.join(hints)}", "quiet keys")

    async def _step(self, by: int) -> None:
        size = len(self._entries)
        await self.load([self._entries[(self._index + by * steps) % size] for steps in range(1, size + 1)])

    async def _resolve(self, item: Doubt, said: Correction) -> None:
        await self._settle(
            lambda by: self._teaching.resolve(
                self._on_this_job(by), item.id, said.label, None, said.regions, said.task
            )
        )

    async def _settle(self, action: Callable[[Person], Taught | None]) -> None:
        entry, *later = self._entries[self._index :]
        is_done = await self._session.teach(lambda by: action(by) or Taught())
        if is_done or entry not in await run.io_bound(self._list):  # someone else may have been first
            await self.load(later)

    def _on_this_job(self, by: Person) -> Person:
        """After a changeover, the same number would mean a part in another job's queue."""
        self._session.require_on_line(self._active.name)
        return by

    def _press(self, event: events.KeyEventArguments) -> object:
        held, keys = event.modifiers, self._keys
        if judging := self._judging:
            answers = {key: action for key, (_, action) in judging.keys().items()}
            # A name that is typed before its field has the focus must not act as commands.
            keys = ({} if judging.is_editing else keys) | answers | {"escape": judging.offer}
        is_plain = event.action.keydown and not (held.ctrl or held.meta or held.alt)
        return action() if is_plain and (action := keys.get(event.key.name.lower())) else None


def _show_request(item: Waiting, part: JudgedPart | Shown | None) -> None:
    """Show the view that a correction is about, with the boxes that its author drew."""
    if not (isinstance(part, JudgedPart) and isinstance(item, Pending)):
        Picture().show(part if isinstance(part, Shown) else None)
        return
    view = item.view if item.view in part.pictures else next(iter(part.pictures))
    boxes = filter(None, [item.box, *(region.box for region in item.regions)])
    asked = [box_mark(box, item.label, "review") for box in boxes]
    Picture().show(part.pictures[view], marks_of(part.result, view) + asked)
