"""What several routes take, and how an image goes back."""

import io
from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

from fastapi import Depends, Path, Query, Request, Response
from pydantic import StringConstraints

from partsight.errors import ImageError
from partsight.jobs.items import Annotation
from partsight.jobs.teaching.regions import parse_region
from partsight.jobs.teaching.teach import known_view
from partsight.pipeline.capture import clean_serial
from partsight.result import Box
from partsight.station.history.parts import LAST_ID
from partsight.station.runtime.frames import Frame, Frames

Id = Annotated[int, Path(ge=1, le=LAST_ID)]
Number = Annotated[int, Query(ge=0, le=LAST_ID)]
Most = Annotated[int, Query(ge=1, le=1000)]
Name = Annotated[str, StringConstraints(max_length=200)]

_FILE = {"type": "string", "format": "binary"}
_ONE_FILE = {"application/octet-stream": {"schema": _FILE}}
IMAGE_BODY: dict[str, Any] = {
    "requestBody": {
        "description": "The image file itself, not a form.",
        "required": True,
        "content": _ONE_FILE,
    }
}
CAPTURE_BODY: dict[str, Any] = {
    "requestBody": {
        "description": "The image file itself, or a form with a file for each view under the view's name.",
        "required": True,
        "content": _ONE_FILE
        | {"multipart/form-data": {"schema": {"type": "object", "additionalProperties": _FILE}}},
    }
}
_MOST_VIEWS = 16
_MEDIA_TYPES = {b"\x89P": "image/png", b"\xff\xd8": "image/jpeg", b"BM": "image/bmp"}


def _is_form(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("multipart/")


async def _body(request: Request) -> bytes:
    if _is_form(request):
        raise ImageError("Send the image file as the body, not in a form: curl --data-binary @part.png")
    body = io.BytesIO()  # `request.body()` would hold the pieces and their join at once
    async for piece in request.stream():
        body.write(piece)
    return body.getvalue()


async def _capture(request: Request) -> Frames:
    if not _is_form(request):
        return await _body(request)
    frames: dict[str, Frame] = {}
    async with request.form(max_files=_MOST_VIEWS, max_fields=_MOST_VIEWS) as form:
        for name, file in form.multi_items():
            if isinstance(file, str):
                raise ImageError(f"The field {name!r} is not a file. Send each view as in -F top=@top.png")
            if (view := known_view(name)) in frames:
                raise ImageError(f"The view {view} was sent twice.")
            frames[view] = await file.read()
    if not frames:
        raise ImageError("The form holds no image.")
    return frames


async def _serial(
    serial: Annotated[str | None, Query(description="Up to 64 characters.")] = None,
) -> str | None:
    return clean_serial(serial)


async def _place(
    part: Annotated[
        int | None, Query(ge=0, le=10**6, description="The `index` of one part of a tray.")
    ] = None,
) -> int | None:
    return None if part is None else part + 1


class Marks(NamedTuple):
    """What a lesson marks on its image."""

    box: Box | None  # if that is all that was marked
    regions: Sequence[Annotation]


async def _marks(
    box: Annotated[
        list[Annotated[str, StringConstraints(pattern=r"^(.+=)?[0-9]{1,9}(,[0-9]{1,9}){3}$")]] | None,
        Query(description="[NAME=]X,Y,W,H in pixels. Repeatable."),
    ] = None,
    polygon: Annotated[list[str] | None, Query(description="[NAME=]X,Y,X,Y,X,Y... Repeatable.")] = None,
) -> Marks:
    regions = [parse_region(text, False) for text in box or []]
    if len(regions) == 1 and not (regions[0].label or polygon):
        return Marks(regions[0].box, ())
    return Marks(None, regions + [parse_region(text, True) for text in polygon or []])


ImageBody = Annotated[bytes, Depends(_body)]
CaptureBody = Annotated[Frames, Depends(_capture)]
Serial = Annotated[str | None, Depends(_serial)]
Place = Annotated[int | None, Depends(_place)]
MarksQuery = Annotated[Marks, Depends(_marks)]


def image_response(data: bytes) -> Response:
    """Return an image file under the media type of its format."""
    return Response(data, media_type=_MEDIA_TYPES.get(data[:2], "application/octet-stream"))
