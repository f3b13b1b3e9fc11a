import pytest
from stripes import DETECTOR, IHDR, part, parts

LIGHT, DARK = part(0), part(0, level=60)


@pytest.fixture
def sorter(job):
    job.teach_all(
        parts("light", range(5)) + parts("dark", range(5), level=60), task="type", passing="all", **IHDR
    )
    job.teach_all(parts("good", range(10)), task="surface", when={"type": "light"}, **DETECTOR)
    return job


@pytest.mark.parametrize(
    ("unchecked", "verdict"), [(None, "review"), ("light", "review"), ("dark", "pass"), ("all", "pass")]
)
def test_a_passing_label_that_no_task_checks_passes_only_if_that_is_meant(sorter, unchecked, verdict):
    sorter.configure("type", unchecked=unchecked)
    assert (sorter.inspect(LIGHT).verdict, sorter.inspect(DARK).verdict) == ("pass", verdict)
    assert "no task checks dark" in sorter.snapshot().describe("type")[-1]


def test_each_label_may_have_a_check_of_its_own(sorter):
    sorter.teach_all(
        parts("good", range(10), level=60), task="dark surface", when={"type": "dark"}, **DETECTOR
    )
    assert (sorter.inspect(LIGHT).verdict, sorter.inspect(DARK).verdict) == ("pass", "pass")
    assert not any("no task checks" in line for line in sorter.snapshot().describe("type"))


def test_a_task_that_sorts_rejects_leaves_nothing_unchecked(sorter):
    sorter.configure("type", passing="dark")
    assert (sorter.inspect(LIGHT).verdict, sorter.inspect(DARK).verdict) == ("fail", "pass")


def test_a_combination_of_labels_that_no_task_checks_is_stopped(job):
    for task, names in (("type", ("a", "b")), ("shade", ("light", "dark"))):
        items = parts(names[0], range(5)) + parts(names[1], range(5), level=60)
        job.teach_all(items, task=task, passing="all", **IHDR)
    for task, when in (("one", {"type": "a", "shade": "dark"}), ("two", {"type": "b", "shade": "light"})):
        job.teach_all(parts("good", range(10)), task=task, when=when, **DETECTOR)
    result = job.inspect(LIGHT)
    assert result.verdict == "review" and result.reason.startswith("no task checks")
