"""Downloading a backup of the running station."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from tempfile import TemporaryFile

from fastapi import APIRouter, Request
from fastapi.responses import StreamingResponse

from partsight.station.api.guard import Caller, TheStation
from partsight.station.history.backup import backup_name, write_backup

router = APIRouter(prefix="/api", tags=["backup"])
_PIECE_BYTES = 2**20


@router.get("/backup")
def backup(request: Request, station: TheStation, caller: Caller, images: bool = True) -> StreamingResponse:
    """A ZIP file of the settings, jobs and records, for `partsight restore`."""
    caller.must_be_engineer("back up the station")
    station.audit.add(caller.name, "backup", "asked for a download")
    with ExitStack() as stack:
        file = stack.enter_context(TemporaryFile(dir=station.settings.data))
        write_backup(station.settings, request.app.state.settings_file, file, images)
        closing = stack.pop_all()

    def pieces() -> Iterator[bytes]:
        with closing:
            file.seek(0)
            yield from iter(partial(file.read, _PIECE_BYTES), b"")

    headers = {
        "Content-Disposition": f'attachment; filename="{backup_name()}"',
        "Content-Length": str(file.tell()),
    }
    return StreamingResponse(pieces(), headers=headers, media_type="application/zip")
