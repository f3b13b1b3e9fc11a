"""Results to an MQTT broker. The history is the outbox: a bookmark says how far the broker has it."""

import json
import queue
import threading
from contextlib import suppress
from typing import Any

from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion

from partsight.station.faults import StationError
from partsight.station.history.database import Database
from partsight.station.history.parts import History
from partsight.station.links.settings import MqttSettings

_BOOKMARK = "delivered to MQTT"
_WINDOW = 20  # paho's own queue is in memory and has no bound, so it never gets more


class MqttLink:
    def __init__(
        self, settings: MqttSettings, database: Database, history: History, recorded: threading.Event
    ) -> None:
        self._settings, self._database, self._history, self._recorded = settings, database, history, recorded
        self.delivered: int = database.recall(_BOOKMARK, history.last_id())
        database.remember(_BOOKMARK, self.delivered)
        self._unconfirmed: set[int] = set()
        self._sent_up_to = self.delivered
        self._replies: queue.SimpleQueue[tuple[int, Any]] = queue.SimpleQueue()
        self._problem = self._refusal = ""
        client = self._client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5)
        if settings.user:
            client.username_pw_set(
                settings.user, settings.password.get_secret_value() if settings.password else None
            )
        if settings.tls or settings.authority:
            client.tls_set(str(settings.authority) if settings.authority else None)
        client.will_set(f"{settings.topic}/status", "offline", qos=1, retain=True)
        client.reconnect_delay_set(1, 5)
        client.on_connect = self._connected
        client.on_connect_fail = client.on_disconnect = self._lost
        client.on_publish = lambda client, data, mid, reason, properties: self._replies.put((mid, reason))

    @property
    def connected(self) -> bool:
        return self._client.is_connected()

    @property
    def waiting(self) -> int:
        return self._history.last_id() - self.delivered

    def start(self) -> None:
        self._client.connect_async(self._settings.host, self._settings.port, keepalive=15)
        self._client.loop_start()

    def stop(self) -> None:
        with suppress(RuntimeError, ValueError):  # not connected
            self._announce("offline").wait_for_publish(2)
        self._client.disconnect()
        self._client.loop_stop()

    def deliver(self) -> None:
        """One step. Raises while the broker is away or refuses the results."""
        if not self._unconfirmed and self.connected:
            self._recorded.clear()
            for record in self._history.after(self.delivered, _WINDOW):
                message = json.dumps(record.to_dict())
                self._unconfirmed.add(self._client.publish(f"{self._settings.topic}/result", message, 1).mid)
                self._sent_up_to, self._refusal = record.id or 0, ""
        if not self._unconfirmed:
            self._recorded.wait(0.1)
        with suppress(queue.Empty):
            while self._unconfirmed:
                mid, reason = self._replies.get(timeout=0.1)
                if mid in self._unconfirmed and reason.is_failure:
                    self._refusal = f"The MQTT broker refuses results: {reason}."
                self._unconfirmed.discard(mid)
        if not (self._unconfirmed or self._refusal) and self._sent_up_to > self.delivered:
            self._database.remember(_BOOKMARK, self._sent_up_to)
            self.delivered = self._sent_up_to
        if problem := self._problem or self._refusal:
            raise StationError(f"{problem} Results wait on disk.")

    def _announce(self, state: str) -> Any:
        return self._client.publish(f"{self._settings.topic}/status", state, qos=1, retain=True)

    def _connected(
        self, client: Client, data: object, flags: object, reason: Any, properties: object
    ) -> None:
        self._problem = f"The MQTT broker refuses the station: {reason}." if reason.is_failure else ""
        if not reason.is_failure:
            self._announce("online")

    def _lost(self, *_: object) -> None:
        self._problem = self._problem or "The MQTT broker cannot be reached."
