"""The Correct page: one part of the history, held still."""

from contextlib import suppress
from dataclasses import replace

from fastapi import Request
from nicegui import run, ui

from partsight.errors import ImageError
from partsight.screen import verdicts
from partsight.screen.correcting.judging import Correction, Judging
from partsight.screen.correcting.last_change import Outcome, outcome_of, outcome_row
from partsight.screen.parts import JudgedPart, judge_part, part_name
from partsight.screen.session import PageSession
from partsight.screen.widgets import card, group, link_button, nothing_here, text, when
from partsight.screen.wording import plain
from partsight.station.faults import NotFound
from partsight.station.history.records import Record
from partsight.station.jobs.changes import LoggedChange
from partsight.station.jobs.trays import centre_of
from partsight.station.jobs.wanted import hash_of
from partsight.station.release.known_parts import is_reject
from partsight.station.runtime.frames import Frames


async def show(session: PageSession, request: Request) -> None:
    """Build the page for the part whose `id` is in the address."""
    id = request.query_params.get("id", "")
    record = session.station.history.get(int(id) if id.isdecimal() and len(id) < 19 else 0)
    if record.job not in session.station.jobs.names():
        advice = (
            f"Its job, {record.job}, is no longer on this station." if record.job else "No job judged it."
        )
        _without_picture(session, record, "cannot be corrected", advice)
        return
    try:
        frames = await run.io_bound(session.station.recorder.frames, record.id or 0)
    except NotFound:
        advice = "Images are kept of parts that were stopped or near the limit, and of a sample of the rest."
        _without_picture(session, record, "has no image", advice)
        return
    page = _Correct(session, record, frames, await run.io_bound(_hashes_of, frames))
    await page.judge()
    ui.timer(0, page.compare, once=True)


def _without_picture(session: PageSession, record: Record, why: str, advice: str) -> None:
    async def reload() -> None:
        session.go(f"/part?id={record.id}")

    with nothing_here("hide_image", f"{part_name(record)} {why}", advice):
        _as_recorded(session, record)
        for change in session.station.teaching.changes.of_part(record.job, [], record.place, record.id):
            with group("card last-change"):
                outcome_row(session, outcome_of(session.station, change), reload)


def _hashes_of(frames: Frames) -> list[str]:
    with suppress(ImageError):
        return [hash_of(frames, view) for view in (frames if isinstance(frames, dict) else [None])]
    return []


def _as_recorded(session: PageSession, record: Record) -> None:
    for serial in filter(None, (record.serial, record.second_serial)):
        text(f"Serial {serial}", "serial")
    text(f"On the line at {when(record.time)}, by revision {record.result['revision']}", "title")
    verdicts.row(record.verdict, record.result["reason"])
    if record.place:
        verdicts.places(session.station.history.capture(record.id or 0), record)


class _Correct:
    def __init__(self, session: PageSession, record: Record, frames: Frames, hashes: list[str]) -> None:
        """It holds the images, which the station may let go of while the person is still looking."""
        self._session, self._record, self._frames, self._hashes = session, record, frames, hashes
        self._teaching, self._recorded = session.station.teaching.from_page("correct"), record.to_result()
        self._changes: list[LoggedChange] = []
        with group("split"):
            stage = group("stage")
            with group("column-fill"):
                with group("side rest"):
                    with card():
                        text(part_name(record), "headline")
                        _as_recorded(session, record)
                    self._now = card(classes="now")
                    self._judging = Judging(session, stage, self._teach)
                # Below the rest, so that Undo never comes to lie under the finger that has just taught.
                self._outcomes = group("stack")
                link_button("Back to the line", "/", "arrow_back")
        ui.timer(2, self._follow_others, immediate=False)

    async def judge(self) -> None:
        """Show what the job's newest revision makes of the part."""
        record, simulation = self._record, self._session.simulation
        self._changes = changes = self._last_words()
        snapshot = await run.io_bound(self._session.snapshot, record.job)
        centre = centre_of(self._recorded.parts[0])
        part = await run.io_bound(judge_part, snapshot, self._frames, record.place, centre)
        outcomes = [_checked(outcome_of(self._session.station, change, snapshot), part) for change in changes]
        with self._outcomes.clear():
            for outcome in outcomes:
                with group("card last-change"):
                    about = outcome.change.task if len(outcomes) > 1 else ""
                    outcome_row(self._session, outcome, self._judge_again, about)
        # Or it would go back to the first view, where a second tap teaches another task.
        answered = changes[0].task if changes and part.result.verdict == "pass" else ""
        self._judging.show(part, answered, _called_good(outcomes, part))
        if snapshot.state != self._recorded.state:
            for view in part.frames:
                for task in (task for task in self._recorded.tasks if task.verdict != "pass"):
                    for region in task.regions if (task.view or snapshot.views[0]) == view else ():
                        self._judging.point_out(view, region.box, f"on the line: {plain(region.label)}")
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

    def _last_words(self) -> list[LoggedChange]:
        record = self._record
        return self._teaching.changes.of_part(record.job, self._hashes, record.place, record.id)

    async def _teach(self, said: Correction) -> None:
        record, frames = self._record, self._frames
        if await self._session.teach(
            lambda by: self._teaching.teach(
                by, frames, said.label, None, said.task, record.job, record.id, said.regions
            )
        ):
            await self._judge_again()

    async def _follow_others(self) -> None:
        """Show what has been decided elsewhere, unless that would take away boxes that are being drawn."""
        if not self._judging.is_editing and self._last_words() != self._changes:
            await self._judge_again()

    async def _judge_again(self) -> None:
        await self.judge()
        await self.compare()


def _checked(outcome: Outcome, part: JudgedPart) -> Outcome:
    """Return the outcome of a lesson with a warning, if the part is not judged as it was taught."""
    change, tasks = outcome.change, part.snapshot.contents.settings.tasks
    said = next((said for said in part.result.tasks if said.name == change.task), None)
    if outcome.tone != "pass" or change.task not in tasks:
        return outcome
    settings, label = tasks[change.task], next(iter(change.names), change.label)
    if is_reject(settings, label) and part.result.verdict == "pass":
        return replace(outcome, words=f"{outcome.words} But the part still passes.", tone="review")
    if settings.passes(label) and said and said.verdict != "pass":
        return replace(outcome, words=f"{outcome.words} But “{said.name}” still stops it.", tone="review")
    if is_reject(settings, label) and not said and part.result.verdict == "review":
        return replace(outcome, words=f"{outcome.words} It stays UNSURE, as another task stops it first.")
    return outcome


def _called_good(outcomes: list[Outcome], part: JudgedPart) -> list[str]:
    """Return the tasks for which the part has been called good, unless it has also been called bad."""
    tasks = part.snapshot.contents.settings.tasks
    words = {
        change.task: part.snapshot.contents.spelling(change.task)(change.label)
        for outcome in reversed(outcomes)
        if outcome.can_undo and (change := outcome.change).kind != "declined" and change.task in tasks
    }
    if any(is_reject(tasks[task], label) for task, label in words.items()):
        return []
    return [task for task, label in words.items() if tasks[task].passes(label)]
