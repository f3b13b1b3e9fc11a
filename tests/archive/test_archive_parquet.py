import os
import sys

import numpy as np
import pytest
from archive.archive_kit import by_name, rows
from filelock import FileLock
from samples import good, save
from typer.testing import CliRunner

from partsight import Job
from partsight.cli import app
from partsight.jobs import snapshot


def inspect(*arguments):
    return CliRunner().invoke(app, ["inspect", *map(str, arguments)])


def test_a_second_run_adds_only_what_is_new_and_counts_the_rest(
    job, images, one_by_one, tmp_path, monkeypatch
):
    outputs = ["--parquet", out := tmp_path / "out", "--overlays", pictures := tmp_path / "pictures"]
    assert inspect(job, images / "00", images / "00" / "0.png", *outputs).exit_code == 1
    done = inspect(job, images / "00", images / "01", *outputs)
    assert "Resumed: 8" in done.stderr and "14 inspected" in done.stdout
    assert by_name(rows(out)) == by_name(one_by_one[:14])
    assert sorted(pictures / row["overlay"] for row in rows(out) if row["overlay"]) == sorted(
        pictures.iterdir()
    )

    monkeypatch.chdir(images)
    assert inspect(job, "00/broken.png", *outputs).exit_code == 1
    assert inspect(job, "01/../00/pages.tif", *outputs).exit_code == 0
    assert len(rows(out)) == 14


def test_a_resume_replaces_the_rows_of_changed_files_and_of_errors(job, tmp_path, monkeypatch):
    folder, out, pictures = (tmp_path / name for name in ("images", "out", "pictures"))
    changed, locked, _ = (save(folder / f"{seed}.png", good(seed)) for seed in range(3))
    arguments = [job, folder, "--parquet", out, "--overlays", pictures, "--workers", 1]
    with monkeypatch.context() as patch:
        patch.setattr(snapshot, "pixels_or_bytes", lambda path: b"" if path == locked else path.read_bytes())
        inspect(*arguments)
    assert [row["verdict"] for row in by_name(rows(out))] == ["pass", "error", "pass"]
    save(changed, np.zeros_like(good(0)))
    assert "Resumed: 1" in inspect(*arguments).stderr
    assert [row["verdict"] for row in by_name(rows(out))] == ["review", "pass", "pass"]
    assert sorted(pictures / row["overlay"] for row in rows(out)) == sorted(pictures.iterdir())

    for name in ("desktop.ini", "Thumbs.db", ".DS_Store", "_SUCCESS"):
        (out / name).write_text("[.ShellClassInfo]")
    assert "Resumed: 3" in inspect(*arguments).stderr


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_utf8_has_one_row(job, tmp_path):
    odd = save(tmp_path / os.fsdecode(b"gr\xfcn.png"), good(0))
    assert [inspect(job, odd, "--json", "--parquet", tmp_path / "out").exit_code for _ in range(2)] == [0, 0]
    assert len(rows(tmp_path / "out")) == 1


def test_results_are_never_mixed(job, images, tmp_path):
    def refusal(job, *more):
        return str(inspect(job, images / "01", "--parquet", out, *more).exception)

    inspect(job, images / "01" / "1.png", "--parquet", out := tmp_path / "out")
    with Job.create(tmp_path / "other") as other:
        other.teach(good(1), "a", features="pixels")
    assert "another job" in refusal(other.path)
    assert "leave out --csv" in refusal(job, "--csv", tmp_path / "a.csv")
    with FileLock(out / ".lock"):
        assert "Another run" in refusal(job)
    (out / "notes.txt").write_text("mine")
    assert "notes.txt" in refusal(job)
    (out / "notes.txt").unlink()
    with Job.open(job) as opened:
        opened.teach(good(40), "good")
    assert "--revision 1" in refusal(job)
    assert len(rows(out)) == 1

    inspect(job, images / "01", "--parquet", out, "--revision", 1)
    assert [row["revision"] for row in rows(out)] == [1] * 5


@pytest.mark.parametrize("options", ["--learn --workers 2", "--learn --parquet a", "--ray auto --workers 2"])
def test_options_that_contradict_each_other_are_refused(job, images, options):
    done = inspect(job, images, *options.split())
    assert done.exit_code == 2 and "Invalid value" in done.stderr
