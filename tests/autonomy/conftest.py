import pytest

from partsight import Job


@pytest.fixture
def job(tmp_path):
    with Job.create(tmp_path / "job") as created:
        yield created
