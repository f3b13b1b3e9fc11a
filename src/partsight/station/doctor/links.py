"""Checks of a stopped station's ports and links. Nothing is written to a PLC or published to a broker."""

import errno
import os
import socket
import time
from collections.abc import Iterator
from contextlib import suppress

from partsight.errors import PartsightError
from partsight.extras import import_extra
from partsight.station.doctor.diagnosis import Diagnosis
from partsight.station.links.client import LinkClient
from partsight.station.links.registry import plc_links
from partsight.station.links.settings import MqttSettings
from partsight.station.links.signals import Commands
from partsight.station.station import Station

_PATIENCE = 5  # seconds
_BIND_REMEDIES = {
    errno.EADDRINUSE: "Stop the program that has this port, or set another `port`.",
    errno.EACCES: "This user may not open that port. Set a `port` above 1023, or grant the right.",
}


def check_links(station: Station) -> Iterator[Diagnosis]:
    """Check that the station could open its ports, and can reach its PLC and its broker."""
    settings = station.settings
    yield _check_port("HTTP", settings.http.host, settings.http.port)
    try:
        for link in plc_links(settings, station.handshake) if station.handshake else ():
            if isinstance(link, LinkClient):
                yield _check_controller(link)
            else:
                yield _check_port(link.name, link.host, link.port)
    except PartsightError as error:
        yield Diagnosis("problem", "PLC", "The link cannot be set up", str(error))
    if settings.mqtt:
        yield _check_broker(settings.mqtt)


def _check_port(name: str, host: str, port: int) -> Diagnosis:
    """Bind the port without listening on it, so that no PLC can connect."""
    try:
        with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            # As the station's servers do, so that the connections of its last run do not count.
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name == "posix")
            probe.bind((host, port))
    except OSError as error:
        remedy = _BIND_REMEDIES.get(error.errno or 0, "Set `host` to one of this PC's own addresses.")
        return Diagnosis("problem", name, f"It cannot listen on {host}:{port}: {error.strerror}", remedy)
    return Diagnosis("ok", name, f"It can listen on {host}:{port}")


def _check_controller(link: LinkClient) -> Diagnosis:
    where = f"The controller at {link.host}:{link.port}"
    try:
        link.connect()
        link.layout.commands_in(link.read_commands(link.layout.size(Commands)))
    except Exception as error:  # the clients' libraries have no common base for their errors
        remedy = "Check the cable, the table's address and slot, and that the PLC has the station's data."
        return Diagnosis("problem", link.name, f"{where} cannot be used: {error or repr(error)}", remedy)
    finally:
        with suppress(Exception):
            link.disconnect()
    return Diagnosis("ok", link.name, f"{where} answers, and has the station's commands")


def _check_broker(settings: MqttSettings) -> Diagnosis:
    where = f"The broker at {settings.host}:{settings.broker_port}"
    try:
        _sign_in(settings)
    except PartsightError as error:
        return Diagnosis("problem", "MQTT", "The link cannot be set up", str(error))
    except (OSError, ValueError) as error:
        remedy = "Check `host`, `port`, the credentials and the TLS files under [mqtt]. Results wait on disk."
        return Diagnosis("problem", "MQTT", f"{where} cannot be used: {error}", remedy)
    return Diagnosis("ok", "MQTT", f"{where} accepts the station")


def _sign_in(settings: MqttSettings) -> None:
    """Connect without a last will, so that subscribers hear nothing of it."""
    paho, replies = import_extra("paho.mqtt.client", "mqtt"), []
    # With the station's own ID, the broker would drop a station that still runs on another PC.
    client_id = settings.client_id and f"{settings.client_id}-doctor"
    client = paho.Client(paho.CallbackAPIVersion.VERSION2, client_id, protocol=paho.MQTTv5)
    client.on_connect = lambda _, __, ___, reason, ____: replies.append(reason)
    client.username_pw_set(settings.user, settings.password and settings.password.get_secret_value())
    if settings.uses_tls:
        client.tls_set(settings.authority, settings.certificate, settings.key, keyfile_password="")
    client.connect(settings.host, settings.broker_port, _PATIENCE)
    deadline = time.perf_counter() + _PATIENCE
    while not (client.loop(0.1) or replies) and time.perf_counter() < deadline:
        pass
    client.disconnect()
    if not replies or replies[0].is_failure:
        raise ConnectionError(replies[0] if replies else "it does not answer as an MQTT 5 broker")
