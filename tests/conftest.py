import shutil
import signal

import pytest
from hypothesis import settings
from samples import QUICK, goods
from simulated_parts import picture

from partsight import Job
from partsight.simulator.parts import Plate

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture
def job(tmp_path):
    with Job.create(tmp_path / "job") as created:
        yield created


@pytest.fixture
def plate_job(job):
    job.teach(picture(Plate()), kind="locate")
    return job


def pytest_configure():
    # A shell starts background jobs with Ctrl-C ignored, which the commands under test would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def blank(tmp_path):
    with Job.create(tmp_path / "job") as job:
        yield job


@pytest.fixture(scope="session")
def taught_folder(tmp_path_factory):
    with Job.create(tmp_path_factory.mktemp("taught") / "job") as job:
        job.teach_all(goods(), **QUICK)
    return job.path


@pytest.fixture
def taught(taught_folder, tmp_path):
    """A copy of a job that knows twelve good surfaces."""
    with Job.open(shutil.copytree(taught_folder, tmp_path / "taught")) as job:
        yield job
