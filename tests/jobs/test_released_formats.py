import shutil
from pathlib import Path

from partsight import Job

FIXTURES = Path(__file__).with_name("fixtures")


def test_a_job_of_format_1_opens_whole(tmp_path):
    """The fixture holds simulated surfaces. It must never be made again: later versions migrate it."""
    with Job.open(shutil.copytree(FIXTURES / "format-1", tmp_path / "job")) as job:
        assert [each.label for each in job.examples] == ["good"] * 8 + ["pit", "Kratzer/längs", "good"]
        pit, scratch, deep = job.examples[-3:]
        assert pit.mask and scratch.box and deep.span
        assert [job.inspect(job.file(each.file)).verdict for each in (pit, scratch, deep)] == [
            "fail",
            "fail",
            "pass",
        ]
        assert [each.summary for each in job.revisions()][-2:] == ["taught 9 good", "created"]
        job.undo()
        assert len(job.examples) == 12
