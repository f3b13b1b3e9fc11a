import os
import shutil
import signal
import sys
from contextlib import nullcontext

import cv2
import pytest
from hypothesis import settings
from memoising import memoised
from samples import QUICK, goods
from simulated_parts import picture

from partsight import Job
from partsight.simulator.parts import Plate

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

collect_ignore = [] if sys.platform == "win32" else ["windows"]  # .ci/check-windows runs them under Wine

# These take longest. Started last, one of them would leave the other workers idle. The screen's stations
# come after Numba's cache has been filled, or each of them would compile the same kernels.
SLOW_FIRST = ("tests/manual/", "tests/cli/", "tests/tasks/", "tests/archive/", "tests/screen/")
THREAD_VARIABLES = ("PARTSIGHT_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")


def pytest_xdist_auto_num_workers(config):
    """Run chosen files in this process. The whole suite has a spare worker, since many tests wait."""
    return 0 if config.args_source == pytest.Config.ArgsSource.ARGS else cv2.getNumberOfCPUs() + 1


def pytest_configure(config):
    # A shell starts background jobs with Ctrl-C ignored, which the commands under test would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if config.getoption("numprocesses"):  # the workers inherit this, and have one core each
        os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    items.sort(key=lambda test: [not test.nodeid.startswith(folder) for folder in SLOW_FIRST])


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    # The networks and the locator have their own tests in this folder, where nothing is memoised.
    with nullcontext() if item.nodeid.startswith("tests/sense/") else memoised():
        return (yield)


@pytest.fixture
def job(tmp_path):
    with Job.create(tmp_path / "job") as created:
        yield created


@pytest.fixture
def plate_job(job):
    job.teach(picture(Plate()), kind="locate")
    return job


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
