"""Modbus, OPC UA and MQTT against real clients and a real broker, on loopback."""

import asyncio
import json
import re
import shutil
import socket
import subprocess
import sys

import paho.mqtt.client as paho
import pytest
from asyncua import Client, ua
from asyncua.crypto.cert_gen import setup_self_signed_certificate
from asyncua.crypto.security_policies import SecurityPolicyBasic256Sha256
from cryptography import x509
from cryptography.x509.oid import ExtendedKeyUsageOID
from station.station_kit import ENGINEER, GOOD_FILE, PATIENCE, bad, free_port, until

from partsight.errors import PartsightError
from partsight.jobs.job import Job
from partsight.simulator.line import ARC_OPTICS, SimulatedLine, rings
from partsight.station.cameras.settings import JobSetup
from partsight.station.cameras.simulated import SimulatedCamera
from partsight.station.faults import Fault

OPCUA = '[opcua]\nhost = "127.0.0.1"\nport = 0\nuser = "plc"\npassword = "long enough"\n'


def test_mbpoll_runs_a_whole_cycle(start_linked, program):
    command = [program("mbpoll"), "-p", str(start_linked().links[0].port), "-0", "-1", "-o", "10"]

    def mbpoll(options, *values):
        arguments = [*command, *options.split(), "127.0.0.1", *map(str, values)]
        output = subprocess.run(arguments, capture_output=True, text=True, check=True).stdout
        return [int(each) for each in re.findall(r"^\[\d+\]:\s+(\d+)", output, re.MULTILINE)]

    mbpoll("-r 0", 0, 1)
    assert mbpoll("-r 100")[0] & 1
    mbpoll("-r 2 -t 4:int -B", 123456)
    mbpoll("-r 0", 1)
    assert until(lambda: mbpoll("-r 110 -t 3")[0]) == 1
    assert mbpoll("-r 108 -t 4:int -B") == [123456]
    mbpoll("-r 0", 2)
    assert mbpoll("-r 108 -c 46") == [0] * 46


def test_modbus_takes_only_commands_and_only_from_its_peers(start_linked, connect):
    client = connect(station := start_linked()).client
    assert client.write_register(110, 1).isError() and client.write_coil(0, True).isError()
    assert client.write_registers(4, [1, 1]).isError() and client.read_holding_registers(50).isError()
    station.stop()
    port = start_linked(links='[modbus]\nhost = "127.0.0.1"\nport = 0\npeers = ["192.0.2.1"]\n').links[0].port
    with socket.create_connection(("127.0.0.1", port), PATIENCE) as stranger:
        assert stranger.recv(10) == b""


def test_a_trigger_left_high_over_a_restart_does_not_pass(start_linked):
    handshake = start_linked().handshake
    handshake.write(trigger=True, heartbeat=1, part_id=8)
    assert (handshake.read().report.verdict, handshake.read().report.fault) == (4, Fault.PLC_SILENT)


def test_the_plc_changes_jobs_and_parts_in_flight_finish_on_the_old(
    start_linked, connect, job_path, camera, stall
):
    (shutil.copytree(job_path, job_path.with_name("ring")) / "setup.toml").write_text("number = 2\ngain = 3")
    plc = connect(station := start_linked())
    station.jobs.release(ENGINEER, "ring", 1, without_bad_parts=True)
    plc.write(1, 11)
    until(stall.entered.is_set)
    with station.jobs._switching:
        plc.write(0b100, job=2)
        assert not (status := plc.read())["ready"] and status["error_code"] == Fault.CHANGING_JOB
    assert plc.wait_for("job_ack")["active_job"] == 2 and camera.applied[-1].gain == 3
    stall.set()
    assert plc.wait_for("result_valid")["job"] == 1
    plc.acknowledge()
    assert plc.inspect(12)["job"] == 2
    plc.write(0b100, job=9)
    assert not (status := plc.wait_for("job_ack"))["ready"] and status["active_job"] == 2
    plc.write(1, 13)
    assert plc.wait_for("result_valid")["fault"] == Fault.JOB_CHANGE_FAILED
    station.stop()
    assert start_linked().status().job == "ring"


