"""A real `partsight run` process, and a PLC and an HTTP client for it, shared by the station's benchmarks."""

import itertools
import json
import os
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Callable
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import cv2

from partsight.images import encode_png, read_image
from partsight.jobs.job import Job
from partsight.jobs.lessons import Item
from partsight.simulator.line import SimulatedLine, faulty_plate, plates
from partsight.simulator.optics import Optics

SMALL = Optics(width=240, height=180, pixels_per_mm=2.2)
TOKEN = "benchmark"
PAUSE = 0.02  # seconds
MODBUS = """job = "plate"
[camera]
kind = "video"
path = "film.avi"
[line]
deadline_ms = 30000
plc_timeout_ms = 60000
[history]
images_mb = 100
[modbus]
host = "127.0.0.1"
port = 0
peers = ["127.0.0.1"]
"""
FOLDER = MODBUS.replace('"video"', '"folder"').replace("film.avi", "incoming")
FOLDER = FOLDER.replace("[line]", '[line]\ntrigger = "plc"')


def plate_files(count: int, seed: int, faulty: bool = False, optics: Optics = SMALL) -> list[bytes]:
    """Return PNG files of simulated plates, which are all good or all scratched."""
    scratched = (faulty_plate("scratch", seed * 1000 + number) for number in range(count))
    line = SimulatedLine(scratched if faulty else plates(0, seed), optics=optics, seed=seed)
    return [encode_png(shot.image) for shot in itertools.islice(line, count)]


def timed(work: Callable[..., object], *arguments: object) -> float:
    """Return the milliseconds that a call takes, after a pause such as a line leaves between parts."""
    time.sleep(PAUSE)
    began = time.perf_counter()
    work(*arguments)
    return 1000 * (time.perf_counter() - began)


def prepare(
    folder: Path, good: list[bytes], bad: list[bytes], film: list[bytes] | None, **settings: Any
) -> Path:
    """Teach and release a job, and return its station.toml. Without a `film`, a `FolderCamera` is used."""
    with Job.create(folder / "jobs" / "plate") as job:
        job.teach_all(
            [Item(image, "good") for image in good] + [Item(image, "flaw") for image in bad], **settings
        )
    if film:
        return film_station(folder, film)
    (folder / "incoming").mkdir()
    return released(folder, FOLDER)


def film_station(folder: Path, film: list[bytes]) -> Path:
    """Return a station.toml with the job `plate` released, and a video of `film` as its camera."""
    write_video(folder / "film.avi", film)
    return released(folder, MODBUS)


def write_video(path: Path, film: list[bytes]) -> None:
    """Write grey image files as the frames of a lossless video."""
    size = read_image(film[0]).shape[::-1]
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"Y800"), 25, size, False)
    frames = {data: read_image(data) for data in set(film)}
    for data in film:
        video.write(frames[data])
    video.release()


def released(folder: Path, settings: str) -> Path:
    """Write a station.toml, release the job `plate` in it, and return its path."""
    (path := folder / "station.toml").write_text(settings)
    command = [
        sys.executable,
        "-m",
        "partsight",
        "release",
        str(path),
        "plate",
        "--yes",
        "--without-bad-parts",
    ]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return path


def launch(settings: Path) -> subprocess.Popen[str]:
    """Start `partsight run` on a free port."""
    command = [sys.executable, "-m", "partsight", "run", str(settings), "--port", "0"]
    environment = os.environ | {"PARTSIGHT_TOKEN": TOKEN}
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment)


def ports_of(process: subprocess.Popen[str]) -> tuple[int, int]:
    """Return the HTTP and Modbus ports, once the station is up."""
    assert process.stdout
    http, modbus = (int(process.stdout.readline().rpartition(":")[2]) for _ in range(2))
    return http, modbus


class FolderCamera:
    """Writes a file for each part, and moves and later deletes old ones as a plant's clean-up would."""

    def __init__(self, folder: Path, images: list[bytes]) -> None:
        self._folder, self._images = folder / "incoming", itertools.cycle(images)
        (self._folder / "done").mkdir(exist_ok=True)
        self.written: list[str] = []

    def fire(self, part_id: int) -> None:
        (self._folder / (name := f"{part_id}.png")).write_bytes(next(self._images))
        self.written.append(name)
        if len(self.written) > 10:
            (self._folder / self.written[-11]).rename(self._folder / "done" / self.written[-11])
        if len(self.written) > 1000:
            (self._folder / "done" / self.written[-1001]).unlink()


class Web:
    """A client of the HTTP API that keeps its connection open."""

    def __init__(self, port: int) -> None:
        self._connection = HTTPConnection("127.0.0.1", port, timeout=120)

    def call(self, method: str, path: str, body: bytes | None = None, content_type: str | None = None) -> Any:
        headers = {"Authorization": f"Bearer {TOKEN}"} | (
            {"Content-Type": content_type} if content_type else {}
        )
        self._connection.request(method, path, body, headers)
        reply = self._connection.getresponse()
        data = reply.read()
        assert reply.status == 200, data
        return json.loads(data)

    def inspect_views(self, files: dict[str, bytes]) -> None:
        """Send a form with a file for each view, which has to be judged."""
        head = '--boundary\r\nContent-Disposition: form-data; name="{0}"; filename="{0}.png"\r\n\r\n'
        form = b"".join(head.format(view).encode() + data + b"\r\n" for view, data in files.items())
        content_type = "multipart/form-data; boundary=boundary"
        result = self.call("POST", "/api/inspect", form + b"--boundary--\r\n", content_type)
        assert result["verdict"] != "error", result["reason"]

    def all_parts(self) -> list[dict[str, Any]]:
        parts: list[dict[str, Any]] = []
        before = 2**62
        while page := self.call("GET", f"/api/parts?most=1000&before={before}"):
            parts, before = parts + page, page[-1]["id"]
        return parts


class Plc:
    """A PLC that sends bare Modbus frames, so that it costs next to nothing on the station's cores."""

    def __init__(self, port: int, poll: float = 0.002, camera: FolderCamera | None = None) -> None:
        self._poll, self._camera = poll, camera
        self._socket, self._beats = socket.create_connection(("127.0.0.1", port), 60), 0

    def write(self, control: int = 0, part_id: int = 0) -> None:
        self._beats = self._beats % 65535 + 1
        self._ask(struct.pack(">BHHBHHI", 16, 0, 4, 8, control, self._beats, part_id))

    def wait_for(self, bit: int) -> tuple[int, int]:
        """Return the part ID and the verdict, once this status bit is set."""
        while True:
            time.sleep(self._poll)
            status, part_id, verdict = struct.unpack(">2xH14xIH", self._ask(struct.pack(">BHH", 3, 100, 11)))
            if status >> bit & 1:
                return part_id, verdict

    def get_ready(self) -> None:
        self.write()
        self.wait_for(0)

    def inspect(self, part_id: int) -> tuple[int, int]:
        self.write(1, part_id)
        if self._camera:
            self._camera.fire(part_id)
        return self.wait_for(4)

    def acknowledge(self) -> None:
        self.write(2)

    def _ask(self, request: bytes) -> bytes:
        self._socket.sendall(struct.pack(">HHHB", 0, 0, len(request) + 1, 1) + request)
        if not (reply := self._socket.recv(300)):
            raise ConnectionError("the station has gone")
        return reply[7:]
