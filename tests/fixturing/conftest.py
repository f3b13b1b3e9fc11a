import pytest
from fixturing.fixturing_kit import picture

from partsight import Job
from partsight.simulator.parts import Plate


@pytest.fixture
def job(tmp_path):
    with Job.create(tmp_path / "job") as made:
        yield made


@pytest.fixture
def plate_job(job):
    job.teach(picture(Plate()), kind="locate")
    return job
