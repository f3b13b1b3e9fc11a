"""Running a station and its HTTP API until it is told to stop."""

import asyncio
import ctypes
import gc
import signal
import socket
import ssl
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from weakref import WeakSet

import uvicorn
from fastapi import FastAPI
from threadpoolctl import threadpool_limits

from partsight.station.accounts.access import CREDENTIALS_FILE, FIRST_ACCOUNT, TOKEN_VARIABLE, Person
from partsight.station.accounts.certificate import fingerprint, own_certificate
from partsight.station.api.app import create_app
from partsight.station.api.guard import SIGN_IN
from partsight.station.faults import StationError, StorageError
from partsight.station.history.running import is_running
from partsight.station.runtime.heap import share_one_heap
from partsight.station.runtime.logs import queued_stderr
from partsight.station.settings import HttpSettings
from partsight.station.station import Station

_STOP_SIGNALS = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGBREAK")]
_IS_WINDOWS = sys.platform == "win32"
_SWITCH_INTERVAL = 0.001 if _IS_WINDOWS else 0.0005  # seconds; Windows rounds down to whole milliseconds
_MOST_CONNECTIONS = 500  # on Windows, where `select` takes 512 sockets
_ADDRESS = "address"


def address(settings: HttpSettings, port: int | None = None) -> str:
    """Return the URL at which this PC reaches the station."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    scheme = "https" if settings.uses_tls else "http"
    return f"{scheme}://{f'[{host}]' if ':' in host else host}:{port or settings.port}"


def sign_in_link(station: Station, by: Person, name: str = FIRST_ACCOUNT, url: str | None = None) -> str:
    """Return a link that signs one browser in, within ten minutes."""
    if not url and is_running(station.settings.data):
        url = station.database.recall(_ADDRESS)  # `run --port` may have overruled the settings
    return f"{url or address(station.settings.http)}{SIGN_IN}?link={station.accounts.issue(by, name, 'link')}"


def serve(
    station: Station,
    say: Callable[[str], None],
    add_pages: Callable[[FastAPI], None],
    on_start: Callable[[str], None] = lambda url: None,
    settings_file: Path | None = None,
) -> None:
    """Start the station, and return after Ctrl-C or SIGTERM. `on_start` is given its address."""
    share_one_heap()
    if sys.platform == "win32":  # or each timed wait, such as that between polls of a PLC, takes 15.6 ms
        ctypes.WinDLL("winmm").timeBeginPeriod(1)
    settings, own = station.settings.http, None
    if settings.uses_tls and not settings.certificate:
        own, key = own_certificate(station.settings.data, settings.host)
        settings = settings.model_copy(update={"certificate": own, "key": key})
    add_pages(app := create_app(station, settings_file))
    server = uvicorn.Server(_config(app, settings))
    # uvicorn raises the signal again once it has stopped; the station has yet to.
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: setattr(server, "should_exit", True))
    with queued_stderr(), _bound(settings) as listener:
        url = address(settings, listener.getsockname()[1])
        note = station.settings.data / CREDENTIALS_FILE
        station.accounts.create_first(note)
        # Or a BLAS thread spins after each part, and takes a whole core.
        with station, threadpool_limits(1, "blas"):
            with suppress(StorageError):  # the disk's alarm will tell of it
                station.database.remember(_ADDRESS, url)
            # So that no part waits for a lesson's thread, or for a collection of all that was loaded.
            sys.setswitchinterval(_SWITCH_INTERVAL)
            gc.freeze()
            say(f"Serving {station.status().job or 'no job yet'} at {url}")
            for link in station.links:
                say(f"{link.name} at {link.host}:{link.port}")
            if own:
                say(f"Its self-signed certificate is {own}, with the SHA-256 fingerprint {fingerprint(own)}")
            if note.exists():
                say(
                    f"A password and a token are in {note}. Copy both, as it is deleted when either is "
                    f"first used. {TOKEN_VARIABLE} works too, if it is set."
                )
            on_start(url)
            _run(server, listener)
    say("Stopped.")


class _LimitedListener(socket.socket):
    """Hangs up on connections past the limit, since one too many would end the event loop."""

    def __init__(self, listener: socket.socket) -> None:
        super().__init__(fileno=listener.detach())
        self._accepted: WeakSet[socket.socket] = WeakSet()

    def accept(self) -> tuple[socket.socket, Any]:
        connection, peer = super().accept()
        if sum(other.fileno() >= 0 for other in self._accepted) >= _MOST_CONNECTIONS:
            connection.close()
            raise ConnectionAbortedError
        self._accepted.add(connection)
        return connection, peer


def _run(server: uvicorn.Server, listener: socket.socket) -> None:
    if not _IS_WINDOWS:
        server.run([listener])
        return
    # The Proactor loop, which uvicorn would choose, closes its listener at one failed accept (CPython 93821).
    with (
        asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner,
        _LimitedListener(listener) as limited,
    ):
        runner.run(server.serve([limited]))


def _config(app: FastAPI, settings: HttpSettings) -> uvicorn.Config:
    config = uvicorn.Config(
        app,
        ssl_certfile=settings.certificate,
        ssl_keyfile=settings.key,
        log_config=None,
        access_log=False,  # a sign-in link's secret is in its address
        proxy_headers=False,
        ws_per_message_deflate=False,  # the pages' messages are mostly JPEG
        server_header=False,
        timeout_graceful_shutdown=5,
    )
    try:
        config.load()
    except (ssl.SSLError, OSError) as error:
        raise StationError(
            f"Cannot load {settings.certificate} and {settings.key} as PEM: {error}"
        ) from error
    return config


def _bound(settings: HttpSettings) -> socket.socket:
    """The port is bound before the job is loaded, so that one in use is reported at once."""
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        raise StationError(f"Cannot listen on {settings.host}:{settings.port}: {error.strerror}.") from error
    # Without this, each reply's body waits 40 ms for its header to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
