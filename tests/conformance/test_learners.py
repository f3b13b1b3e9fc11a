"""What every learner of classes must do. A toy one shows that the registry is all that a new one touches."""

import shutil
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import shapes

from partsight import Item, Job, JobError
from partsight.learn.calibration import confidences
from partsight.tasks.classify.classifier import Classifier, Prediction, blocks_of
from partsight.tasks.classify.learners import LEARNERS, Learner

shape = partial(shapes.shape, jitter=0)  # so that raw pixels, which are quick, tell the shapes apart


class NearestMean(Classifier):
    def __init__(self, training, previous):
        assert previous is None or isinstance(previous, NearestMean)
        self._training, classes = training, training.classes(training.examples)
        vectors = np.stack([training.blocks(example)[0] for example in training.examples])
        self._means = np.stack([vectors[classes == label].mean(axis=0) for label in np.unique(classes)])
        spread = np.linalg.norm(vectors - self._means[classes], axis=1)
        self._limit = 2 * spread.max() + 1e-3
        self.held_out_novelty = spread / self._limit

    def predict(self, view):
        return self._predict(blocks_of(view, [self._training.settings.feature_names])[0])

    def predict_example(self, example):
        return self._predict(self._training.blocks(example)[0])

    def describe(self):
        return "learner: toy"

    def _predict(self, vector):
        distances = np.linalg.norm(self._means - vector, axis=1)
        return Prediction(confidences(-distances, 8), float(distances.min() / self._limit))


def keys_of(name):
    return {"learner": name, "features": LEARNERS[name].own_features or "pixels"}


def answers(job, names=("ring", "bar", "cross")):
    return [job.inspect(shape(name, 9)).tasks[0] for name in names]


@pytest.fixture(scope="module", params=[*LEARNERS, "toy"])
def learner(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(LEARNERS, "toy", Learner(f"{__name__}:NearestMean"))
        yield request.param


@pytest.fixture(scope="module")
def folder(learner, tmp_path_factory):
    with Job.create(tmp_path_factory.mktemp(learner) / "job") as job:
        items = [Item(shape(name, seed), name) for seed in range(4) for name in ("ring", "bar")]
        job.teach_all(items, passing="ring", framing="off", **keys_of(learner))
    return job.path


@pytest.fixture
def job(folder, tmp_path):
    with Job.open(shutil.copytree(folder, tmp_path / "job")) as opened:
        yield opened


def test_it_names_parts_and_never_passes_a_stranger_or_a_blank_frame(job):
    ring, bar, cross = answers(job)
    assert (ring.label, ring.verdict, bar.label, bar.verdict) == ("ring", "pass", "bar", "fail")
    assert cross.verdict == "review" and 0 <= ring.score <= 1 < cross.score
    assert 0.8 <= ring.confidence <= 1
    assert all(job.inspect(np.full((96, 96), level, np.uint8)).verdict != "pass" for level in (0, 40, 255))


def test_a_new_class_is_learned_alike_with_and_without_the_cache_and_can_be_undone(job):
    before = answers(job)
    job.teach(shape("cross", 0), "cross")
    after = answers(job)
    assert [task.label for task in after] == ["ring", "bar", "cross"]
    shutil.rmtree(job.path / "cache", ignore_errors=True)
    with Job.open(job.path) as relearned:
        assert answers(relearned) == after
    job.undo()
    assert answers(job) == before


def test_it_takes_over_from_another_learner_and_hands_back(job, learner):
    before = answers(job)
    job.configure(**keys_of("ihdr" if learner == "ridge" else "ridge"))
    assert [task.label for task in answers(job, ["ring", "bar"])] == ["ring", "bar"]
    job.configure(**keys_of(learner))
    assert answers(job) == before


def test_one_example_is_enough_to_start(blank, learner):
    blank.teach(shape("ring", 0), "ring", passing="all", framing="off", **keys_of(learner))
    assert [blank.inspect(shape(name, 0)).verdict for name in ("ring", "bar")] == ["pass", "review"]


def test_the_keys_of_other_learners_are_refused(job, learner):
    for key in {key for known in LEARNERS.values() for key in known.keys} - set(LEARNERS[learner].keys):
        with pytest.raises(JobError, match=f"{key} needs the learner"):
            job.configure(**{key: 32})


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"learner": "forest"}, "choose from ridge, ihdr, lira"),
        ({"features": "sift"}, "no features called 'sift'"),
        ({"learner": "lira", "skews": [90]}, "within"),
        ({"learner": "lira", "turns": list(range(17))}, "16"),
    ],
)
def test_wrong_keys_are_explained(blank, keys, message):
    with pytest.raises(JobError, match=message):
        blank.teach(shape("ring", 0), "ring", kind="classify", **keys)


def test_the_registry_imports_no_learner():
    modules = [LEARNERS[name].path.partition(":")[0] for name in ("ihdr", "lira")]
    code = f"import sys, partsight.tasks.kinds; print([name for name in {modules} if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