def test_the_plc_turns_a_part_until_its_landmark_is_centred(start_linked, connect, job_path):
    line = SimulatedLine(rings(), optics=ARC_OPTICS, scatter=0)
    line.put(next(rings()), 0, 0)
    with Job.create(job_path.with_name("ring")) as job:
        job.teach(line.capture(), "key", kind="locate", box=(30, 85, 100, 70))
    plc = connect(station := start_linked(device=SimulatedCamera(line)))
    station.jobs.set_setup(ENGINEER, "ring", JobSetup(search_arc=20))
    station.jobs.release(ENGINEER, "ring", 1, without_bad_parts=True)
    station.jobs.switch(ENGINEER, "ring")
    plc.write(1, 1)
    while (status := until(lambda: ((now := plc.read())["rotate_request"] or now["result_valid"]) and now))[
        "rotate_request"
    ]:
        line.turn(status["degrees"])
        plc.write(0b1000)
        until(lambda: not plc.read()["rotate_request"])
        plc.write()
    assert status["passed"] and abs(status["floats"][2]) <= 0.5 and abs((line.angle + 180) % 360 - 180) < 1


def test_opc_ua_runs_a_cycle_for_its_one_user(start_linked, camera, tmp_path):
    port, camera.frame = start_linked(links=OPCUA).links[0].port, bad()
    key, certificate = tmp_path / "key.pem", tmp_path / "client.der"
    own = x509.load_der_x509_certificate((tmp_path / "station-data" / "opcua-certificate.der").read_bytes())
    assert (own.not_valid_after_utc - own.not_valid_before_utc).days > 49 * 365

    async def client_for(user, password, encrypted=True):
        client = Client(f"opc.tcp://127.0.0.1:{port}", timeout=PATIENCE)
        if encrypted:
            await client.set_security(SecurityPolicyBasic256Sha256, str(certificate), str(key))
        if user:
            client.set_user(user)
            client.set_password(password)
        return client

    async def exercise():
        uri = Client("").application_uri
        await setup_self_signed_certificate(
            key, certificate, uri, "plc", [ExtendedKeyUsageOID.CLIENT_AUTH], {}
        )
        for who in ((None, ""), ("admin", "x"), ("plc", "wrong"), ("plc", "long enough", False)):
            with pytest.raises(ua.UaError):
                async with await client_for(*who):
                    pass
        async with await client_for("plc", "long enough") as client:
            node = lambda name: client.get_node(f"ns=2;s={name}")  # noqa: E731
            await node("Commands.Trigger").write_value(False)
            await node("Commands.Heartbeat").write_value(1, ua.VariantType.UInt16)
            assert await node("Status.Ready").read_value()
            await node("Commands.PartId").write_value(4_000_000_000, ua.VariantType.UInt32)
            await node("Commands.Trigger").write_value(True)
            async with asyncio.timeout(PATIENCE):
                while not await node("Status.ResultValid").read_value():
                    await asyncio.sleep(0.002)
            assert (await node("Status.Result").read_value())[:2] == [4_000_000_000, 2]
            await node("Commands.ResultAck").write_value(True)
            assert await node("Status.Result").read_value() == [0] * 25
            with pytest.raises(ua.UaError):
                await node("Status.Ready").write_value(True)

    asyncio.run(exercise())


class Broker:
    """Mosquitto, and a subscriber whose messages it keeps while either is away."""

    def __init__(self, executable, folder):
        self.port, self.messages = free_port(), []
        (config := folder / "mosquitto.conf").write_text(
            f"listener {self.port} 127.0.0.1\nallow_anonymous true\nuser root\n"
            f"persistence true\npersistence_location {folder}/\n"
        )
        self._command = [executable, "-c", config]
        self.start()
        self.listener = paho.Client(paho.CallbackAPIVersion.VERSION2, "listener", clean_session=False)
        subscribed = []
        self.listener.on_connect = lambda client, *_: client.subscribe("partsight/#", 1)
        self.listener.on_subscribe = lambda *_: subscribed.append(True)
        self.listener.on_message = lambda _, __, each: self.messages.append((each.topic, each.payload))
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
def broker(program, tmp_path):
    broker = Broker(program("mosquitto"), tmp_path)
    yield broker
    broker.listener.loop_stop()
    broker.stop()


def test_every_result_arrives_though_the_broker_and_the_station_go_down(start, broker):
    station = start(tables := f'[mqtt]\nhost = "127.0.0.1"\nport = {broker.port}\n')
    ids = set()
    for restart in (False, True):
        ids.update({station.loop.inspect(GOOD_FILE).record.id for _ in range(25)})
        broker.stop()
        ids.update({station.loop.inspect(GOOD_FILE).record.id for _ in range(50)})
        until(lambda station=station: "MQTT" in [each.name for each in station.alarms.standing()])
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


def test_a_missing_extra_names_its_command(start_linked, monkeypatch):
    monkeypatch.delitem(sys.modules, "partsight.station.links.modbus", raising=False)
    monkeypatch.setitem(sys.modules, "pymodbus.constants", None)
    with pytest.raises(PartsightError, match=re.escape('pip install ".[modbus]"')):
        start_linked()
