import os
import random
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from samples import good, goods

from partsight import Job, JobError
from partsight.cache import Cache
from partsight.jobs.storage import journal

TEACHER = """
import sys
import numpy as np
from partsight import Job

with Job.create(sys.argv[1], exist_ok=True) as job:
    for seed in range(int(sys.argv[2]), int(sys.argv[3])):
        image = np.random.default_rng(seed).integers(0, 256, (200, 200), np.uint8)
        job.teach(image, f"n{seed}", kind="classify", features="pixels", bins={f"n{seed}": seed + 1})
        print(f"n{seed}", flush=True)
"""


def teacher(folder, first, last, **options):
    command = [sys.executable, "-c", TEACHER, str(folder), str(first), str(last)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def labels_in(folder):
    with Job.open(folder) as job:
        labels = [each.label for each in job.examples]
        # The settings came in the same lesson as the newest example, so they must agree.
        assert list(job.contents.settings.tasks["type"].bins) == labels[-1:]
        assert job.inspect(job.file(job.examples[-1].file)).tasks[0].label == labels[-1]
        assert not any("edited" in each.summary for each in job.revisions())
    return set(labels)


def test_acknowledged_lessons_survive_being_killed(tmp_path):
    acknowledged, chance = set(), random.Random(0)
    for attempt in range(6):
        process = teacher(tmp_path, 1000 * attempt, 1000 * attempt + 999)
        acknowledged.add(process.stdout.readline().strip())
        time.sleep(chance.uniform(0, 0.2))
        process.kill()
        acknowledged |= set(process.communicate()[0].split())
        assert acknowledged <= labels_in(tmp_path)


def test_two_writers_lose_nothing(tmp_path):
    processes = [teacher(tmp_path, first, first + 15) for first in (0, 100)]
    outputs = [each.communicate() for each in processes]
    assert [each.returncode for each in processes] == [0, 0], outputs
    assert labels_in(tmp_path) == {label for said, _ in outputs for label in said.split()}


def test_a_full_disk_refuses_the_lesson_and_keeps_the_rest(tmp_path):
    resource = pytest.importorskip("resource", reason="needs a limit on file size")
    process = teacher(
        tmp_path, 0, 999, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (600_000,) * 2)
    )
    said, complaint = process.communicate()
    assert "JobError" in complaint and "Nothing was changed" in complaint
    assert labels_in(tmp_path) == set(said.split())


def test_settings_that_could_not_be_written_are_written_later(taught, monkeypatch):
    def full(*arguments, **options):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(journal, "replace_file", full)
        taught.configure(false_rejects=0.01)
    with Job.open(taught.path) as job:
        assert job.revision == 2 and "0.01" in (job.path / "job.toml").read_text()


def test_an_interrupted_lesson_leaves_nothing(taught):
    def interrupt(doing, done, total):
        if doing == "Learning":
            raise KeyboardInterrupt

    with Job.open(taught.path, progress=interrupt) as job, pytest.raises(KeyboardInterrupt):
        job.teach_all(goods(14), false_rejects=0.1)
    assert (taught.revision, len(taught.examples)) == (1, 12)


def test_inspection_goes_on_while_another_thread_teaches(taught):
    expected = {1: taught.inspect(good(50)).tasks}
    thread = threading.Thread(target=lambda: [taught.teach(good(seed), "good") for seed in (20, 21, 22)])
    thread.start()
    seen = []
    while thread.is_alive():
        seen.append(taught.inspect(good(50)))
    expected |= {number: taught.snapshot_at(number).inspect(good(50)).tasks for number in (2, 3, 4)}
    assert seen and all(each.tasks == expected[each.revision] for each in seen)


def test_a_read_only_job_inspects_but_does_not_learn(taught, monkeypatch):
    expected = taught.inspect(good(50)).tasks
    taught.close()
    monkeypatch.setattr(os, "access", lambda *arguments: False)  # permissions do not bind an administrator
    with Job.open(taught.path) as job:
        assert job.inspect(good(50)).tasks == expected
        with pytest.raises(JobError, match="read-only"):
            job.teach(good(50), "good")


def test_the_cache_keeps_within_its_size(tmp_path):
    cache = Cache(tmp_path, most_bytes=100_000)
    for number in range(60):
        cache.save(str(number), np.full(5000, number, np.uint8))
        assert sum(each.stat().st_size for each in tmp_path.iterdir()) <= 100_000
    assert cache.load("0") is None and cache.load("59")[0] == 59


def test_a_read_only_job_follows_an_edit_and_an_upgrade(taught, monkeypatch):
    taught.close()
    with (taught.path / "job.toml").open("a") as file:
        file.write("false_rejects = 0.01\n")
    monkeypatch.setattr(journal, "ALGORITHM", journal.ALGORITHM + 1)
    with monkeypatch.context() as patch:
        patch.setattr(os, "access", lambda *arguments: False)
        with Job.open(taught.path) as job:
            unrecorded = job.inspect(good(50))
    with Job.open(taught.path) as job:
        assert (unrecorded.revision, unrecorded.tasks) == (job.revision, job.inspect(good(50)).tasks)


INTERRUPTED = """
import signal, time
from partsight import cli

class Finalised:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

def command():
    try:
        {moment}
        for _ in range(1000):
            time.sleep(0.01)
    finally:
        print("rolled back")

signal.signal(signal.SIGINT, signal.default_int_handler)
cli._run = command
cli.main()
"""


@pytest.mark.parametrize("moment", ["signal.raise_signal(signal.SIGINT)", "Finalised()", "import swallowing"])
def test_ctrl_c_is_heard_wherever_it_falls(tmp_path, moment):
    (tmp_path / "swallowing.py").write_text(
        "import signal\ntry: signal.raise_signal(signal.SIGINT)\nexcept BaseException: print('swallowed')"
    )
    command = [sys.executable, "-c", INTERRUPTED.format(moment=moment)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=20)
    assert (done.returncode, done.stdout, done.stderr) == (130, "rolled back\n", "Interrupted.\n")
