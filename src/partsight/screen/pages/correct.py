"""The Correct page: one part of the history, held still."""

from fastapi import Request
from nicegui import run, ui

from partsight.result import Box, Result
from partsight.screen import verdicts
from partsight.screen.judging import Judging
from partsight.screen.pictures import shown
from partsight.screen.session import PageSession
from partsight.screen.widgets import button, card, group, link_button, note, nothing_here, text, when
from partsight.station.accounts.access import Person
from partsight.station.faults import NotFound, StationError
from partsight.station.history.records import Record
from partsight.station.jobs.lessons import Taught


async def show(session: PageSession, request: Request) -> None:
    id = request.query_params.get("id", "")
    record = session.station.history.get(int(id) if id.isdecimal() and len(id) < 19 else 0)
    try:
        image = await run.io_bound(session.station.recorder.image, record.id or 0)
    except NotFound:
        advice = "Images are kept of parts that were stopped or near the limit, and of a sample of the rest."
        with nothing_here("hide_image", f"Part {record.part_id or record.id} has no image", advice):
            _as_recorded(record)
        return
    page = _Correct(session, record, image)
    await page.judge()
    ui.timer(0, page.compare, once=True)


def _as_recorded(record: Record) -> None:
    text(f"On the line at {when(record.time)}, by revision {record.result['revision']}", "title")
    verdicts.row(record.verdict, record.result["reason"])


class _Correct:
    def __init__(self, session: PageSession, record: Record, image: bytes) -> None:
        """It holds the image, which the station may let go of while the person is still looking."""
        self._session, self._record, self._image = session, record, image
        self._teaching = session.station.teaching
        self._result: Result | None = None
        with group("split"):
            stage = group("stage")
            with group("side"):
                with card():
                    text(f"Part {record.part_id or record.id}", "headline")
                    _as_recorded(record)
                self._now = card(classes="now")
                self._outcome = group("stack")
                self._judging = Judging(session, stage, self._teach)
                link_button("Back to the line", "/", "arrow_back")

    async def judge(self) -> None:
        snapshot = await run.io_bound(self._session.snapshot, self._record.job)
        result, picture = await run.io_bound(lambda: (snapshot.inspect(self._image), shown(self._image)))
        self._result = result
        self._judging.show(snapshot, picture, result)
        truth = self._session.simulation and self._session.simulation.truth_of(self._image)
        if truth and truth.box and result.verdict == "pass":
            self._judging.point_out(truth.box, f"simulated {truth.flaw}")
        with self._now.clear():
            text(f"Judged now, by revision {snapshot.revision}", "title")
            verdicts.row(result.verdict, result.reason)

    async def compare(self) -> None:
        if self._result:
            await self._judging.compare(self._record.job, self._image, self._result)

    async def _teach(self, label: str, box: Box | None, task: str) -> None:
        job, id = self._record.job, self._record.id
        taught = await self._session.teach(
            lambda by: self._teaching.teach(by, self._image, label, box, task, job, id)
        )
        if not taught:
            return
        with self._outcome.clear(), group("card spread"):
            if taught.pending:
                note(f"“{label}” waits for an engineer.", "review")
            else:
                note(f"Taught as “{label}”.", "pass")
            if taught.pending or (taught.lesson and taught.lesson.added):
                button("Undo", lambda: self._undo(taught), "undo")
        await self.judge()
        await self.compare()

    async def _undo(self, taught: Taught) -> None:
        def take_back(by: Person) -> Taught:
            if taught.pending:
                self._teaching.decline(by, taught.pending)
                return Taught()
            with self._session.station.jobs.opened(self._record.job) as job:
                if not taught.lesson or job.revision != taught.lesson.revision:
                    raise StationError("The job has changed since. Remove this part under Examples.")
                return self._teaching.undo(by, job=self._record.job)

        if await self._session.teach(take_back):
            self._outcome.clear()
            await self.judge()
            await self.compare()
