"""Triggers through each PLC link while its connection is cut: does any part get another's result?

python -m benchmarks.station.links [TRIGGERS] [CUTS] [modbus|opcua|logix|s7|cpppo ...]

The station has a process of its own, a very cheap job, and a camera that shows the simulated part that the
PLC has put in front of it. During a cut the line moves on to a part of the other kind. All traffic goes
through a relay, whose time counts. `300 2` is a short run.
"""

import logging
import multiprocessing
import os
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.station.soak import surface
from benchmarks.station.stand_ins import BareLogixPlc, BareModbusPlc
from partsight.images import read_image
from partsight.jobs.job import Job
from partsight.jobs.lessons import Item
from partsight.station.accounts.access import Person
from partsight.station.cameras.device import Device
from partsight.station.links.signals import VERDICT_CODES
from partsight.station.settings import settings_for
from partsight.station.station import Station
from tests.station.links.plcs import PLCS, Plc

STAND_INS = PLCS | {"modbus": BareModbusPlc, "logix": BareLogixPlc, "cpppo": PLCS["logix"]}
SETTINGS = 'job = "plate"\ncamera.kind = "simulated"\nline = {deadline_ms = 30000, plc_timeout_ms = 60000}\n'
POLL = 0.001  # seconds between the PLC's scans
DWELL = 0.3  # seconds for which a part stays in view after the connection is cut


class Camera(Device):
    """Shows a good or a bad surface, as the PLC's process says."""

    def __init__(self, is_bad: Any) -> None:
        self._is_bad, self._frames = is_bad, (read_image(surface(0)), read_image(surface(99, flawed=True)))

    def frames(self, count: int) -> list[np.ndarray]:
        return [self._frames[self._is_bad.value]]


def run_station(settings: Path, is_bad: Any, pipe: Any) -> None:
    """Send the link's port, run until told to stop, and send the history."""
    logging.disable()  # each cut is an alarm
    sys.setswitchinterval(0.0005)  # as `partsight run` does
    with Station(settings_for(settings), Camera(is_bad)) as station:
        station.jobs.release(Person("benchmark", "engineer"), "plate", 1, without_bad_parts=True)
        pipe.send(station.links[0].port)
        pipe.recv()
        records = station.history.after(0, 10**9)
        pipe.send([(int(one.part_id), VERDICT_CODES[one.verdict], one.result["ms"]) for one in records])


class Line:
    """The PLC's program. It keeps every result that it sees, also those that a careful one would not use."""

    def __init__(self, plc: Plc, port: int, is_bad: Any) -> None:
        self.plc, self.port, self.is_bad = plc, port, is_bad
        self.deserved: dict[int, int] = {}
        self.heard: list[dict[str, Any]] = []
        self.milliseconds: dict[int, float] = {}

    def run(self, triggers: int, cuts: int) -> None:
        chance = random.Random(0)
        cut_at = set(chance.sample(range(1, triggers + 1), cuts))
        self.recover()
        for part_id in range(1, triggers + 1):
            self.is_bad.value = chance.random() < 0.5
            self.deserved[part_id] = 1 + self.is_bad.value
            if part_id not in cut_at:
                self.inspect(part_id)
                continue
            # Anywhere in the handshake, and a quarter of them just before the trigger.
            cycle = 2 * np.median([*self.milliseconds.values()] or [10]) / 1000
            delay = max(0, chance.uniform(-cycle / 3, cycle))
            (timer := threading.Timer(delay, setattr, (self.plc.cable, "is_cut", True))).start()
            try:
                self.inspect(part_id)
            except Exception:  # each client has its own for a lost connection
                assert self.plc.cable.is_cut
            timer.join()
            time.sleep(DWELL)
            self.is_bad.value = not self.is_bad.value
            self.plc.cable.is_cut = False
            self.recover()

    def inspect(self, part_id: int) -> None:
        began = time.perf_counter()
        self.plc.write(trigger=True, part_id=part_id, serial=f"SN-{part_id}")
        self.wait(result_valid=True)
        self.milliseconds[part_id] = 1000 * (time.perf_counter() - began)
        self.acknowledge()

    def acknowledge(self) -> None:
        self.heard.append(self.plc.read(whole=True))
        self.plc.write(trigger=False, result_ack=True)
        self.wait(result_valid=False, trigger_ack=False)
        self.plc.write(result_ack=False)
        self.wait(ready=True)
        time.sleep(random.uniform(0, 0.005))  # so that triggers fall anywhere between two polls

    def recover(self) -> None:
        """Reconnect, file any result that is still offered, and reset."""
        self.plc.connect(self.port)
        if not hasattr(self.plc, "memory"):  # where the PLC is the server, its trigger may still be high
            self.plc.commands["trigger"] = False
        self.plc.write()
        for _ in range(3):
            self.wait_for_heartbeat()
        if self.plc.read()["result_valid"] and not self.plc.commands["result_ack"]:
            self.acknowledge()
        self.plc.write(trigger=False, result_ack=False, reset=True)
        self.wait(reset_ack=True)
        self.plc.write(reset=False)
        self.wait(reset_ack=False, ready=True)

    def wait_for_heartbeat(self) -> None:
        before = self.plc.read()["heartbeat"]
        while self.plc.read()["heartbeat"] == before:
            time.sleep(0.01)

    def wait(self, **wanted: bool) -> None:
        while not self.plc.shows(**wanted):
            if self.plc.cable.is_cut:
                raise ConnectionError
            time.sleep(POLL)


