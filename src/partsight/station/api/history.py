"""Searching, counting and exporting past parts, and the audit trail."""

import math
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Response
from fastapi.responses import JSONResponse, StreamingResponse

from partsight.pipeline.capture import LONGEST_SERIAL
from partsight.result import Verdict
from partsight.station.api.guard import TheStation
from partsight.station.api.inputs import Id, Most, Number, image_response
from partsight.station.history.audit import Entry
from partsight.station.history.parts import Filter

router = APIRouter(prefix="/api", tags=["history"])


async def _period(
    job: str | None = None, since: datetime | None = None, until: datetime | None = None
) -> tuple[str | None, float, float]:
    """A time without a zone is in UTC."""
    begin, end = (
        time.replace(tzinfo=time.tzinfo or UTC).timestamp() if time else None for time in (since, until)
    )
    return job, begin or 0, math.inf if end is None else end


Period = Annotated[tuple[str | None, float, float], Depends(_period)]


async def _filter(
    period: Period,
    verdict: Verdict | None = None,
    cause: str | None = None,
    part_id: str | None = None,
    number: Number | None = None,
    serial: Annotated[str | None, Query(max_length=LONGEST_SERIAL, description="Its beginning.")] = None,
) -> Filter:
    return Filter(period[0], verdict, cause, part_id, *period[1:], number, serial)


Search = Annotated[Filter, Depends(_filter)]


def csv_response(pieces: Iterator[bytes], name: str) -> StreamingResponse:
    """Return a CSV file that a browser saves under this name."""
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingResponse(pieces, headers=headers, media_type="text/csv")


@router.get("/parts")
def parts(
    station: TheStation, filter: Search, most: Most = 100, before: Number | None = None
) -> JSONResponse:
    """Past parts, the newest first. For the next page, give the last `id` as `before`."""
    return JSONResponse([record.to_dict() for record in station.history.search(filter, most, before)])


@router.get("/parts.csv")
def export(station: TheStation, filter: Search) -> StreamingResponse:
    """All the parts that match, as a CSV file."""
    return csv_response(station.history.csv(filter), "parts.csv")


@router.get("/parts/{id}")
def part(station: TheStation, id: Id) -> JSONResponse:
    return JSONResponse(station.history.get(id).to_dict())


@router.get("/parts/{id}/capture")
def capture(station: TheStation, id: Id) -> JSONResponse:
    """All the parts that were captured together with this one, in the order of their places."""
    return JSONResponse([record.to_dict() for record in station.history.capture(id)])


@router.get("/parts/{id}/image")
def part_image(station: TheStation, id: Id, view: str | None = None) -> Response:
    """The image of one view, by default the first. For a part of a tray it is the whole tray."""
    return image_response(station.recorder.image(id, view))


@router.get("/totals")
def totals(
    station: TheStation, period: Period, step: Annotated[int, Query(le=10**8)] = 3600
) -> dict[str, Any]:
    """Counts, their trend in steps of `step` seconds, and why parts did not pass."""
    totals = station.history.totals
    return {
        "counts": totals.counts(*period),
        "trend": totals.trend(*period, step),
        "causes": totals.causes(*period),
    }


@router.get("/audit")
def audit(
    station: TheStation, most: Most = 100, before: Number | None = None, action: str | None = None
) -> list[Entry]:
    """Who did what, the newest first."""
    return station.audit.entries(most, before, action)
