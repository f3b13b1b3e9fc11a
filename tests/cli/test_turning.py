import json
import sys

import cv2
import pytest
from simulated_parts import partsight, picture

from partsight import Job
from partsight.cli import rig
from partsight.errors import PartsightError
from partsight.simulator.line import ARC_OPTICS
from partsight.simulator.optics import Optics
from partsight.simulator.parts import Block, GroundSurface, Plate, Ring
from partsight.simulator.samples import staged_line


@pytest.fixture
def notch_job(job):
    job.teach(picture(Ring(), optics=ARC_OPTICS), kind="locate", box=(64, 88, 64, 64))
    return job


def filmed(folder, *images):
    """A station.toml whose camera gives these frames."""
    film = cv2.VideoWriter(str(folder / "film.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 5, (320, 320), False)
    for image in images:
        film.write(image)
    film.release()
    (folder / "station.toml").write_text('[camera]\nkind = "video"\npath = "film.avi"\n')
    return folder / "station.toml"


def python_command(code, *words):
    return " ".join(f'"{each}"' for each in (sys.executable, "-c", code, *words))


def test_the_search_really_centres_the_notch(notch_job, monkeypatch):
    line = staged_line("ring-arc", seed=3)
    monkeypatch.setattr(rig, "staged_line", lambda *_: line)
    done = partsight("align", notch_job.path, "--camera", "simulated:ring-arc", "--arc", 36, "--json")
    assert (done.exit_code, json.loads(done.stdout)["centred"]) == (0, True)
    assert abs(line.truth.pose.angle) < 1


def test_the_search_gives_up_after_one_turn(notch_job):
    done = partsight("align", notch_job.path, "--camera", "simulated:ground", "--arc", 120)
    assert done.exit_code == 1
    assert "not seen in a full turn" in done.stdout


@pytest.mark.parametrize(
    ("name", "part"), [("plate", Plate()), ("ring", Ring()), ("block-a/face-1", Block())]
)
def test_a_whole_part_is_aligned_in_two_moves(job, tmp_path, name, part):
    job.teach(picture(part, optics=Optics()), kind="locate")
    last = tmp_path / "last.png"
    done = partsight(
        "align", job.path, "--camera", f"simulated:{name}", "--seed", 1, "--json", "--save", last
    )
    assert json.loads(done.stdout)["moves"] in (1, 2)
    assert abs(job.inspect(last).tasks[0].pose.angle) <= 0.5


def test_a_stage_command_gets_the_degrees_and_no_shell(plate_job, tmp_path):
    camera, log = filmed(tmp_path, picture(Plate(), 40), picture(Plate())), tmp_path / "a log; $HOME"
    command = python_command("import sys; open(sys.argv[1], 'w').write(sys.argv[2])", log, "{degrees}")
    assert partsight("align", plate_job.path, "--camera", camera, "--stage", command).exit_code == 0
    assert float(log.read_text()) == pytest.approx(-40, abs=0.2)


def test_a_person_can_be_the_stage(plate_job, tmp_path):
    camera = filmed(tmp_path, picture(Plate(), 40), picture(Plate()))
    done = partsight("align", plate_job.path, "--camera", camera, input="\n")
    assert done.exit_code == 0
    assert "40.0° clockwise" in done.stderr
    with pytest.raises(PartsightError, match="Nobody is there"):
        partsight("align", plate_job.path, "--camera", camera, input="")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (python_command("raise SystemExit('jammed')"), "exited with 1. jammed"),
        ("no-such-program-here", "cannot be run"),
        ('"unclosed', "unclosed quote"),
        (" ", "empty"),
    ],
    ids=["fails", "missing", "quote", "empty"],
)
def test_a_stage_that_fails_is_an_error(command, message):
    with pytest.raises(PartsightError, match=message):
        rig.CommandStage(command, timeout=30).turn(10)


def test_collect_teaches_angles_and_saves_folders(job, tmp_path):
    options = [
        "--period",
        180,
        "--preset",
        "fast",
        "--pass",
        "all",
        "--label",
        "ground",
        "--out",
        tmp_path / "out",
    ]
    assert partsight("collect", job.path, "--camera", "simulated:ground", *options).exit_code == 0
    assert len(list((tmp_path / "out/ground/030deg").glob("*.png"))) == 3
    task = job.inspect(picture(GroundSurface(width=99, height=99), 240, optics=Optics(256, 256))).tasks[0]
    assert (task.label, task.angle) == ("ground/060deg", pytest.approx(60, abs=10))


def test_collected_angles_do_not_follow_a_located_pose(plate_job, tmp_path):
    camera = filmed(tmp_path, picture(Plate()), picture(Plate(), 180))
    options = ["--band", 180, "--per-band", 1, "--preset", "fast"]
    partsight("collect", plate_job.path, "--camera", camera, *options, input="\n\n")
    assert plate_job.contents.settings.tasks["angle"].follows is None
    assert [each.label for each in plate_job.examples[1:]] == ["000deg", "180deg"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--label", "../up"], "cannot be a label"),
        (["--label", "a\\b"], "cannot hold"),
        (["--preset", "fsat"], "preset"),
        (["--camera", "webcam"], "--camera takes"),
        (["--camera", "simulated:cup"], "simulated camera shows"),
    ],
)
def test_collect_names_a_mistake_before_it_takes_a_frame(tmp_path, options, message):
    with pytest.raises(PartsightError, match=message):
        partsight(
            "collect", tmp_path / "job", "--camera", "simulated:ring", "--out", tmp_path / "out", *options
        )
    assert not (tmp_path / "out").exists()


def test_simulated_folders_can_be_taught_as_they_are(tmp_path):
    partsight("simulate", "ground", folder := tmp_path / "ground", "--count", 2)
    partsight("teach", tmp_path / "job", folder, "--features", "pixels")
    with Job.open(tmp_path / "job") as job:
        assert [each.label for each in job.examples] == ["good", "good"]
    assert cv2.imread(str(folder / "test/scratch/001_mask.png")).any()
    with pytest.raises(PartsightError, match="not empty"):
        partsight("simulate", "ground", folder)
