"""From a new job's name to its release: capture, draw, teach, and see what is proven."""

from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import Request
from nicegui import run

from partsight.jobs.snapshot import Snapshot
from partsight.result import MAIN_VIEW
from partsight.screen.session import PageSession
from partsight.screen.setup.batch import BatchForm
from partsight.screen.setup.canvas import SetupCanvas
from partsight.screen.setup.release import ReleaseCard
from partsight.screen.setup.tools import TaskList
from partsight.screen.widgets import (
    address_of,
    button,
    card,
    field,
    group,
    link_button,
    no_job,
    nothing_here,
    text,
)


async def ask_name(session: PageSession, request: Request) -> None:
    """Build the page that makes a job."""
    session.person().must_be_engineer("make a job")

    async def create() -> None:
        job = (name.value or "").strip()
        if await session.do(lambda by: session.station.jobs.create(by, job)):
            session.go(address_of("/setup", job=job))

    advice = "Name it, capture good parts, teach them and release it. The line keeps its job until then."
    with nothing_here("add_box", "Set up a new product", advice), group("spread name"):
        name = field("Name of the product").classes("grow").props("autofocus").on("keydown.enter", create, [])
        button("Create", create, look="primary")


async def show(session: PageSession, request: Request) -> None:
    """Build the page for the `job` in the address, or else for the one on the line."""
    session.person().must_be_engineer("set up a job")
    active = session.station.jobs.active
    if job := request.query_params.get("job") or (active and active.name):
        await _Setup(session, job, await run.io_bound(session.draft, job)).load()
    else:
        no_job(session.person())


class _Setup:
    def __init__(self, session: PageSession, job: str, snapshot: Snapshot) -> None:
        self._session, self._job = session, job
        self._canvas = canvas = SetupCanvas(
            session,
            job,
            snapshot,
            _views(session, snapshot),
            self.load,
            lambda: self._batch.follow_captures(),
        )
        with canvas.steps:
            with group("stack step-cards"):
                with card():
                    with _step_title(f"1  Show it parts of {job}"):
                        if session.station.feed:
                            link_button("Live picture", address_of("/camera", job=job), "videocam", "small")
                    canvas.pending.offer_sources()
                with card():
                    with _step_title("2  Tasks, if it needs more than a surface check"):
                        button("Add a task", lambda: self._tasks.offer_tools(), "add", "small")
                    self._tasks = TaskList(canvas)
                with card():
                    with _step_title("3  Teach"):
                        link_button("See examples", address_of("/examples", job=job), "grid_view", "small")
                    self._batch = BatchForm(canvas)
            self._release = ReleaseCard(session, job, canvas.readiness, self.load)

    async def load(self) -> None:
        self._canvas.snapshot = snapshot = await run.io_bound(self._session.draft, self._job)
        self._tasks.show()
        self._batch.show()
        self._release.show(snapshot)
        await self._canvas.redraw()


@contextmanager
def _step_title(words: str) -> Iterator[None]:
    with group("spread step-title"):
        text(words, "title grow")
        yield


def _views(session: PageSession, snapshot: Snapshot) -> list[str]:
    """Return the views that the job has, and those that the station's cameras could add."""
    cameras = list(session.station.feed.views if session.station.feed else session.station.settings.views)
    if len(cameras) < 2 or (snapshot.tasks and MAIN_VIEW in set(snapshot.views) - set(cameras)):
        return list(snapshot.views)
    return list(dict.fromkeys([*(snapshot.views if snapshot.tasks else ()), *cameras]))
