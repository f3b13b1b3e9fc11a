"""Kill the station at random moments, while it starts, inspects and learns, and see what it has kept.

python -m benchmarks.station.kills [KILLS] [video|folder]
"""

import itertools
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path

from benchmarks.station.rig import FolderCamera, Plc, Web, launch, plate_files, ports_of, prepare
from partsight.station.links.signals import VERDICT_CODES


def main(kills: int, kind: str, folder: Path) -> None:
    examples, chance = (plate_files(24, 1), plate_files(2, 2, True)), random.Random(0)
    images = plate_files(20, 3)
    settings = prepare(folder, *examples, {"video": images * 50, "folder": None}[kind], features="pixels")
    camera = FolderCamera(folder, images) if kind == "folder" else None
    part_ids, seeds = itertools.count(1), itertools.count(10)
    results: dict[str, int] = {}
    lessons: dict[int, int] = {}

    def run_parts(port: int) -> None:
        with suppress(OSError):
            plc = Plc(port, camera=camera)
            for part_id in part_ids:
                plc.get_ready()
                results[str(part_id)] = plc.inspect(part_id)[1]
                plc.acknowledge()

    def teach(port: int) -> None:
        with suppress(OSError, HTTPException):
            while True:
                lesson = Web(port).call("POST", "/api/teach?label=good", plate_files(1, next(seeds))[0])
                lessons[lesson["revision"]] = lesson["added"][0]["id"]

    start_seconds = 0.0
    for kill in range(kills):
        began, clients = time.perf_counter(), []
        with launch(settings) as process:
            if kill % 5 == 4:
                time.sleep(chance.uniform(0.3, 1) * start_seconds)
            else:
                ports = ports_of(process)
                start_seconds = time.perf_counter() - began
                clients = [
                    threading.Thread(target=work, args=(port,))
                    for work, port in zip((teach, run_parts), ports, strict=True)
                ]
                for client in clients:
                    client.start()
                known = len(lessons)
                while kill % 2 and len(lessons) == known and clients[0].is_alive():
                    time.sleep(0.01)  # so that lessons are at stake on a slow machine too
                time.sleep(chance.uniform(0, 1.2))
            process.kill()
        for client in clients:
            client.join()
        print(f"kill {kill + 1}: {len(results)} results, {len(lessons)} lessons", flush=True)
    with launch(settings) as process:
        try:
            web = Web(ports_of(process)[0])
            time.sleep(2 * bool(camera))  # for the file that the last kill left without a result
            recorded, examples = (
                web.all_parts(),
                {example["id"] for example in web.call("GET", "/api/examples")},
            )
            revisions = {revision["number"] for revision in web.call("GET", "/api/revisions?most=1000")}
        finally:
            process.terminate()
    kept = {part["part_id"]: VERDICT_CODES[part["verdict"]] for part in recorded}
    assert len(kept) == len(recorded), "a part was recorded twice"
    lost_results = len(results.items() - kept.items())
    lost_lessons = sum(number not in revisions or id not in examples for number, id in lessons.items())
    print(f"{kills} kills lost {lost_results}/{len(results)} results, {lost_lessons}/{len(lessons)} lessons")
    if camera:
        files = Counter(Path(part["image"]).name for part in recorded if part["image"])
        judged = [part for part in recorded if part["verdict"] != "error"]
        assert all(part["image"] == f"{part['part_id']}.png" for part in judged), "a part had another's file"
        assert not any(part["source"] == "folder" for part in recorded), (
            "an old file was taken for a live one"
        )
        missing, twice = Counter(camera.written) - files, files - Counter(camera.written)
        assert not (missing or twice), f"no result: {list(missing)}; one too many: {list(twice)}"
        verdicts = dict(Counter(part["verdict"] for part in recorded))
        print(f"each of {len(files)} files has one result: {verdicts}")
    sys.exit(bool(lost_results or lost_lessons))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        arguments = [*sys.argv[1:], *["50", "video"][len(sys.argv) - 1 :]]
        main(int(arguments[0]), arguments[1], Path(temporary))
