import csv
import itertools
import os
import signal
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from archive.archive_kit import finish, has_ended, start, timeless, until
from samples import surface

from partsight import Job, JobError
from partsight.archive import local, workers
from partsight.archive.findings import Order
from partsight.archive.overlays import OverlayFolder

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="looks at processes through /proc")


def workers_of(run):
    children = psutil.Process(run.pid).children()
    return [each for each in children if not has_ended(each) and "spawn_main" in "".join(each.cmdline())]


def test_workers_give_the_same_results_through_a_lesson_and_a_crash(job, images, one_by_one, tmp_path):
    sheet, pictures = tmp_path / "all.csv", tmp_path / "pictures"
    run = start(job, images, "--workers", 2, "--csv", sheet, "--overlays", pictures)
    run.stdout.buffer.peek(1)  # it is under way, and stalls once the pipe is full
    with Job.open(job) as opened:
        opened.teach(surface(20, "scratch").image, "good")
    busiest = max(workers_of(run), key=lambda each: each.cpu_times().user)
    until(lambda: busiest.status() == psutil.STATUS_SLEEPING)
    busiest.kill()
    results, _ = finish(run)
    assert run.returncode == 1 and timeless(results) == timeless(one_by_one)
    listed = [(row["image"], row["verdict"]) for row in csv.DictReader(sheet.open(encoding="utf-8-sig"))]
    assert listed == [(each["image"], each["verdict"]) for each in one_by_one]
    assert len(list(pictures.iterdir())) == len(one_by_one) - 1


@on_linux
def test_a_file_that_kills_its_worker_twice_is_an_error_and_the_rest_go_on(job, images, tmp_path):
    os.mkfifo(stuck := tmp_path / "stuck.png")  # a worker that reads it waits, until the test kills it
    run = start(job, stuck, images / "01", "--workers", 2)
    for _ in range(2):
        with stuck.open("wb"):
            reader = until(lambda: next((each for each in workers_of(run) if holds(each, stuck)), None))
            reader.kill()
            until(lambda: has_ended(reader))  # noqa: B023
    results, _ = finish(run)
    assert run.returncode == 1 and len(results) == 6
    assert (results[0]["image"], results[0]["verdict"]) == (str(stuck), "error")
    assert "died" in results[0]["reason"] and "error" not in [each["verdict"] for each in results[1:]]


def holds(process, path):
    return any(os.path.realpath(each) == str(path) for each in Path(f"/proc/{process.pid}/fd").iterdir())


@on_linux
@pytest.mark.parametrize("ending", ["Ctrl-C at the start", "closed pipe", "kill"])
def test_an_interrupted_run_leaves_no_process_and_no_traceback(job, images, ending):
    run = start(job, images, "--workers", 2)
    until(lambda: len(workers_of(run)) == 2)
    children = psutil.Process(run.pid).children()
    if ending == "closed pipe":
        run.stdout.close()
    elif ending == "kill":
        run.stdout.readline()
        run.kill()
    else:
        until(lambda: all("cv2" in str(each.memory_maps()) for each in workers_of(run)))
        os.killpg(run.pid, signal.SIGINT)
    assert run.stderr.read() in ("", "Interrupted.\n") and run.wait() != 0
    until(lambda: all(map(has_ended, children)))


def test_a_worker_refuses_a_state_that_the_run_did_not_begin_with(job):
    with pytest.raises(JobError, match="another version"):
        Order(job, 1, "0" * 16, draw=False).open()


@pytest.mark.parametrize(
    ("files", "seconds_each", "goes_over"),
    [(900, 0.025, False), (1200, 0.025, True), (3000, 0.001, False), (9000, 0.001, True), (40, 1.0, True)],
)
def test_only_a_long_run_goes_over_to_workers(monkeypatch, files, seconds_each, goes_over):
    monkeypatch.setattr(
        local, "time", SimpleNamespace(perf_counter=itertools.count(0, seconds_each).__next__)
    )
    monkeypatch.setattr(local.cv2, "getNumberOfCPUs", lambda: 4)
    monkeypatch.setattr(local, "inspect_files", lambda snapshot, path, draw: (path, 1))
    monkeypatch.setattr(
        workers, "inspect_in_workers", lambda _, paths, count: ((each, count) for each in paths)
    )
    done = list(local.inspect_here(None, SimpleNamespace(draw=False), iter(range(files)), None))
    assert [path for path, _ in done] == list(range(files))
    assert (done[0][1], done[-1][1]) == (1, 4 if goes_over else 1)


def test_overlays_of_namesakes_get_names_of_their_own(tmp_path):
    images = ["x/a.png", "x/a-3.png", "x/A.jpg", "x/a.bmp", "x/a.tif", "y/a.png"]
    with closing(OverlayFolder(tmp_path)) as folder:
        names = [folder.save(Path(each), None, b"").removesuffix(".overlay.png") for each in images]
    assert names == ["a", "a-3", "x-A", "a-2", "a-4", "y-a"]
