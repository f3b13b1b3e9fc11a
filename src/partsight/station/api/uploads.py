"""A bound on the memory that the bodies of all API requests take together."""

import asyncio

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_SMALL = 65_536  # bytes; settings and commands get through however many images are under way
_SILENCE = 30  # seconds after which a stalled sender gives up its share


class UploadBudget:
    """Answers 503 to a body that would not fit beside those under way, without reading it."""

    def __init__(self, app: ASGIApp, most_bytes: int) -> None:
        self._app, self._free = app, most_bytes
        self._most = most_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Imported jobs, and files that are dropped on the screen, go to disk as they come.
        if scope["type"] != "http" or not scope["path"].startswith("/api/") or scope["path"] == "/api/jobs":
            await self._app(scope, receive, send)
            return
        length = Headers(scope=scope).get("content-length", "")
        declared = int(length) if length.isdecimal() else 0
        reserved = received = 0
        complete = False

        def reserve(size: int) -> None:
            nonlocal reserved
            if max(reserved, _SMALL) < size <= self._most:  # a larger one is refused for its size
                if size - reserved > self._free:
                    raise HTTPException(503, "Too many uploads are under way.", {"Retry-After": "1"})
                self._free, reserved = self._free - (size - reserved), size

        async def receive_within_budget() -> Message:
            nonlocal received, complete
            if complete:  # a streamed reply is listening for a disconnect
                return await receive()
            reserve(declared)
            try:
                message = await asyncio.wait_for(receive(), _SILENCE)
            except TimeoutError:
                raise HTTPException(408, "The rest of the upload did not come.") from None
            received, complete = received + len(message.get("body", b"")), not message.get("more_body")
            reserve(received)
            return message

        try:
            await self._app(scope, receive_within_budget, send)
        finally:
            self._free += reserved
