import re

import cv2
import numpy as np
from samples import noisy

from partsight.evaluation.runs import cross_validate
from partsight.jobs.lessons import Item

PIXELS = {"kind": "classify", "features": "pixels", "passing": "all"}


def casting(seed, label, radius=30, cut_off=False):
    """A disc somewhere on a belt, with a bore if it is `bored`."""
    centre = (10, 80) if cut_off else np.random.default_rng(seed).integers(55, 105, 2).tolist()
    image = cv2.circle(np.full((160, 160), 50.0), centre, radius, 190, -1)
    return Item(noisy(cv2.circle(image, centre, 14, 90 if label == "bored" else 190, -1), seed), label)


def castings(seeds, **looks):
    return [
        casting(2 * seed + index, label, **looks)
        for seed in seeds
        for index, label in enumerate(("solid", "bored"))
    ]


def task_of(job):
    return job.snapshot().tasks["type"].task


def test_the_window_grows_to_hold_examples_that_came_after_the_first_few(job):
    job.teach_all(castings(range(3)), **PIXELS)
    job.teach_all(castings(range(3, 9), radius=36))
    assert task_of(job).chosen_settings() == {"framing": "on"}
    assert not any(job.inspect(item.image).tasks[0].unfit for item in castings(range(20, 23), radius=36))


def test_automatic_framing_goes_off_where_it_would_refuse_many_examples(job):
    job.teach_all(castings(range(14)) + castings(range(14, 16), cut_off=True), **PIXELS)
    assert task_of(job).chosen_settings() == {"framing": "off"}


def test_held_out_figures_count_what_framing_refuses(job):
    job.teach_all(castings(range(6)) + castings(range(6, 10), cut_off=True), framing="on", **PIXELS)
    task = task_of(job)
    text = "\n".join(task.describe())
    assert (
        "send 8 of its examples to review" in text and float(re.search(r"right on ([\d.]+)%", text)[1]) <= 60
    )
    assert sum(task.held_out_labels.get(example.key) == example.label for example in task.examples) <= 12
    assert cross_validate(job, 2).accuracy.count <= 12


def test_every_fold_is_framed_as_the_job_is(job):
    # Without its few cut-off parts, a fold would choose framing.
    job.teach_all(castings(range(8)) + castings([8], cut_off=True)[:1], **PIXELS)
    assert task_of(job).chosen_settings() == {"framing": "off"}
    assert not any("cut off" in trial.reason for trial in cross_validate(job, 3).trials)
