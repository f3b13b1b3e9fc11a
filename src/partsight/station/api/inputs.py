"""What several routes take, and how an image goes back."""

import io
from typing import Annotated, Any

from fastapi import Depends, Path, Query, Request, Response
from pydantic import StringConstraints

from partsight.errors import ImageError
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


async def _box(
    box: Annotated[
        str | None, Query(pattern=r"^[0-9]{1,9}(,[0-9]{1,9}){3}$", description="X,Y,W,H in pixels")
    ] = None,
) -> Box | None:
    if box is None:
        return None
    x, y, width, height = map(int, box.split(","))
    return x, y, width, height


ImageBody = Annotated[bytes, Depends(_body)]
BoxQuery = Annotated[Box | None, Depends(_box)]


def image_response(data: bytes) -> Response:
    return Response(data, media_type=_MEDIA_TYPES.get(data[:2], "application/octet-stream"))
