"""Simulated parts over Modbus while corrections arrive: is each result there once, and is memory flat?

python -m benchmarks.station.soak [PARTS] [video|folder]
"""

import sys
import tempfile
import threading
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import psutil

from benchmarks.station.rig import FolderCamera, Plc, Web, launch, ports_of, prepare
from partsight.images import encode_png
from partsight.station.links.signals import VERDICT_CODES

CORRECTION_EVERY = 500


def surface(seed: int, flawed: bool = False) -> bytes:
    """Return a simulated surface. It is small, so that the station and not the job does the work."""
    pixels = cv2.GaussianBlur(np.random.default_rng(seed).normal(128, 30, (96, 96)), (0, 0), 1)
    if flawed:
        pixels[seed % 70 :][:12, 30:50] = 220
    return encode_png(pixels.astype(np.uint8))


def main(parts: int, kind: str, folder: Path) -> None:
    examples = [surface(parts + seed) for seed in range(16)], [surface(2 * parts, True)]
    surfaces = [surface(seed, seed % 21 == 0) for seed in range(997)]
    film = {"video": [surfaces[number % len(surfaces)] for number in range(parts)], "folder": None}[kind]
    settings = prepare(folder, *examples, film, features="pixels")
    camera = None if film else FolderCamera(folder, surfaces)
    with launch(settings) as run:
        try:
            soak(parts, psutil.Process(run.pid), *ports_of(run), camera)
        finally:
            run.terminate()


def soak(
    parts: int, process: psutil.Process, http_port: int, modbus_port: int, camera: FolderCamera | None
) -> None:
    plc, heard, memory, revisions = Plc(modbus_port, poll=0.005, camera=camera), {}, [], []

    def correct(part_id: int) -> None:
        web = Web(http_port)
        (part,) = web.call("GET", f"/api/parts?part_id={part_id}")
        label = "good" if part["verdict"] == "pass" else "flaw"
        revisions.append(web.call("POST", f"/api/parts/{part['id']}/correct?label={label}")["revision"])

    plc.get_ready()
    for part_id in range(1, parts + 1):
        echoed, heard[part_id] = plc.inspect(part_id)
        assert echoed == part_id
        plc.acknowledge()
        if part_id % CORRECTION_EVERY == CORRECTION_EVERY // 2:
            threading.Thread(target=correct, args=(part_id,)).start()
        if part_id % (parts // 20) == 0:
            memory.append(process.memory_info().rss / 1e6)
            print(f"{part_id} parts: {memory[-1]:.0f} MB", flush=True)
    recorded = Web(http_port).all_parts()
    assert sorted((int(part["part_id"]), VERDICT_CODES[part["verdict"]]) for part in recorded) == [
        *heard.items()
    ]
    if camera:
        assert all(part["image"] == f"{part['part_id']}.png" for part in recorded), (
            "a part got another's file"
        )
    assert not any(part["fault"] for part in recorded), "a part was not judged"
    print(f"each of {parts} triggers has one result: {dict(Counter(part['verdict'] for part in recorded))}")
    print(
        f"{len(revisions)} corrections; {len({part['revision'] for part in recorded})} revisions judged parts"
    )
    warm = memory[1]
    print(f"memory: {warm:.0f} MB after a tenth, {memory[-1] / warm - 1:+.1%} at the end, ", end="")
    print(f"{max(memory[1:]) / warm - 1:+.1%} at most")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        arguments = [*sys.argv[1:], *["20000", "video"][len(sys.argv) - 1 :]]
        main(int(arguments[0]), arguments[1], Path(temporary))
