"""Adding the pages to a station's app, behind its guard."""

from collections.abc import Awaitable, Callable
from pathlib import Path

from fastapi import FastAPI, Request
from nicegui import ui

from partsight.errors import DraftError, PartsightError
from partsight.screen.history.past_parts import CSV
from partsight.screen.pages import (
    accounts,
    camera,
    correct,
    examples,
    history,
    jobs,
    limit,
    line,
    measure,
    review,
    setup,
)
from partsight.screen.session import PageSession, Simulation
from partsight.screen.setup.draft_bar import DraftBar
from partsight.screen.shell import Shell
from partsight.screen.widgets import nothing_here
from partsight.screen.wording import without_commands
from partsight.station.api.guard import credential

Page = Callable[[PageSession, Request], Awaitable[None]]

_STATIC = Path(__file__).with_name("static")
_ICON = """<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16"><rect width="16" height="16" rx="3"
fill="#10151c"/><circle cx="8" cy="8" r="4" fill="none" stroke="#4da3ff" stroke-width="2"/></svg>"""
_PAGES: dict[str, Page] = {
    "/": line.show,
    "/part": correct.show,
    "/review": review.show,
    "/examples": examples.show,
    "/limit": limit.show,
    "/history": history.show,
    "/new": setup.ask_name,
    "/setup": setup.show,
    "/measure": measure.show,
    "/jobs": jobs.show,
    "/camera": camera.show,
    "/accounts": accounts.show,
}


async def _reload() -> None:
    ui.navigate.reload()


def add_screen(app: FastAPI, simulation: Simulation | None = None) -> None:
    """Add the pages to an app. NiceGUI keeps them in globals, so a process can do this only once."""

    def add(path: str, page: Page) -> None:
        @ui.page(path, response_timeout=120)
        async def build(request: Request) -> None:
            ui.colors(
                primary="#2f81f7", dark="#1a212b", positive="#17803d", negative="#c62828", warning="#f5b83d"
            )
            session = PageSession(app.state.station, credential(request), simulation)
            # The browser gets the page at its first `await`, and must not take taps while it is half built.
            with Shell(session, path).body.classes("loading") as body:
                try:
                    await page(session, request)
                except DraftError as error:
                    job = request.query_params.get("job") or session.station.jobs.current().name
                    with nothing_here("edit_off", str(error), "Undo its changes, or discard it."):
                        DraftBar(session, job, _reload)
                except PartsightError as error:
                    nothing_here("block", without_commands(str(error)), "")
                finally:
                    body.classes(remove="loading")

    for path, page in _PAGES.items():
        add(path, page)
    app.add_api_route(CSV, history.download, include_in_schema=False)
    for style in sorted(_STATIC.glob("*.css"), key=lambda style: (style.stem != "screen", style)):
        ui.add_css(style, shared=True)
    ui.run_with(
        app,
        title="Partsight",
        favicon=_ICON,
        dark=True,
        language="en-US",
        tailwind=False,
        binding_refresh_interval=None,
        reconnect_timeout=15,
        message_history_length=60,  # each message may hold a picture
        gzip_middleware_factory=None,  # the cores are the line's
        show_welcome_message=False,
    )
