"""What several routes take, and how an image goes back."""

import io
from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

from fastapi import Depends, Path, Query, Request, Response
from pydantic import StringConstraints

from partsight.errors import ImageError
from partsight.jobs.items import Annotation
from partsight.jobs.teaching.regions import parse_region
from partsight.result import Box
from partsight.station.history.parts import LAST_ID

Id = Annotated[int, Path(ge=1, le=LAST_ID)]
Number = Annotated[int, Query(ge=0, le=LAST_ID)]
Most = Annotated[int, Query(ge=1, le=1000)]
Name = Annotated[str, StringConstraints(max_length=200)]

IMAGE_BODY: dict[str, Any] = {
    "requestBody": {
        "description": "The image file itself, not a form.",
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}
_MEDIA_TYPES = {b"\x89P": "image/png", b"\xff\xd8": "image/jpeg", b"BM": "image/bmp"}


async def _body(request: Request) -> bytes:
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise ImageError("Send the image file as the body, not in a form: curl --data-binary @part.png")
    body = io.BytesIO()  # `request.body()` would hold the pieces and their join at once
    async for piece in request.stream():
        body.write(piece)
    return body.getvalue()


class Marks(NamedTuple):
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
MarksQuery = Annotated[Marks, Depends(_marks)]


def image_response(data: bytes) -> Response:
    return Response(data, media_type=_MEDIA_TYPES.get(data[:2], "application/octet-stream"))
