import shutil

import pytest
from samples import QUICK, goods

from partsight import Job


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
