"""Cheap parts, a camera that a test controls, and a PLC."""

import socket
import struct
import threading
import time

import cv2
import numpy as np
import pytest
from fastapi.testclient import TestClient
from pymodbus.client import ModbusTcpClient

from partsight.images import encode_png
from partsight.station.accounts.access import Person
from partsight.station.api.app import create_app
from partsight.station.cameras.device import Device
from partsight.station.faults import StorageError
from partsight.station.links.registers import STATUS_COUNT, STATUS_START
from partsight.station.links.signals import STATUS_BITS

ENGINEER, OPERATOR = Person("eng", "engineer"), Person("op", "operator")
TOKEN = "token-of-the-tests"
PATIENCE = 60


def good(seed=0):
    """Seeds below 12 are the job's own examples."""
    noise = np.random.default_rng(seed).normal(128, 30, (96, 96))
    return cv2.GaussianBlur(noise, (0, 0), 1).clip(0, 255).astype(np.uint8)


def bad(seed=100):
    pixels = good(seed)
    pixels[30:50, 30:60] = 250
    return pixels


def striped(seed=200):
    pixels = good(seed)
    pixels[60:64] = 60
    return pixels


GOOD_FILE, BAD_FILE = encode_png(good()), encode_png(bad())


def until(condition):
    deadline = time.perf_counter() + PATIENCE
    while not (value := condition()):
        assert time.perf_counter() < deadline, "the condition never came true"
        time.sleep(0.002)
    return value


def client_of(station):
    return TestClient(create_app(station), headers={"Authorization": f"Bearer {TOKEN}"})


def alarms_of(station):
    return [alarm.name for alarm in station.alarms.standing()]


def fill_disk(station):
    # SQLite's own limit gives the very error of a full disk.
    station.database.define("CREATE TABLE ballast (bytes); PRAGMA max_page_count = 1")
    with pytest.raises(StorageError, match="full"):
        while True:
            station.database.write("INSERT INTO ballast VALUES (zeroblob(3000))")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class ScriptedCamera(Device):
    def __init__(self):
        self.frame, self.plugged_in, self.applied = good(), True, []
        self.shutter = threading.Event()
        self.shutter.set()

    def check(self):
        if not self.plugged_in:
            raise OSError("unplugged")

    def apply(self, setup):
        super().apply(setup)
        self.applied.append(setup)

    def frames(self, count):
        self.shutter.wait(PATIENCE)
        self.check()
        return [self.frame]


class ModbusPlc:
    """The PLC's side, written from the register map in docs/plc.md."""

    def __init__(self, port):
        self.client, self._beats = ModbusTcpClient("127.0.0.1", port=port, timeout=PATIENCE, retries=0), 0
        assert self.client.connect()

    def write(self, control=0, part_id=0, job=0):
        self._beats = self._beats % 65535 + 1
        reply = self.client.write_registers(0, [control, self._beats, part_id >> 16, part_id & 0xFFFF, job])
        assert not reply.isError()

    def read(self):
        words = self.client.read_holding_registers(STATUS_START, count=STATUS_COUNT).registers
        names = "heartbeat error_code active_job waiting degrees part_id verdict bin fault job revision"
        values = struct.unpack(">2x4H2xfI4HI19f", struct.pack(f">{STATUS_COUNT}H", *words))
        bits = {name: bool(words[0] >> bit & 1) for bit, name in enumerate(STATUS_BITS)}
        return bits | dict(zip(names.split(), values, strict=False)) | {"floats": values[11:], "words": words}

    def wait_for(self, bit):
        return until(lambda: (status := self.read())[bit] and status)

    def acknowledge(self):
        self.write(0b10)
        self.write()

    def inspect(self, part_id):
        self.write()
        self.wait_for("ready")
        self.write(1, part_id)
        status = self.wait_for("result_valid")
        self.acknowledge()
        return status
