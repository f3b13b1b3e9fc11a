"""Drawing and setting the landmarks and checks of one measuring task, in a job's draft."""

from functools import partial

from fastapi import Request
from nicegui import run, ui

from partsight.jobs.teaching.drawing import first_task, new_task
from partsight.jobs.teaching.measuring import follow_part, settings_of
from partsight.jobs.teaching.teach import known_view
from partsight.screen.measuring.canvas import MeasureCanvas
from partsight.screen.measuring.forms import check_form, landmark_form
from partsight.screen.measuring.readings import Reading, limits_text, spread_text, tone_of, value_text
from partsight.screen.measuring.scale import scale_form, scale_text
from partsight.screen.measuring.tools import TOOLS, draw_landmark, pick_check, propose_checks
from partsight.screen.session import PageSession
from partsight.screen.setup.task_settings import SettingsSheet
from partsight.screen.widgets import (
    SHAPES,
    address_of,
    button,
    card,
    field,
    group,
    link_button,
    no_job,
    note,
    text,
)
from partsight.tasks.measure.landmarks import Missing


async def show(session: PageSession, request: Request) -> None:
    """Build the page for the `job` and `task` in the address. Without a task, it adds one to the `view`."""
    session.person().must_be_engineer("set up a job")
    query, active = request.query_params, session.station.jobs.active
    if not (job := query.get("job") or (active and active.name)):
        no_job(session.person())
        return
    snapshot = await run.io_bound(session.draft, job)
    if task := query.get("task"):
        view = settings_of(snapshot.contents, task).view_name
    else:
        view = known_view(query.get("view") or snapshot.views[0])
        task = new_task(snapshot.contents, "measure", view)["task"]
    await MeasureCanvas(session, job, task, view, snapshot, _overview).close_panel()


def _overview(canvas: MeasureCanvas) -> None:
    reading = canvas.reading
    with group("spread"):
        link_button("Back to Setup", address_of("/setup", job=canvas.job), "arrow_back", "legend")
        with group("grow"):
            text(canvas.task if reading else "New task", "one-line task-name")
            text(canvas.job, "one-line quiet")
        if reading:
            button("", partial(_open_settings, canvas), "settings").props('aria-label="Task settings"')
    with group("tools"):
        tools = [("Propose", "auto_fix_high", propose_checks)]
        tools += [(tool.name, tool.icon, partial(draw_landmark, shape, "")) for shape, tool in TOOLS.items()]
        for name, icon, panel in tools:
            tool_button = button(name, partial(canvas.open_panel, panel, True), icon).props("stack")
            tool_button.enabled = bool(canvas.image)
        new_check = button("New check", partial(canvas.open_panel, pick_check), "add").props("stack")
        new_check.enabled = bool(reading and reading.task.settings.landmarks)
    if reading:
        _warnings(canvas, reading)
        _checks(canvas, reading)
    else:
        with card():
            typed = field("Name of the task", canvas.new_name)
            typed.on_value_change(lambda: setattr(canvas, "new_name", typed.value or ""))
            text("Press Propose to let it find the part's size and holes, or draw what to measure.")
            if not first_task(canvas.snapshot.contents, "gives_pose", canvas.view):
                note(
                    "If parts move, add Locate under Setup first. Only an outline is found without it.",
                    "info",
                )


def _open_settings(canvas: MeasureCanvas) -> None:
    SettingsSheet(canvas.dialog, canvas.snapshot.tasks, canvas.task, {}, canvas.apply)


def _warnings(canvas: MeasureCanvas, reading: Reading) -> None:
    settings = reading.task.settings
    if reading.problem:
        note(reading.problem, "fail")
    for name, mark in reading.landmarks.items():
        if isinstance(mark, Missing) and mark.cause:
            note(f"{name} is not found, since {mark.cause}.", "fail")
    if not settings.follows and first_task(canvas.snapshot.contents, "gives_pose", canvas.view):
        with card(classes="spread"):
            note("The part is located, but this task stays in place.", "review")
            follow = partial(canvas.apply, lambda job, by: follow_part(job, canvas.task, by))
            button("Follow the part", follow, look="primary legend")
    elif not settings.follows and settings.has_geometry:
        note("These landmarks stay in place. If parts move, add Locate under Setup.", "info")


def _checks(canvas: MeasureCanvas, reading: Reading) -> None:
    settings = reading.task.settings
    needs_no_scale = [check.colour or check.angle for check in settings.checks.values()]
    if settings.to_mm or not (needs_no_scale and all(needs_no_scale)):
        with group("spread"):
            note(scale_text(settings), "info" if settings.to_mm else "review")
            button("Set the scale", partial(canvas.open_panel, scale_form), "straighten", "small legend")
    if reading.task.lacks_limits:
        with group("spread"):
            note("Nothing passes yet", "review")
            button("Set tolerances", partial(_open_settings, canvas), "tune", "small legend")
    with card(classes="list checks"):
        for measured in reading.result.measurements:
            tone = tone_of(measured)
            with ui.element("button").classes(f"plain check {tone}") as row:
                ui.icon(SHAPES[tone])
                text(measured.name, "name one-line")
                text(value_text(measured), "value")
                text(limits_text(measured), "whole-row " + ("unset" if measured.low is None else "quiet"))
                text(spread_text(reading.task, measured.name), "whole-row quiet")
            row.on("click", partial(canvas.open_panel, partial(check_form, measured.name)), [])
        if not settings.checks:
            text("There is no check yet. Press New check, and pick its landmarks.", "quiet")
        if settings.landmarks:
            text("Landmarks", "title")
        with group("chips"):
            for name, landmark in settings.landmarks.items():
                look = "small bad" if isinstance(reading.landmarks.get(name), Missing) else "small"
                button(
                    name,
                    partial(canvas.open_panel, partial(landmark_form, name)),
                    TOOLS[landmark.shape].icon,
                    look,
                )
