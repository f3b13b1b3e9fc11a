"""Several parts in a frame, on simulated trays."""

import csv
import shutil
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import QUICK, save
from simulated_parts import partsight

from partsight import ImageError, Item, Job, JobError
from partsight.pipeline.step import FURTHER_PART
from partsight.simulator.scene import photograph
from partsight.simulator.tray import EMPTY, tray_of_plates
from partsight.tasks.locate.layout import Layout, reading_order

OPTICS = tray_of_plates(rows=2, columns=3).optics(2.0)


@cache
def tray(seed, *faults, place=0j, angle=0.0):
    parts = tray_of_plates(dict(faults), seed, rows=2, columns=3)
    return photograph(parts, place, angle, optics=OPTICS, seed=seed).image


def pocket(index):
    """A box around the plate in one place."""
    centre = OPTICS.to_pixels(complex((index % 3 - 1) * 80, (index // 3 - 0.5) * 54))
    return round(centre.real) - 72, round(centre.imag) - 46, 144, 92


def spot(index):
    x, y, *_ = pocket(index)
    return x + 50, y + 30, 30, 24


def verdicts(result):
    return [part.verdict for part in result.parts]


@pytest.fixture(scope="module")
def taught_tray(tmp_path_factory):
    with Job.create(tmp_path_factory.mktemp("tray") / "job") as job:
        job.teach(tray(0), box=pocket(0), kind="locate", count=6)
        taught = tray(1), tray(2, place=-3 - 2j, angle=-2.5), tray(3, place=2 + 4j, angle=2.5)
        lesson = job.teach_all([Item(image, "good") for image in taught], false_rejects=0.01, **QUICK)
    assert [example.part for example in lesson.added] == [*range(6)] * 3
    return job.path


@pytest.fixture
def job(taught_tray, tmp_path):
    with Job.open(shutil.copytree(taught_tray, tmp_path / "job")) as opened:
        opened.configure("surface", bins={"good": 1, "anomaly": 9})
        yield opened


def test_each_part_has_its_own_pose_verdict_and_bin(job, monkeypatch):
    result = job.inspect(image := tray(7, (4, "stain"), place=4 + 3j, angle=2.0))
    assert [(part.index, part.verdict, part.bin) for part in result.parts] == [
        (index, "fail", 9) if index == 4 else (index, "pass", 1) for index in range(6)
    ]
    assert (result.verdict, result.bin, result.tasks) == ("fail", 9, result.parts[4].tasks)
    for part in result.parts:
        x, y, width, height = pocket(part.index)
        assert (part.pose.x, part.pose.y) == pytest.approx((x + width / 2, y + height / 2), abs=20)
    rows, columns = result.mask().nonzero()
    assert np.hypot(columns - result.parts[4].pose.x, rows - result.parts[4].pose.y).max() < 85
    for threads in "12":
        monkeypatch.setenv("PARTSIGHT_THREADS", threads)
        assert job.inspect(image).parts == result.parts


def test_an_empty_pocket_is_named_and_the_others_keep_their_places(job):
    result = job.inspect(tray(8, (0, EMPTY), (4, EMPTY), place=-5 + 4j))
    assert verdicts(result) == ["fail", "pass", "pass", "pass", "fail", "pass"]
    assert result.parts[4].pose is None
    assert result.parts[4].reason.startswith("found 4 of 6: no part at place 5; no further copy was found")
    assert job.inspect(tray(8, *((index, EMPTY) for index in range(6)))).verdict != "pass"


@pytest.mark.parametrize(("count", "expected"), [("any", ["pass"] * 6), (5, ["pass"] * 5 + ["review"])])
def test_no_part_beyond_the_count_goes_unnoticed(job, count, expected):
    job.configure("part", count=count)
    result = job.inspect(tray(1))
    assert verdicts(result) == expected
    assert result.reason == ("" if count == "any" else FURTHER_PART)


def test_a_foreign_part_among_loose_ones_on_a_plain_belt_stops_the_frame(blank):
    def belt(*shapes):
        image = np.random.default_rng(len(shapes)).integers(38, 43, (160, 480), np.uint8)
        for index, shape in enumerate(shapes):
            part = image[50:110, 30 + 110 * index :][:, :80]
            if shape == "right":
                part[:] = 180
                part[10:25, 12:27] = part[35:45, 50:75] = part[:12, 55:62] = 40
            else:
                part[np.tri(60, 80, dtype=bool)] = 180
        return image

    blank.teach(belt("right", "right"), kind="locate", count="any")
    blank.teach(belt("right", "right"), "good", **QUICK)
    assert len(blank.inspect(belt("right", "right", "right")).parts) == 3
    *parts, further = blank.inspect(belt("right", "wrong", "right")).parts
    assert (len(parts), further.verdict, further.reason) == (2, "review", FURTHER_PART)


def test_a_correction_is_about_one_part(job):
    image = tray(7, (4, "stain"), place=4 + 3j, angle=2.0)
    with pytest.raises(ImageError, match="shows 6 parts"):
        job.teach(image, "stain")
    with pytest.raises(ImageError, match="no part at place 9"):
        job.teach(image, "stain", part=8)
    with pytest.raises(ImageError, match="does not lie on any part"):
        job.teach(image, "stain", box=(0, 0, 9, 9))
    box = job.inspect(image).tasks[-1].regions[0].box
    (example,) = job.teach(image, "stain", box=box).added
    assert (example.part, example.label) == (4, "stain")
    assert [part.reason for part in job.inspect(image).parts] == ["", "", "", "", "stain", ""]
    lesson = job.teach(image, "good", part=4)
    assert lesson.removed == (example,) and [added.label for added in lesson.added] == ["good"]


def test_a_doubtful_part_is_queued_and_settled_alone(job):
    image = tray(7, (4, "stain"), place=4 + 3j, angle=2.0)
    job.configure("surface", limit=job.inspect(image).tasks[-1].score * 0.99)
    assert job.observe(image, job.inspect(image)).queued
    (doubt,) = job.queue()
    assert [example.part for example in job.resolve(doubt.id, "stain").added] == [4]


def test_an_export_teaches_the_same_parts_again(job, tmp_path):
    job.teach(tray(1), "dent", box=spot(2))
    job.teach(tray(9), "good", part=5)
    assert partsight("show", job.path, "--export", tmp_path / "out").exit_code == 0
    before = sorted((example.label, example.part) for example in job.contents.examples_of("surface"))
    job.forget_task("surface")
    assert partsight("teach", job.path, tmp_path / "out/surface", "--preset", "fast").exit_code == 0
    assert sorted((example.label, example.part) for example in job.contents.examples_of("surface")) == before


def test_the_commands_teach_a_place_and_write_a_row_for_each(job, tmp_path):
    file = save(tmp_path / "T-17.png", tray(8, (0, EMPTY), (4, EMPTY), place=-5 + 4j))
    done = partsight("inspect", job.path, file, "--csv", tmp_path / "out.csv")
    assert done.exit_code == 1 and "4 of 6 pass; not place 1, 5" in done.output
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as table:
        rows = [(row["serial"], row["place"], row["verdict"]) for row in csv.DictReader(table)]
    assert rows == [("T-17", str(place), "fail" if place in (1, 5) else "pass") for place in range(1, 7)]
    assert "taught 1 good" in partsight("teach", job.path, file, "--label", "good", "--place", 6).output
    assert job.examples[-1].part == 5


def test_tasks_cannot_follow_two_trays(job):
    job.teach(tray(0), box=pocket(1), task="other", kind="locate", count=6)
    with pytest.raises(JobError, match="follow only one"):
        job.configure("more", kind="defects", follows="other")


@given(
    st.sets(st.integers(0, 11), max_size=2),
    st.complex_numbers(max_magnitude=400),
    st.floats(-12, 12),
    st.permutations(range(12)),
)
def test_places_are_found_again_in_a_tray_that_has_moved(empty, shift, degrees, order):
    places = np.array([complex(column * 80, row * 54) for row in range(3) for column in range(4)])
    moved = places * np.exp(1j * np.radians(degrees)) + shift
    centres = np.column_stack([moved.real, moved.imag])
    assert [order[index] for index in reading_order(centres[order])] == list(range(12))
    there = [place for place in order if place not in empty]
    fit = Layout(np.column_stack([places.real, places.imag])).fit(centres[there])
    assert [None if index is None else there[index] for index, _ in fit] == [
        None if place in empty else place for place in range(12)
    ]
    assert np.allclose([centre for _, centre in fit], centres)
