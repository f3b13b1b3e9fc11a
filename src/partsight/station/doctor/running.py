"""Checks of a running station. It is asked how it is; its cameras, links and cores are left to it."""

import json
import ssl
from collections.abc import Iterator
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import urlsplit

from partsight.station.accounts.access import TOKEN_VARIABLE
from partsight.station.accounts.certificate import CERTIFICATE_FILE
from partsight.station.doctor.cycle import check_cycle
from partsight.station.doctor.diagnosis import Diagnosis
from partsight.station.faults import Fault
from partsight.station.history.parts import Filter
from partsight.station.history.records import iso_time
from partsight.station.runtime.serving import address
from partsight.station.station import Station

_PATIENCE = 10  # seconds
_RECENT_PARTS = 200
_SEE_THE_MANUAL = "docs/troubleshooting.md has the causes of each error code and alarm."
_CONNECTIONS = {
    "camera": ("camera", "Check its power and its cable. The station reconnects by itself."),
    "plc": ("PLC", "Check the cable, and that the PLC is in run mode and counts its heartbeat up."),
    "mqtt": ("MQTT", "Check the broker. Results wait on disk until it is back."),
}


def check_running(station: Station, token: str) -> Iterator[Diagnosis]:
    """Ask the station over HTTP, and read its recent cycle times. With a `token` it tells more."""
    url = station.database.recall("address", address(station.settings.http))
    try:
        health = _get(station, url, "/health")
        status = _get(station, url, "/api/status", token) if token else {}
    except (OSError, HTTPException, ValueError) as error:
        remedy = "If it is still loading its job, try again. Otherwise read its log, and restart it."
        yield Diagnosis("problem", "station", f"It runs, but does not answer at {url}: {error}", remedy)
    else:
        if health.get("status") != "ok":
            yield Diagnosis("problem", "station", "Its inspection loop has stalled", "Restart it.")
        elif "ready" in status:
            yield from _from_status(status)
        else:
            yield _from_health(station, health["ready"], was_refused=bool(token))
    yield _recent_cycles(station)


def _from_status(status: dict[str, Any]) -> Iterator[Diagnosis]:
    if status["ready"]:
        yield Diagnosis("ok", "station", f"It is ready, with {status['job']}, revision {status['revision']}")
    else:
        text = f"It is not ready, with error code {status['error_code']}: {status['problem']}"
        yield Diagnosis("problem", "station", text, _SEE_THE_MANUAL)
    for key, (topic, remedy) in _CONNECTIONS.items():
        if status[key] == "connected":
            yield Diagnosis("ok", topic, "It is connected")
        elif status[key] == "lost":
            yield Diagnosis("problem", topic, "The connection is lost", remedy)
    for alarm in status["alarms"]:
        yield Diagnosis("warning", "alarm", f"{alarm['name']}: {alarm['text']}", _SEE_THE_MANUAL)


def _from_health(station: Station, is_ready: bool, was_refused: bool) -> Diagnosis:
    more = f"Set {TOKEN_VARIABLE} to a {'valid ' * was_refused}token to see each connection and alarm."
    if is_ready:
        text = "It is ready, so its job, its cameras and any PLC link work"
        return Diagnosis("warning" if was_refused else "ok", "station", text, more)
    text = "It is not ready"
    for alarm in station.audit.entries(most=1, action="alarm"):
        text += f". Its last alarm, at {iso_time(alarm.time)}, was {alarm.detail}"
    return Diagnosis("problem", "station", text, f"The screen says why. {more}")


def _recent_cycles(station: Station) -> Diagnosis:
    times = {
        record.capture: record.cycle_ms
        for record in station.history.search(Filter(job=station.jobs.starting_job()), _RECENT_PARTS)
        if record.source not in ("upload", "backlog") and record.fault in (Fault.NONE, Fault.LATE)
    }
    if not times:
        remedy = "Send some parts, or stop the station and run this again."
        return Diagnosis("warning", "cycle time", "The job has not judged a part from a camera yet", remedy)
    return check_cycle(station.settings, list(times.values()), f"on the last {len(times)} parts")


def _get(station: Station, url: str, path: str, token: str = "") -> dict[str, Any]:
    """Unlike urllib, this uses no proxy and follows no redirect, so the token goes only to the station."""
    address, settings = urlsplit(url), station.settings
    connection = HTTPConnection(address.netloc, timeout=_PATIENCE)
    if address.scheme == "https":
        # Only the station's own certificate is trusted, whichever of its names the address has.
        certificate = settings.http.certificate or settings.data / CERTIFICATE_FILE
        trust = ssl.create_default_context(cafile=certificate)
        trust.check_hostname, trust.verify_flags = False, ssl.VERIFY_X509_PARTIAL_CHAIN
        connection = HTTPSConnection(address.netloc, timeout=_PATIENCE, context=trust)
    with closing(connection):
        connection.request("GET", path, headers={"Authorization": f"Bearer {token}"} if token else {})
        return json.load(connection.getresponse())
