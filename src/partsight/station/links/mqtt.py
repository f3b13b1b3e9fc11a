"""Results to an MQTT broker. The history is the outbox: a bookmark says how far the broker has it."""

import hashlib
import json
import secrets
import socket
import ssl
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from paho.mqtt.client import Client, MQTTv5, error_string
from paho.mqtt.enums import CallbackAPIVersion

from partsight.station.faults import StationError
from partsight.station.history.database import Database
from partsight.station.history.parts import History
from partsight.station.links.settings import MqttSettings

_BOOKMARK, _CLIENT_SEED = "delivered to MQTT", "seed of the MQTT client ID"
_MOST_IN_FLIGHT = 20
_KEEPALIVE = 15  # seconds; also how long the broker may take to answer


class MqttLink:
    """Each connection has a client of its own, as paho would resend old messages past the broker's limit."""

    def __init__(
        self, settings: MqttSettings, database: Database, history: History, recorded: threading.Event
    ) -> None:
        self._settings, self._database, self._history, self._recorded = settings, database, history, recorded
        self.delivered: int = database.recall(_BOOKMARK, history.last_id())
        database.remember(_BOOKMARK, self.delivered)
        self.client_id = settings.client_id or _default_client_id(database)
        self._tls = _tls_context(settings) if settings.uses_tls else None
        self._client: Client | None = None
        self._lock = threading.Lock()
        self._stopped = False

    @property
    def connected(self) -> bool:
        return bool((client := self._client) and client.is_connected())

    @property
    def waiting(self) -> int:
        """Return how many results the broker has yet to confirm."""
        return self._history.last_id() - self.delivered

    def start(self) -> None:
        """Let `deliver` connect."""
        self._stopped = False

    def stop(self) -> None:
        """Say that the station is offline, and disconnect. If that fails, the last will says it."""
        self._stopped = True
        if self._lock.acquire(timeout=2):
            with suppress(OSError, StationError):
                if client := self._client:
                    self._publish(client, "status", ["offline"], patience=2)
                    client.disconnect()
            self._drop()
            self._lock.release()

    def deliver(self) -> None:
        """Send the next results, or wait briefly for some. Raise while the broker is away or refuses them."""
        settings = self._settings
        with self._lock:
            if self._stopped:
                return
            self._recorded.clear()
            try:
                client = self._client or self._connect()
                records = self._history.after(self.delivered, self._window)
                self._publish(client, "result", [json.dumps(record.to_dict()) for record in records])
            except (OSError, ValueError) as error:
                self._drop()
                raise StationError(
                    f"The MQTT broker at {settings.host}:{settings.broker_port} cannot be used: "
                    f"{str(error).rstrip('.')}. Results wait on disk."
                ) from error
        if records:
            self._database.remember(_BOOKMARK, records[-1].id)
            self.delivered = records[-1].id or 0
        else:
            self._recorded.wait(0.1)

    def _connect(self) -> Client:
        settings = self._settings
        client = self._client = Client(CallbackAPIVersion.VERSION2, self.client_id, protocol=MQTTv5)
        if settings.user:
            client.username_pw_set(
                settings.user, settings.password.get_secret_value() if settings.password else None
            )
        if self._tls:
            client.tls_set_context(self._tls)
        client.will_set(f"{settings.topic}/status", "offline", qos=1, retain=True)
        self._refusal, self._window = "", _MOST_IN_FLIGHT
        self._replies: dict[int, Any] = {}
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        client.on_publish = lambda _, __, mid, reason, ___: self._replies.update({mid: reason})
        client.connect(settings.host, settings.broker_port, _KEEPALIVE)
        self._run_until(client, client.is_connected, _KEEPALIVE)
        with suppress(StationError):  # a broker may allow the results' topic only
            self._publish(client, "status", ["online"])
        return client

    def _publish(
        self, client: Client, topic: str, bodies: Sequence[str], patience: float = _KEEPALIVE
    ) -> None:
        """Return when the broker has confirmed them all, so that no more than these are ever in flight."""
        path, retain = f"{self._settings.topic}/{topic}", topic == "status"
        sent = {client.publish(path, body, qos=1, retain=retain).mid for body in bodies}
        self._run_until(client, lambda: sent <= self._replies.keys(), patience)
        if refusals := [reason for mid in sent if (reason := self._replies.pop(mid)).is_failure]:
            raise StationError(f"The MQTT broker refuses results: {refusals[0]}. Results wait on disk.")

    def _run_until(self, client: Client, condition: Callable[[], bool], patience: float) -> None:
        """Run the client's network loop, at least once so that it keeps the connection alive."""
        deadline = time.perf_counter() + patience
        while not (code := client.loop(0 if condition() else 0.1)):
            if condition():
                return
            if time.perf_counter() > deadline:
                raise TimeoutError("it does not answer")
        raise ConnectionError(self._refusal or error_string(code))

    def _on_connect(self, _: Client, __: object, ___: object, reason: Any, properties: Any) -> None:
        if reason.is_failure:
            self._refusal = f"it refuses the station: {reason}"
        # MQTT 5, 4.9: a broker disconnects a client that has more messages in flight than this.
        self._window = min(_MOST_IN_FLIGHT, getattr(properties, "ReceiveMaximum", _MOST_IN_FLIGHT))

    def _on_disconnect(self, _: Client, __: object, flags: Any, reason: Any, ___: object) -> None:
        if flags.is_disconnect_packet_from_server:
            self._refusal = f"it disconnects the station: {reason}"

    def _drop(self) -> None:
        client, self._client = self._client, None
        if client and (connection := client.socket()):
            connection.close()


def _default_client_id(database: Database) -> str:
    """Return an ID that lasts across restarts, and has the 23 letters and digits that every broker takes."""
    database.remember(_CLIENT_SEED, seed := database.recall(_CLIENT_SEED, secrets.token_hex()))
    # With the PC's name, so that a station that was copied to another PC does not push this one off.
    return "partsight" + hashlib.sha256(f"{seed} {socket.gethostname()}".encode()).hexdigest()[:14]


def _tls_context(settings: MqttSettings) -> ssl.SSLContext:
    try:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if settings.authority:
            context.load_verify_locations(settings.authority)
        else:
            context.load_default_certs()
        if settings.certificate:
            # With no password at all, OpenSSL would wait at the terminal for that of an encrypted key.
            context.load_cert_chain(settings.certificate, settings.key, password="")
    except OSError as error:
        files = " or ".join(
            str(path) for path in (settings.authority, settings.certificate, settings.key) if path
        )
        raise StationError(f"[mqtt] cannot load {files} as PEM: {error}") from error
    return context
