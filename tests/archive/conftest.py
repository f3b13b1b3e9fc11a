import os
import shutil

import pytest
from archive.archive_kit import finish, start
from PIL import Image
from samples import PIXELS, good, goods, save, surface

from partsight import Job


@pytest.fixture(scope="package")
def job_folder(tmp_path_factory):
    with Job.create(tmp_path_factory.mktemp("archive") / "job") as job:
        job.teach_all(goods(8), **PIXELS)
    return job.path


@pytest.fixture
def job(job_folder, tmp_path):
    return shutil.copytree(job_folder, tmp_path / "job")


@pytest.fixture(scope="package")
def images(tmp_path_factory):
    """Simulated surfaces in 302 files: one is broken, one has three pages, and the rest share five names."""
    folder = tmp_path_factory.mktemp("images")
    for seed in range(5):
        first = save(folder / "00" / f"{seed}.png", surface(20 + seed, None if seed else "scratch").image)
        for lot in range(1, 60):
            (folder / f"{lot:02}").mkdir(exist_ok=True)
            os.link(first, folder / f"{lot:02}" / first.name)
    (folder / "00" / "broken.png").write_bytes(first.read_bytes()[:300])
    pages = [Image.fromarray(good(seed)) for seed in range(3)]
    pages[0].save(folder / "00" / "pages.tif", save_all=True, append_images=pages[1:])
    return folder


@pytest.fixture(scope="package")
def one_by_one(job_folder, images):
    results, _ = finish(start(job_folder, images, "--workers", 1))
    assert len(results) == 304 and {"pass", "fail", "error"} <= {each["verdict"] for each in results}
    return results
