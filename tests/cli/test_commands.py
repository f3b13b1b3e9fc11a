import csv
import shutil
from pathlib import Path

import pytest
from PIL import Image
from samples import finish, good, json_lines, partsight, save, score, surface

from partsight import Job, read_image
from partsight.demo.folder import clear_folder

FLAWED = surface(90, "scratch")


def test_teach_inspect_show_forget_and_undo(tmp_path):
    for seed in range(9):
        save(tmp_path / "in" / "OK" / f"{seed}.png", good(seed))
    flawed = save(tmp_path / "in" / "=NG 傷" / "0.png", FLAWED.image)
    save(flawed.with_name("0_mask.png"), FLAWED.flaw_mask.astype("uint8"))
    broken = tmp_path / "in" / "OK" / "half.png"
    broken.write_bytes(flawed.read_bytes()[:500])
    job, sheet = tmp_path / "job", tmp_path / "out" / "results.csv"

    done = partsight("teach", job, tmp_path / "in", "--preset", "fast")
    assert done.returncode == 1 and "(defects): 1 =NG 傷, 9 OK" in done.stdout and "half.png" in done.stderr

    done = partsight(
        "inspect", job, tmp_path / "in", "--json", "--csv", sheet, "--overlays", tmp_path / "out"
    )
    lines = json_lines(done)
    assert done.returncode == 1 and [each["verdict"] for each in lines] == ["fail", *["pass"] * 9, "error"]
    assert "truncated" in lines[-1]["reason"] and lines[0]["tasks"][0]["regions"][0]["label"] == "=NG 傷"
    rows = list(csv.DictReader(sheet.read_text("utf-8-sig").splitlines()))
    assert sheet.read_bytes().startswith(b"\xef\xbb\xbf") and rows[0]["reason"] == "'=NG 傷"
    assert len(list((tmp_path / "out").glob("*.overlay.png"))) == 10

    alone = partsight("inspect", job, flawed, "--json")
    with Job.open(job) as opened:
        assert (
            score(opened, FLAWED.image)
            == json_lines(alone)[0]["tasks"][0]["score"]
            == lines[0]["tasks"][0]["score"]
        )

    assert "forgot 1 =NG 傷" in partsight("forget", job, flawed).stdout
    assert "went back to revision 1" in partsight("undo", job).stdout
    assert "revision 3" in partsight("show", job).stdout
    assert partsight("inspect", job, tmp_path / "in" / "OK" / "1.png").returncode == 0
    partsight("show", job, "--export", tmp_path / "copy")
    assert read_image(next((tmp_path / "copy").glob("surface/=NG 傷/*_mask.png"))).any()


def test_labels_bins_and_every_page(tmp_path):
    for name in ("milled", "turned"):
        for seed in range(5):
            save(tmp_path / "in" / name / f"{seed}.png", finish(name, seed))
    pages = [Image.fromarray(finish(name, 0)) for name in ("milled", "turned")]
    pages[0].save(tmp_path / "both.tif", save_all=True, append_images=pages[1:])
    options = ("--features", "fft", "--pass", "milled", "--bin", "turned=4")
    assert partsight("teach", tmp_path / "job", tmp_path / "in", *options).returncode == 0
    lines = json_lines(partsight("inspect", tmp_path / "job", tmp_path / "both.tif", "--json"))
    assert [(each["page"], each["verdict"], each["bin"]) for each in lines] == [
        (1, "pass", None),
        (2, "fail", 4),
    ]
    with Job.open(tmp_path / "job") as job:
        assert job.inspect(tmp_path / "both.tif").verdict == "fail"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("inspect", "nowhere", "a.png"), "not a job"),
        (("inspect", "taught", "empty"), "no images"),
        (("inspect", "taught", "missing.png"), "does not exist"),
        (("teach", "new", "a.png"), "no label"),
        (("teach", "taught", "a.png", "--label", "x", "--box", "1,2"), "X,Y,W,H"),
        (("forget", "taught", "99"), "No example"),
        (("set", "taught", "false_rejects=5"), "less than or equal to 0.5"),
    ],
)
def test_a_command_that_cannot_run_exits_2(taught, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    save(Path("a.png"), good(0))
    Path("empty").mkdir()
    done = partsight(*arguments)
    assert (done.returncode, done.stdout) == (2, "") and message in done.stderr
    assert not Path("new").exists()


def test_an_offline_pc_takes_weights_from_a_folder(taught, tmp_path):
    image, folder = save(tmp_path / "a.png", good(0)), tmp_path / "weights"
    offline = {"PARTSIGHT_WEIGHTS": str(folder), "HF_HOME": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1"}
    for environment in (offline, offline | {"PARTSIGHT_WEIGHTS": ""}):
        done = partsight("inspect", taught.path, image, **environment)
        assert done.returncode == 2 and "partsight weights FOLDER" in done.stderr
    partsight("weights", folder)
    assert partsight("inspect", taught.path, image, **offline).returncode == 0
    shutil.copy(folder / "dinov2-small.safetensors", folder / "efficientnet-b0.safetensors")
    assert "hash is wrong" in partsight("inspect", taught.path, image, **offline).stderr


def test_the_demo_replaces_an_earlier_one_and_corrects_its_mistake(tmp_path):
    clear_folder(tmp_path)
    (tmp_path / "part-099.png").touch()
    (tmp_path / "job").mkdir()
    (tmp_path / "job/job.sqlite").write_text("of an earlier demo")
    done = partsight("demo", "--parts", "9", "--out", tmp_path)
    assert "0 escapes" in done.stdout and "another angle: fail stain" in done.stdout
    assert len(list(tmp_path.glob("*.png"))) == 11
