"""Teaching the active job, correcting it, and asking what a change would do."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Response
from fastapi.encoders import jsonable_encoder
from fastapi.responses import JSONResponse

from partsight.station.api.guard import Caller, TheStation
from partsight.station.api.inputs import (
    IMAGE_BODY,
    Id,
    ImageBody,
    MarksQuery,
    Most,
    Name,
    Number,
    Place,
    image_response,
)
from partsight.station.jobs.changes import LoggedChange
from partsight.station.jobs.corrections import Pending
from partsight.station.jobs.lessons import Taught, settings_change
from partsight.station.jobs.preview import Preview
from partsight.tasks.base import Example

router = APIRouter(prefix="/api", tags=["lessons"])
Settings = Annotated[
    dict[str, Any], Body(description="Keys of the task in job.toml; null restores a default.")
]


def _reply(taught: Taught) -> JSONResponse:
    fields = jsonable_encoder(taught)
    return JSONResponse((fields.pop("lesson") or {}) | fields, 202 if taught.pending else 200)


@router.post("/teach", openapi_extra=IMAGE_BODY)
def teach(
    station: TheStation,
    caller: Caller,
    image: ImageBody,
    label: str,
    marks: MarksQuery,
    place: Place,
    task: str | None = None,
    view: Name | None = None,
) -> JSONResponse:
    """Teach the image in the body. 202 means that it waits for an engineer."""
    box, regions = marks
    return _reply(station.teaching.teach(caller, image, label, box, task, None, None, regions, view, place))


@router.post("/parts/{id}/correct")
def correct(
    station: TheStation,
    caller: Caller,
    id: Id,
    label: str,
    marks: MarksQuery,
    task: str | None = None,
    view: Name | None = None,
) -> JSONResponse:
    """Teach a part of the history. 202 means that it waits for an engineer."""
    return _reply(station.teaching.correct(caller, id, label, marks.box, task, marks.regions, view))


@router.post("/undo")
def undo(station: TheStation, caller: Caller, to: Number | None = None) -> JSONResponse:
    """Take back the last change, or go back to the revision `to`."""
    return _reply(station.teaching.undo(caller, to))


@router.get("/changes")
def changes(station: TheStation, job: str | None = None, most: Most = 100) -> list[LoggedChange]:
    """What people have taught, changed and reviewed at this station, the newest first."""
    return station.teaching.changes.recent(job=job, most=most)


@router.post("/changes/{id}/undo")
def take_back(station: TheStation, caller: Caller, id: Id) -> JSONResponse:
    """Undo one change, also after later ones."""
    return _reply(station.teaching.take_back(caller, id))


@router.patch("/settings")
def configure(station: TheStation, caller: Caller, values: Settings, task: str | None = None) -> JSONResponse:
    """Set keys of a task in job.toml."""
    return _reply(station.teaching.configure(caller, task, values))


@router.get("/examples")
def examples(station: TheStation) -> tuple[Example, ...]:
    return station.jobs.current().newest.contents.examples


@router.delete("/examples/{id}")
def forget(station: TheStation, caller: Caller, id: Id) -> JSONResponse:
    return _reply(station.teaching.change(caller, lambda job: job.forget(id, by=caller.name)))


@router.patch("/examples/{id}/regions/{number}")
def rename_region(station: TheStation, caller: Caller, id: Id, number: Id, label: str) -> JSONResponse:
    """Give one region of an example another name. Regions count from 1."""
    return _reply(
        station.teaching.change(caller, lambda job: job.rename_region(id, number, label, by=caller.name))
    )


@router.delete("/examples/{id}/regions/{number}")
def forget_region(station: TheStation, caller: Caller, id: Id, number: Id) -> JSONResponse:
    return _reply(station.teaching.change(caller, lambda job: job.forget_region(id, number, by=caller.name)))


@router.get("/revisions")
def revisions(station: TheStation, most: Most = 100) -> JSONResponse:
    return JSONResponse(jsonable_encoder(station.jobs.current().job.revisions(most)))


@router.get("/queue")
def queue(station: TheStation) -> JSONResponse:
    """Doubtful parts, the most telling first."""
    return JSONResponse(jsonable_encoder(station.jobs.current().job.queue()))


@router.get("/queue/{id}/image")
def queued_image(station: TheStation, id: Id) -> Response:
    return image_response(station.jobs.current().job.queued_image(id))


@router.post("/queue/{id}/resolve")
def resolve(station: TheStation, caller: Caller, id: Id, label: str, marks: MarksQuery) -> JSONResponse:
    """Teach a doubtful part, and take it out of the queue."""
    return _reply(station.teaching.resolve(caller, id, label, marks.box, marks.regions))


@router.delete("/queue/{id}", status_code=204)
def dismiss(station: TheStation, caller: Caller, id: Id) -> None:
    """Drop a doubtful part without teaching it."""
    station.teaching.dismiss(caller, id)


@router.get("/corrections")
def waiting_corrections(station: TheStation) -> list[Pending]:
    return station.corrections.waiting()


@router.get("/corrections/{id}/image")
def correction_image(station: TheStation, id: Id) -> Response:
    return image_response(station.corrections.image(id))


@router.post("/corrections/{id}/approve")
def approve(station: TheStation, caller: Caller, id: Id) -> JSONResponse:
    """Teach a correction that waits."""
    return _reply(station.teaching.approve(caller, id))


@router.delete("/corrections/{id}", status_code=204)
def decline(station: TheStation, caller: Caller, id: Id) -> None:
    """Drop a correction that waits."""
    station.teaching.decline(caller, id)


@router.post("/preview/teach", openapi_extra=IMAGE_BODY)
def preview_lesson(
    station: TheStation,
    image: ImageBody,
    label: str,
    marks: MarksQuery,
    place: Place,
    task: str | None = None,
    view: Name | None = None,
    most: Most = 200,
) -> Preview:
    """Which past verdicts this lesson would change. Nothing is kept."""
    return station.teaching.preview_lesson(image, label, marks.box, task, most, marks.regions, view, place)


@router.post("/preview/settings")
def preview_settings(
    station: TheStation, caller: Caller, values: Settings, task: str | None = None, most: Most = 200
) -> Preview:
    """Which past verdicts these settings would change. Nothing is kept."""
    return station.teaching.preview(settings_change(task, values, caller.name), most)