def report(name: str, line: Line, records: list[tuple[int, int, float]]) -> bool:
    """Print a link's figures, and return whether each part had its own result or none."""
    recorded = {part_id: verdict for part_id, verdict, _ in records}
    results = {(result["part_id"], result["verdict"], result["serial"]) for result in line.heard}
    twice = len(records) - len(recorded) + len(results) - len({part_id for part_id, _, _ in results})
    wrong = sum(verdict not in (line.deserved[part_id], 4) for part_id, verdict in recorded.items())
    wrong += sum((recorded.get(id), f"SN-{id}") != (verdict, serial) for id, verdict, serial in results)
    verdicts = Counter(verdict for _, verdict, _ in results)
    timed = [
        (line.milliseconds[id], ms) for id, verdict, ms in records if verdict < 4 and id in line.milliseconds
    ]
    whole, inspection = np.array(timed).T
    print(
        f"{name}: {len(line.deserved)} triggers: {verdicts[1] + verdicts[2]} judged, {verdicts[4]} errors, "
        f"{len(line.deserved) - len(results)} without a result; {twice} with two, {wrong} wrong. "
        f"Median {np.median(whole):.1f} ms, {np.median(whole - inspection):.1f} ms over the inspection; "
        f"load {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores",
        flush=True,
    )
    return not twice and not wrong


def measure(name: str, triggers: int, cuts: int, folder: Path) -> bool:
    with Job.create(folder / "jobs" / "plate") as job:
        items = [Item(surface(seed), "good") for seed in range(12)]
        items += [Item(surface(99 + 70 * number, flawed=True), "flaw") for number in range(6)]
        job.teach_all(items, kind="classify", features="pixels", **{"pass": ["good"]})
    processes = multiprocessing.get_context("spawn")
    is_bad, (pipe, far_end) = processes.RawValue("b"), processes.Pipe()
    with closing(STAND_INS[name]()) as plc:
        (settings := folder / "station.toml").write_text(SETTINGS + plc.table())
        station = processes.Process(target=run_station, args=(settings, is_bad, far_end), daemon=True)
        station.start()
        far_end.close()
        (line := Line(plc, pipe.recv(), is_bad)).run(triggers, cuts)
        pipe.send("stop")
        records = pipe.recv()
        station.join()
    return report(name, line, records)


if __name__ == "__main__":
    logging.disable()
    sys.setswitchinterval(0.0005)
    counts = [*map(int, sys.argv[1:3]), *[5000, 20][len(sys.argv) - 1 :]]
    with tempfile.TemporaryDirectory() as temporary:
        sound = [measure(name, *counts, Path(temporary) / name) for name in sys.argv[3:] or PLCS]
    sys.exit(not all(sound))
