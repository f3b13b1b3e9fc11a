"""The Correct page: one part of the history, held still."""

from fastapi import Request
from nicegui import run, ui

from partsight.screen import verdicts
from partsight.screen.judging import Correction, Judging
from partsight.screen.parts import judge_part, part_name
from partsight.screen.session import PageSession
from partsight.screen.widgets import button, card, group, link_button, note, nothing_here, text, when
from partsight.station.accounts.access import Person
from partsight.station.faults import NotFound, StationError
from partsight.station.history.records import Record
from partsight.station.jobs.lessons import Taught
from partsight.station.jobs.trays import centre_of
from partsight.station.runtime.frames import Frames


async def show(session: PageSession, request: Request) -> None:
    """Build the page for the part whose `id` is in the address."""
    id = request.query_params.get("id", "")
    record = session.station.history.get(int(id) if id.isdecimal() and len(id) < 19 else 0)
    try:
        frames = await run.io_bound(session.station.recorder.frames, record.id or 0)
    except NotFound:
        advice = "Images are kept of parts that were stopped or near the limit, and of a sample of the rest."
        with nothing_here("hide_image", f"{part_name(record)} has no image", advice):
            _as_recorded(session, record)
        return
    page = _Correct(session, record, frames)
    await page.judge()
    ui.timer(0, page.compare, once=True)


def _as_recorded(session: PageSession, record: Record) -> None:
    for serial in filter(None, (record.serial, record.second_serial)):
        text(f"Serial {serial}", "serial")
    text(f"On the line at {when(record.time)}, by revision {record.result['revision']}", "title")
    verdicts.row(record.verdict, record.result["reason"])
    if record.place:
        verdicts.places(session.station.history.capture(record.id or 0), record)


class _Correct:
    def __init__(self, session: PageSession, record: Record, frames: Frames) -> None:
        """It holds the images, which the station may let go of while the person is still looking."""
        self._session, self._record, self._frames = session, record, frames
        self._teaching, self._recorded = session.station.teaching, record.to_result()
        self._pending: int | None = None  # the correction from this page that waits for an engineer
        with group("split"):
            stage = group("stage")
            with group("side"):
                with card():
                    text(part_name(record), "headline")
                    _as_recorded(session, record)
                self._now = card(classes="now")
                self._outcome = group("stack")
                self._judging = Judging(session, stage, self._teach)
                link_button("Back to the line", "/", "arrow_back")
        ui.timer(2, self._notice_decision)

    async def judge(self) -> None:
        """Show what the job's newest revision makes of the part."""
        record, simulation = self._record, self._session.simulation
        snapshot = await run.io_bound(self._session.snapshot, record.job)
        centre = centre_of(self._recorded.parts[0])
        part = await run.io_bound(judge_part, snapshot, self._frames, record.place, centre)
        self._judging.show(part)
        if snapshot.state != self._recorded.state:
            for view in part.frames:
                for task in (task for task in self._recorded.tasks if task.verdict != "pass"):
                    for region in task.regions if (task.view or snapshot.views[0]) == view else ():
                        self._judging.point_out(
                            view, region.box, f"on the line: {verdicts.plain(region.label)}"
                        )
        for view, frame in part.frames.items():
            truth = simulation and simulation.truth_of(frame, record.place)
            if truth and truth.box and part.result.verdict == "pass":
                self._judging.point_out(view, truth.box, f"simulated {truth.flaw}")
        stopping = [task.name for task in part.result.tasks if task.verdict != "pass"]
        with self._now.clear():
            text(f"Judged now, by revision {snapshot.revision}", "title")
            verdicts.row(part.result.verdict, part.result.reason)
            if stopping and len(part.result.tasks) > 1:
                text(f"Stopped by {' and '.join(stopping)}", "quiet")

    async def compare(self) -> None:
        await self._judging.compare(self._record.job)

    async def _teach(self, correction: Correction) -> None:
        record, task, label = self._record, correction.task, correction.label

        def teach(by: Person) -> Taught:
            earlier = [
                waiting.id
                for waiting in self._session.station.corrections.waiting()
                if (waiting.part, waiting.task, waiting.author) == (record.id, task, by.name)
            ]
            taught = self._teaching.teach(
                by, self._frames, label, correction.box, task, record.job, record.id, correction.regions
            )
            for id in earlier:  # a person's last word on a part stands
                self._teaching.decline(by, id)
            return taught

        if not (taught := await self._session.teach(teach)):
            return
        self._pending = taught.pending
        with self._outcome.clear(), group("card spread"):
            if taught.pending:
                note(f"“{label}” waits for an engineer.", "review")
            elif taught.lesson and (conflicts := _conflicts_of(taught)):
                note(f"Kept as “{label}”, but: {conflicts[0]}", "review")
            elif taught.notice:
                note(f"Taught as “{label}”, but {taught.notice}.", "review")
            else:
                note(f"Taught as “{label}”.", "pass")
            if taught.pending or (taught.lesson and taught.lesson.added):
                button("Undo", lambda: self._undo(taught), "undo")
        await self._judge_again()

    async def _notice_decision(self) -> None:
        if self._pending and all(
            one.id != self._pending for one in self._session.station.corrections.waiting()
        ):
            self._pending = None
            with self._outcome.clear(), card():
                note("An engineer has dealt with this correction.", "info")
            await self._judge_again()

    async def _undo(self, taught: Taught) -> None:
        def take_back(by: Person) -> Taught:
            if taught.pending:
                self._pending = None
                self._teaching.decline(by, taught.pending)
                return Taught()
            with self._session.station.jobs.opened(self._record.job) as job:
                if not taught.lesson or job.revision != taught.lesson.revision:
                    raise StationError("The job has changed since. Remove this part under Examples.")
                return self._teaching.undo(by, job=self._record.job)

        if await self._session.teach(take_back):
            self._outcome.clear()
            await self._judge_again()

    async def _judge_again(self) -> None:
        await self.judge()
        await self.compare()


def _conflicts_of(taught: Taught) -> list[str]:
    """Return the lesson's conflicts that are about what it added, and not about older examples."""
    assert taught.lesson
    names = [str(example) for example in taught.lesson.added]
    return [conflict for conflict in taught.lesson.conflicts if any(name in conflict for name in names)]


ROUTES = {"/part": show}
