"""Inspecting, and the state of the line."""

import asyncio

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from partsight.images import encode_png
from partsight.jobs.teaching.teach import known_view
from partsight.station.api.guard import Caller, TheStation
from partsight.station.api.inputs import CAPTURE_BODY, CaptureBody, Name, Serial, image_response
from partsight.station.api.metrics import Metrics
from partsight.station.station import StationStatus

router = APIRouter(tags=["line"])


@router.get("/health", openapi_extra={"security": []})
async def health(station: TheStation) -> JSONResponse:
    """200 while the inspection loop turns, otherwise 503. `ready` says whether a part could be judged."""
    alive = station.loop.is_alive
    return JSONResponse(
        {"status": "ok" if alive else "stalled", "ready": alive and station.status().ready},
        200 if alive else 503,
    )


@router.post("/api/inspect", openapi_extra=CAPTURE_BODY)
async def inspect(
    station: TheStation, image: CaptureBody, serial: Serial, part_id: Name | None = None
) -> JSONResponse:
    """Inspect the body. An unreadable image or a missing view gives the verdict `error`."""
    # Not in the other routes' threads, where a crowd of uploads would keep a trigger waiting.
    inspected = await asyncio.to_thread(station.loop.inspect, image, part_id, serial)
    return JSONResponse(inspected.to_dict())


@router.post("/api/trigger")
def trigger(station: TheStation, serial: Serial, part_id: Name | None = None) -> JSONResponse:
    """Take a frame from each camera, and inspect them."""
    return JSONResponse(station.loop.trigger(part_id, serial).to_dict())


@router.post("/api/capture")
def capture(station: TheStation, view: Name | None = None) -> Response:
    """A fresh frame of one view as a PNG file, without inspecting it."""
    return image_response(encode_png(station.loop.capture(view=view and known_view(view))))


@router.get("/api/status")
def status(station: TheStation) -> StationStatus:
    """The job, its revision, the connections and the alarms."""
    return station.status()


@router.post("/api/alarms/acknowledge", status_code=204)
def acknowledge(station: TheStation, caller: Caller) -> None:
    """Clear the alarms. One whose cause remains rings again."""
    station.alarms.acknowledge(caller)


@router.get("/metrics")
def metrics(station: TheStation) -> Response:
    """For Prometheus. Counters run from the station's start."""
    return Response(generate_latest(Metrics(station)), media_type=CONTENT_TYPE_LATEST)
