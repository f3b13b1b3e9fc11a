"""Running a station and its HTTP API until it is told to stop."""

import gc
import signal
import socket
import ssl
import sys
from collections.abc import Callable

import uvicorn
from fastapi import FastAPI
from threadpoolctl import threadpool_limits

from partsight.station.accounts.access import CREDENTIALS_FILE, FIRST_ACCOUNT, TOKEN_VARIABLE, Person
from partsight.station.accounts.certificate import fingerprint, own_certificate
from partsight.station.api.app import create_app
from partsight.station.api.guard import SIGN_IN
from partsight.station.faults import StationError
from partsight.station.runtime.heap import share_one_heap
from partsight.station.runtime.logs import queued_stderr
from partsight.station.settings import HttpSettings
from partsight.station.station import Station

_STOP_SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGBREAK")]


def address(settings: HttpSettings, port: int | None = None) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    scheme = "https" if settings.uses_tls else "http"
    return f"{scheme}://{f'[{host}]' if ':' in host else host}:{port or settings.port}"


def sign_in_link(station: Station, by: Person, name: str = FIRST_ACCOUNT, url: str | None = None) -> str:
    """It signs one browser in, within ten minutes."""
    return f"{url or address(station.settings.http)}{SIGN_IN}?link={station.accounts.issue(by, name, 'link')}"


def serve(
    station: Station,
    say: Callable[[str], None],
    add_pages: Callable[[FastAPI], None],
    on_start: Callable[[str], None] = lambda url: None,
) -> None:
    """Starts the station, and returns after Ctrl-C or SIGTERM. `on_start` is given its address."""
    share_one_heap()
    settings, own = station.settings.http, None
    if settings.uses_tls and not settings.certificate:
        own, key = own_certificate(station.settings.data, settings.host)
        settings = settings.model_copy(update={"certificate": own, "key": key})
    add_pages(app := create_app(station))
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
            # So that no part waits for a lesson's thread, or for a collection of all that was loaded.
            sys.setswitchinterval(0.0005)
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
            server.run([listener])
    say("Stopped.")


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
    """Before the job is loaded, so that a port in use is told at once."""
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        raise StationError(f"Cannot listen on {settings.host}:{settings.port}: {error.strerror}.") from error
    # Without this, each reply's body waits 40 ms for its header to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
