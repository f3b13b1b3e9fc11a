"""Replying with a file that is written first, so that a failure still gets its status and message."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO
from urllib.parse import quote

from fastapi.responses import StreamingResponse

_PIECE_BYTES = 2**20


def zip_response(name: str, write: Callable[[IO[bytes]], None], folder: Path) -> StreamingResponse:
    """Return what `write` puts into a temporary file in `folder`, as a download."""
    with ExitStack() as stack:  # on Windows the file has a name, whose dot keeps it out of a backup
        write(file := stack.enter_context(TemporaryFile(prefix=".", dir=folder)))
        closing = stack.pop_all()

    def pieces() -> Iterator[bytes]:
        with closing:
            file.seek(0)
            yield from iter(partial(file.read, _PIECE_BYTES), b"")

    named = f'filename="{name}"' if quote(name) == name else f"filename*=utf-8''{quote(name)}"
    headers = {"Content-Disposition": f"attachment; {named}", "Content-Length": str(file.tell())}
    return StreamingResponse(pieces(), headers=headers, media_type="application/zip")
