"""The MQTT link against Mosquitto on loopback."""

import json
import re
import socket
import subprocess
from contextlib import ExitStack

import paho.mqtt.client as paho
import pytest
from asyncua.crypto import cert_gen
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtendedKeyUsageOID
from station.station_kit import GOOD_FILE, alarms_of, free_port, until

from partsight.station.accounts.certificate import own_certificate
from partsight.station.faults import StationError
from partsight.station.links.settings import MqttSettings


class Broker:
    """Mosquitto, and a subscriber whose messages it keeps while either is away."""

    def __init__(self, executable, folder, more):
        self.port, self.messages = free_port(), []
        (config := folder / "mosquitto.conf").write_text(
            f"listener {self.port} 127.0.0.1\nallow_anonymous true\nuser root\n"
            f"persistence true\npersistence_location {folder}/\n{more}"
        )
        self._command = [executable, "-c", config]
        self.start()
        self.listener = paho.Client(paho.CallbackAPIVersion.VERSION2, "listener", clean_session=False)
        subscribed = []
        self.listener.on_connect = lambda client, *_: client.subscribe("partsight/#", 1)
        self.listener.on_subscribe = lambda *_: subscribed.append(True)
        self.listener.on_message = lambda _, __, sent: self.messages.append((sent.topic, sent.payload))
        self.listener.reconnect_delay_set(0.1, 0.1)
        self.listener.connect_async("127.0.0.1", self.port)
        self.listener.loop_start()
        until(lambda: subscribed)

    def start(self):
        self._process = subprocess.Popen(self._command, stderr=subprocess.DEVNULL)

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def ids(self):
        return {json.loads(body)["id"] for topic, body in self.messages if topic == "partsight/result"}


@pytest.fixture
def start_broker(program, tmp_path):
    with ExitStack() as stack:

        def start_broker(more=""):
            broker = Broker(program("mosquitto"), tmp_path, more)
            stack.callback(broker.stop)
            stack.callback(broker.listener.loop_stop)
            return broker

        yield start_broker


@pytest.fixture
def broker(start_broker):
    return start_broker()


def alarm_text(station):
    return "".join(alarm.text for alarm in station.alarms.standing() if alarm.name == "MQTT")


def test_every_result_arrives_though_the_broker_and_the_station_go_down(start, broker):
    station = start(tables := f'[mqtt]\nhost = "127.0.0.1"\nport = {broker.port}\n')
    ids = set()
    for restart in (False, True):
        ids.update({station.loop.inspect(GOOD_FILE).record.id for _ in range(25)})
        broker.stop()
        ids.update({station.loop.inspect(GOOD_FILE).record.id for _ in range(50)})
        until(lambda station=station: "MQTT" in alarms_of(station))
        if restart:
            station.stop()
            station = start(tables)
        broker.start()
        until(lambda: broker.ids() == ids)
    assert len(ids) == 150 and until(lambda: station.mqtt.waiting == 0)


def test_the_broker_tells_of_a_station_that_dies(start, broker):
    station = start(f'[mqtt]\nhost = "127.0.0.1"\nport = {broker.port}\n')
    until(lambda: ("partsight/status", b"online") in broker.messages)
    station.mqtt._client.socket().shutdown(socket.SHUT_RDWR)
    assert until(lambda: ("partsight/status", b"offline") in broker.messages)


@pytest.mark.parametrize("limit", [1, 10])
def test_a_backlog_keeps_within_the_receive_maximum_of_the_broker(start, start_broker, limit):
    broker = start_broker(f"max_inflight_messages {limit}\n")
    broker.stop()
    station = start(f'[mqtt]\nhost = "127.0.0.1"\nport = {broker.port}\n')
    ids = {station.loop.inspect(GOOD_FILE).record.id for _ in range(25)}
    until(lambda: "refused" in alarm_text(station))
    broker.start()
    until(lambda: broker.ids() == ids)
    assert station.mqtt._window == limit and until(lambda: not alarm_text(station))


def test_results_that_the_broker_refuses_keep_waiting(start, start_broker, tmp_path):
    (rules := tmp_path / "rules").write_text("topic readwrite partsight/status\n")
    broker = start_broker(f"acl_file {rules}\n")
    station = start(f'[mqtt]\nhost = "127.0.0.1"\nport = {broker.port}\n')
    station.loop.inspect(GOOD_FILE)
    until(lambda: "refuses results: Not authorized" in alarm_text(station))
    assert station.mqtt.waiting == 1


def test_a_broker_can_ask_for_a_certificate_and_a_client_id(start, start_broker, tmp_path):
    certificate, key = own_certificate(tmp_path, "127.0.0.1")
    mine, my_key = tmp_path / "client.crt", tmp_path / "client.key"
    mine.write_bytes(client_certificate(my_key))
    broker = start_broker(
        f"listener {(port := free_port())} 127.0.0.1\ncertfile {certificate}\nkeyfile {key}\n"
        f"cafile {mine}\nrequire_certificate true\nallow_zero_length_clientid false\n"
    )
    table = f'[mqtt]\nhost = "127.0.0.1"\nport = {port}\nauthority = "{certificate.name}"\n'
    station = start(table)
    part = station.loop.inspect(GOOD_FILE).record.id
    assert until(lambda: alarm_text(station)) and not broker.ids()
    station.stop()
    again = start(table + 'certificate = "client.crt"\nkey = "client.key"\n')
    until(lambda: broker.ids() == {part})
    assert again.mqtt.client_id == station.mqtt.client_id
    assert re.fullmatch("[0-9a-z]{23}", again.mqtt.client_id)
    again.stop()
    with pytest.raises(StationError, match=r"cannot load .*missing\.crt"):
        start(table + 'certificate = "missing.crt"\n')


def client_certificate(key):
    secret, name = cert_gen.generate_private_key(), "station"
    key.write_bytes(cert_gen.dump_private_key_as_pem(secret))
    names, uses = [x509.DNSName(name)], [ExtendedKeyUsageOID.CLIENT_AUTH]
    return cert_gen.generate_self_signed_app_certificate(secret, name, {}, names, uses).public_bytes(
        Encoding.PEM
    )


def test_the_port_follows_tls_unless_it_is_given():
    keys = {}, {"tls": True}, {"authority": "ca.pem"}, {"tls": True, "port": 1883}
    assert [MqttSettings(host="broker", **more).broker_port for more in keys] == [1883, 8883, 8883, 1883]
