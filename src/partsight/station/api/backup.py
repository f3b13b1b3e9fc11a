"""Downloading a backup of the running station."""

from functools import partial

from fastapi import APIRouter, Request
from fastapi.responses import StreamingResponse

from partsight.station.api.downloads import zip_response
from partsight.station.api.guard import Caller, TheStation
from partsight.station.history.backup import backup_name, write_backup

router = APIRouter(prefix="/api", tags=["backup"])


@router.get("/backup")
def backup(request: Request, station: TheStation, caller: Caller, images: bool = True) -> StreamingResponse:
    """A ZIP file of the settings, jobs and records, for `partsight restore`."""
    caller.must_be_engineer("back up the station")
    station.audit.add(caller.name, "backup", "asked for a download")
    write = partial(write_backup, station.settings, request.app.state.settings_file, images=images)
    return zip_response(backup_name(), write, station.settings.data)
