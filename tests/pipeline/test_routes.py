import pytest
from stripes import DETECTOR, IHDR, part, parts

from partsight import Job, JobError

BRIGHT = {"measure": "brightness", "low": 100, "high": 140}


def said(job, image):
    (task,) = job.inspect(image).tasks
    return task.verdict, task.route


def teach_in_turn(job, count, start=0, **settings):
    seeds = range(start, start + count)
    pairs = zip(parts("good", seeds), parts("spot", [500 + each for each in seeds], spot=110), strict=True)
    job.teach_all([item for pair in pairs for item in pair], **settings)


def test_a_rule_decides_before_anything_is_taught(job):
    job.configure("surface", rule=BRIGHT, **DETECTOR)
    assert said(job, part(0)) == ("pass", "rule")
    assert said(job, part(0, level=60)) == ("fail", "rule")
    assert "under the rule's limit" in job.inspect(part(0, level=60)).reason


@pytest.mark.parametrize("settings", [DETECTOR | {"false_rejects": 0.001}, IHDR], ids=["defects", "classify"])
def test_the_learner_takes_over_and_an_escape_hands_back(job, settings):
    teach_in_turn(job, 6, rule=BRIGHT, **settings)
    assert said(job, part(900, spot=110)) == ("pass", "rule")
    teach_in_turn(job, 24, start=6)
    assert said(job, part(900, spot=110)) == ("fail", "learner")
    with Job.open(job.path) as reopened:
        assert said(reopened, part(901)) == ("pass", "learner")
    job.teach(part(901), "spot")
    assert said(job, part(902))[1] == "rule"
    job.undo()
    assert said(job, part(902))[1] == "learner"


def test_good_parts_alone_earn_no_hand_over(job):
    job.teach_all(parts("good", range(22)), rule=BRIGHT, **DETECTOR)
    assert said(job, part(900))[1] == "rule"


def test_a_rule_does_not_pass_a_frame_that_cannot_be_judged(job):
    job.teach_all(parts("good", range(8)), rule=BRIGHT, **DETECTOR)
    assert job.inspect(part(0) * 0 + 120).verdict == "review"


def test_a_python_rule_has_to_be_given_and_to_answer_plainly(job):
    job.configure("surface", **DETECTOR)
    with pytest.raises(JobError, match="First set rule"):
        job.use_rule("surface", bool)
    job.configure(rule="python")
    assert said(job, part(0)) == ("review", "rule")
    job.use_rule("surface", lambda pixels: pixels.mean() > 100)
    assert [job.inspect(part(0, level=level)).verdict for level in (120, 60)] == ["pass", "fail"]
    job.use_rule("surface", lambda pixels: "fail")
    assert job.inspect(part(0)).verdict == "error"


@pytest.mark.parametrize("rule", ["os:system", {"measure": "brightness"}, {"measure": "hue", "low": 1}])
def test_a_bad_rule_is_refused(job, rule):
    with pytest.raises(JobError, match="rule"):
        job.configure("surface", rule=rule, **DETECTOR)
