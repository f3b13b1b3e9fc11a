"""The FastAPI app of a station."""

from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from partsight import __version__
from partsight.errors import PartsightError
from partsight.station.api import accounts, backup, history, jobs, lessons, line
from partsight.station.api.guard import Guard
from partsight.station.api.uploads import UploadBudget
from partsight.station.faults import Forbidden, NotFound, PartFault, is_disk_failure
from partsight.station.history.text import storable
from partsight.station.station import Station

_STATUS_CODES = {Forbidden: 403, NotFound: 404, PartFault: 503}
_LARGEST_UPLOADS_AT_ONCE = 2


def create_app(station: Station, settings_file: Path | None = None) -> FastAPI:
    """Return the HTTP API of a station. Its `settings_file` goes into backups."""
    upload_bytes = station.settings.http.upload_mb * 10**6
    app = FastAPI(
        title="Partsight",
        version=__version__,
        docs_url=None,  # both of FastAPI's pages load their scripts from the internet
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        max_body_size=upload_bytes,
        exception_handlers={PartsightError: _refuse, OSError: _refuse, RequestValidationError: _refuse_input},
    )
    app.state.station, app.state.settings_file = station, settings_file
    app.add_middleware(UploadBudget, most_bytes=_LARGEST_UPLOADS_AT_ONCE * upload_bytes)
    app.add_middleware(Guard, accounts=station.accounts)
    for module in (line, lessons, jobs, history, accounts, backup):
        app.include_router(module.router)
    describe = app.openapi

    def with_security() -> dict:
        schema = describe()
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return schema | {"security": [{"token": []}]}

    app.openapi = with_security  # type: ignore[method-assign]
    return app


async def _refuse(request: Request, error: PartsightError | OSError) -> JSONResponse:
    if is_disk_failure(error):
        return JSONResponse({"detail": storable(str(error))}, 507)
    if isinstance(error, OSError):
        raise error
    return JSONResponse({"detail": storable(str(error))}, _STATUS_CODES.get(type(error), 400))


async def _refuse_input(request: Request, errors: RequestValidationError) -> JSONResponse:
    """FastAPI's own reply would repeat the input, which may be a password."""
    problems = [f"{'.'.join(map(str, error['loc']))}: {error['msg']}" for error in errors.errors()]
    return JSONResponse({"detail": storable("; ".join(problems))}, 422)
