"""The links in which the station is the client, when the controller is not as it should be."""

import socket
import struct
from contextlib import closing

import pytest
from station.links.plcs import SIGNATURE, S7Plc
from station.station_kit import PATIENCE, until

from partsight.errors import PartsightError
from partsight.pipeline.capture import clean_serial
from partsight.station.faults import Fault, StationError
from partsight.station.links import client
from partsight.station.links.blocks import LOGIX


@pytest.fixture
def plc(monkeypatch):
    monkeypatch.setattr(client, "RETRY_SECONDS", 0.02)
    with closing(S7Plc()) as plc:
        yield plc


def problem_of(station):
    return "".join(alarm.text for alarm in station.alarms.standing() if alarm.name == "PLC link")


def test_nothing_is_written_into_a_block_without_the_signature(plc, start_linked):
    plc.memory[:] = machine_data = b"\x01" * len(plc.memory)
    station = start_linked(links=plc.table())
    until(lambda: "Signature" in problem_of(station))
    assert plc.memory == machine_data and "Signature" in station.status().problem
    assert not station.recorder.recent
    plc.write()
    until(lambda: plc.read()["ready"] and plc.read()["error_code"] == 0 and not problem_of(station))
    assert plc.read(whole=True)["verdicts"] == [0] * 101
    station.stop()
    assert not plc.read()["ready"] and plc.read()["error_code"] == Fault.STOPPING


def test_a_controller_that_stops_answering_is_an_alarm(plc, start_linked):
    plc.write()
    station = start_linked(links=plc.table().replace("60000", "300"))
    until(lambda: plc.read()["ready"] and not problem_of(station))
    with next(iter(plc._server.area_locks.values())):
        until(lambda: "timeout" in problem_of(station))
        assert not station.status().ready
    until(lambda: not problem_of(station))


def test_a_logix_reply_that_breaks_off_is_a_lost_connection(start_linked):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(PATIENCE)
        station = start_linked(links=f'[logix]\nhost = "127.0.0.1"\nport = {listener.getsockname()[1]}\n')
        for _ in range(2):  # the second is the retry
            with listener.accept()[0] as connection:
                connection.sendall(connection.recv(100)[:26])
        assert "EtherNet/IP link to 127.0.0.1" in problem_of(station)


@pytest.mark.parametrize("length", [65, -1])
def test_a_string_with_an_impossible_length_is_no_serial(length):
    data = struct.pack("<5Ii64s", SIGNATURE, 1, 0, 0, 0, length, b"x" * 64)
    with pytest.raises(PartsightError, match="at most 64"):
        clean_serial(LOGIX.commands_in(data)["serial"])


def test_a_station_polls_only_one_controller(start_linked):
    with pytest.raises(StationError, match=r"only one of \[logix\] and \[s7\]"):
        start_linked(links='[logix]\nhost = "127.0.0.1"\n[s7]\nhost = "127.0.0.1"\ndb = 1\n')
