"""A person's last word on a part, and undoing any change from the log."""

import shutil

import numpy as np
import pytest
from station.station_kit import ENGINEER, OPERATOR, bad, client_of, good, striped, until

from partsight.errors import JobError
from partsight.jobs.job import Job
from partsight.jobs.lessons import Item
from partsight.station.accounts.access import Person
from partsight.station.faults import Forbidden, StationError
from partsight.station.jobs.wanted import hash_of

OTHER = Person("other", "operator")


def last(station):
    return station.teaching.changes.recent(most=1)[0].id


def labels(station):
    return [example.label for example in station.jobs.active.job.examples[12:]]


def test_the_last_word_on_a_part_stands_whoever_called_it_good(station):
    teaching, part = station.teaching, station.loop.inspect(bad()).record.id
    waiting = teaching.correct(OPERATOR, part, "good").pending
    assert teaching.correct(OPERATOR, part, "good").pending == waiting
    assert teaching.teach(OTHER, bad(), "good").pending == waiting
    teaching.teach(OTHER, bad(), "stain")
    assert not station.corrections.ids()
    teaching.decline(ENGINEER, teaching.correct(OPERATOR, part, "good").pending)
    said = teaching.changes.of_part("plate", [hash_of(bad())], None)
    assert [change.kind for change in said] == ["declined", "taught"]
    teaching.undo(OTHER)
    assert station.corrections.ids() == [waiting] and not labels(station)

    station.jobs.active.job.teach(bad(), "dent")  # as from the command line
    with pytest.raises(StationError, match="since been taught as “dent”"):
        teaching.approve(ENGINEER, waiting)
    knowing = teaching.correct(OPERATOR, part, "good").pending
    assert [pending.replaces for pending in station.corrections.waiting()] == [("dent",)]
    teaching.approve(ENGINEER, knowing)
    assert labels(station) == ["good"]
    teaching.take_back(ENGINEER, last(station))
    assert labels(station) == ["dent"] and station.corrections.ids() == [knowing]


def test_who_may_undo_what_also_after_a_restart(start):
    station = start("[line]\noperators_teach_good = true\n")
    ids = []
    for image, label in ((bad(), "blot"), (good(40), "good"), (striped(), "stripe")):
        station.teaching.teach(OPERATOR, image, label)
        ids.append(last(station))
    blot, fine, stripe = ids
    station.stop()
    teaching = (station := start("")).teaching
    for person, id in ((OTHER, stripe), (OPERATOR, blot)):
        with pytest.raises(Forbidden):
            teaching.take_back(person, id)
    teaching.take_back(OPERATOR, stripe)
    teaching.take_back(OPERATOR, fine)
    with pytest.raises(StationError, match="undone this already"):
        teaching.take_back(ENGINEER, fine)
    teaching.change(ENGINEER, lambda job: job.teach(bad(), "spot"))
    with pytest.raises(JobError):
        teaching.take_back(ENGINEER, blot)
    teaching.take_back(ENGINEER, last(station))
    teaching.take_back(ENGINEER, blot)
    assert not labels(station)


def test_a_part_leaves_review_when_it_is_corrected_and_comes_back_with_undo(start):
    station = start("")  # without a camera, the uploads are the line
    teaching, client = station.teaching, client_of(station)
    teaching.change(ENGINEER, lambda job: job.forget(*job.examples[1:]))  # so that it doubts every part
    part = station.loop.inspect(good(50)).record.id
    (doubt,) = until(teaching.doubt_ids)
    for act, count in (
        (lambda: teaching.correct(OPERATOR, part, "good"), 1),
        (lambda: teaching.correct(OPERATOR, part, "stain"), 0),
        (lambda: teaching.resolve(ENGINEER, doubt, "good"), 0),
        (lambda: teaching.dismiss(ENGINEER, doubt), 0),
    ):
        act()
        assert not teaching.doubt_ids() and teaching.review_count() == count
        assert client.post(f"/api/changes/{client.get('/api/changes').json()[0]['id']}/undo").is_success
        assert teaching.doubt_ids() == [doubt] and teaching.review_count() == 1
    assert station.jobs.active.job.queued_image(doubt)


def test_a_change_is_not_undone_in_another_job_of_the_same_name(station, job_path):
    station.jobs.create(ENGINEER, "gone")
    station.teaching.configure(ENGINEER, "surface", {"kind": "defects", "features": "pixels"}, "gone")
    shutil.rmtree(gone := job_path.with_name("gone"))
    Job.create(gone).close()
    with pytest.raises(StationError, match="an earlier job"):
        station.teaching.take_back(ENGINEER, last(station))


def test_good_means_a_type_that_passes(station):
    def part(row, seed):
        pixels = good(seed) // 4
        pixels[row : row + 20] = 220
        return pixels

    rows, teaching = {"a": 0, "b": 35, "c": 70}, station.teaching
    items = [Item(part(row, seed), name) for name, row in rows.items() for seed in range(4)]
    station.jobs.create(ENGINEER, "types")
    station.jobs.switch(ENGINEER, "types")
    teaching.change(
        ENGINEER, lambda job: job.teach_all(items, kind="classify", features="pixels", passing="a")
    )
    odd = np.maximum(part(0, 9), part(0, 9).T)
    record = station.loop.inspect(odd).record
    assert record.verdict == "review"
    waiting = teaching.correct(OPERATOR, record.id, "Good").pending
    assert teaching.approve(ENGINEER, waiting).lesson.added[0].label == "a"
    assert station.loop.inspect(odd).record.verdict == "pass"
    for passing, words in ((["a", "b"], "a or b"), ([], "No type passes")):
        teaching.configure(ENGINEER, "type", {"pass": passing})
        with pytest.raises(StationError, match=words):
            teaching.teach(OPERATOR, odd, "good")
