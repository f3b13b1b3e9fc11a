"""What a user on Windows does first. `.ci/check-windows` runs these under Wine."""

import re
import subprocess
import sys
from contextlib import contextmanager

import httpx2
from station.station_kit import BAD_FILE, GOOD_FILE, PATIENCE, TOKEN, ModbusPlc, good
from typer.testing import CliRunner

from partsight import Job
from partsight.cli import app
from partsight.jobs.lessons import Item
from partsight.tasks.defects.settings import DefectsSettings

TEACHER = """
import itertools, sys
import numpy as np
from partsight import Job

with Job.create(sys.argv[1]) as job:
    for seed in itertools.count():
        image = np.random.default_rng(seed).integers(0, 256, (200, 200), np.uint8)
        job.teach(image, f"type{seed}", kind="classify", features="pixels")
        print(f"type{seed}", flush=True)
"""
STATION = """
job = "plate"
http = { port = 0 }
camera = { kind = "folder", path = "incoming", timeout_ms = 60000 }
line = { trigger = "plc", deadline_ms = 60000, plc_timeout_ms = 600000 }
modbus = { host = "127.0.0.1", port = 0, peers = ["127.0.0.1"] }
"""


@contextmanager
def python(*arguments):
    """Start Python, and kill it at the end."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([sys.executable, *arguments], **pipes, text=True, errors="replace") as process:
        try:
            yield process
        finally:
            process.kill()


def read_until(process, pattern):
    said = ""
    for line in process.stdout:
        if match := re.search(pattern, said := said + line):
            return match
    raise AssertionError(f"It ended without saying {pattern!r}:\n{said}")


def test_the_demo_teaches_inspects_and_corrects(tmp_path, monkeypatch):
    # DINOv2 would take most of the time here. The next test runs it.
    monkeypatch.setattr(DefectsSettings, "feature_names", "efficientnet-b0")
    done = CliRunner().invoke(app, ["demo", "--parts", "3", "--out", str(tmp_path)], catch_exceptions=False)
    assert done.exit_code == 0 and "3 right" in done.output, done.output
    assert (tmp_path / "part-003.png").exists() and (tmp_path / "mistake-after.png").exists()


def test_the_default_networks_find_a_flaw(tmp_path):
    with Job.create(tmp_path / "job") as job:
        job.teach(good(0), "good")
        assert "dinov2-small" in " ".join(job.snapshot().describe("surface"))
        sound, flawed = (job.inspect(image).tasks[0].score for image in (good(0), BAD_FILE))
    assert flawed > sound


def test_acknowledged_lessons_survive_a_kill(tmp_path):
    with python("-c", TEACHER, folder := tmp_path / "Prüfung 1") as teacher:
        read_until(teacher, "type3")
    with Job.open(folder) as job:
        assert [example.label for example in job.examples[:4]] == [f"type{seed}" for seed in range(4)]
        assert job.inspect(job.file(job.examples[-1].file)).tasks[0].label == job.examples[-1].label


def test_a_station_judges_a_folders_files_for_a_modbus_plc(tmp_path, monkeypatch):
    monkeypatch.setenv("PARTSIGHT_TOKEN", TOKEN)
    (incoming := tmp_path / "incoming").mkdir()
    (settings := tmp_path / "station.toml").write_text(STATION)
    (tmp_path / "bad.png").write_bytes(BAD_FILE)
    with Job.create(tmp_path / "jobs" / "plate") as job:
        job.teach_all([Item(good(seed), "good") for seed in range(12)], features="pixels")
    release = ["release", str(settings), "plate", "--bad", str(tmp_path / "bad.png"), "--yes"]
    assert CliRunner().invoke(app, release, catch_exceptions=False).exit_code == 0
    doctor = CliRunner().invoke(app, ["doctor", str(settings)], catch_exceptions=False)
    assert doctor.exit_code == 0, doctor.output

    with python("-m", "partsight", "run", settings) as station:
        url, port = read_until(station, r"(?s)(http://\S+).* at 127.0.0.1:(\d+)").groups()
        plc, results = ModbusPlc(int(port)), []
        for part_id, image in ((7, GOOD_FILE), (8, BAD_FILE)):
            plc.write()
            plc.wait_for("ready")
            plc.write(1, part_id)
            plc.wait_for("trigger_ack")
            (incoming / f"{part_id}.png").write_bytes(image)
            status = plc.wait_for("result_valid")
            results.append((status["part_id"], status["passed"], status["fault"]))
            plc.acknowledge()
        plc.client.close()
        assert results == [(7, True, 0), (8, False, 0)]
        headers = {"Authorization": f"Bearer {TOKEN}"}
        parts = httpx2.get(f"{url}/api/parts", headers=headers, timeout=PATIENCE, trust_env=False).json()
        assert [part["verdict"] for part in parts] == ["fail", "pass"]
