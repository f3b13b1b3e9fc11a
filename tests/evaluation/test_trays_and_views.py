import json

import cv2
import numpy as np
import pytest
from samples import noisy, save
from simulated_parts import partsight as command
from sklearn.metrics import jaccard_score, roc_auc_score
from stripes import DETECTOR, IHDR, part, parts

import partsight
from partsight import Annotation, Item, Job
from partsight.evaluation.metrics import Rate
from partsight.evaluation.report import render_report
from partsight.evaluation.runs import Options, cross_validate, evaluate

FACE = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 220, (64, 64)), (0, 0), 3).clip(-50, 50) + 130
SPOT = np.pad(np.full((16, 16), 255, np.uint8), 40)
STRICT = {"false_rejects": 0.001, **DETECTOR}


def corner(place):
    return 16 + 88 * (place % 2), 16 + 88 * (place // 2)


def spot_at(place):
    return corner(place)[0] + 26, corner(place)[1] + 26, 10, 10


def mask_at(*places):
    mask = np.zeros((184, 184), np.uint8)
    for x, y, width, height in map(spot_at, places):
        mask[y : y + height, x : x + width] = 255
    return mask


def tray(seed, spots=(), empty=()):
    image = np.full((184, 184), 40.0)
    for x, y in map(corner, {0, 1, 2, 3} - set(empty)):
        image[y : y + 64, x : x + 64] = FACE
    return noisy(np.maximum(image, mask_at(*spots)), seed, deviation=6)


@pytest.fixture(scope="module")
def trays(tmp_path_factory):
    with Job.create(tmp_path_factory.mktemp("trays")) as job:
        job.teach(tray(0), kind="locate", box=(*corner(0), 64, 64), count=4)
        job.teach_all([Item(tray(seed), "good") for seed in range(5)], **STRICT)
        job.teach(tray(5, [1]), "spot", mask=mask_at(1))
        yield job


@pytest.fixture(scope="module")
def sides(tmp_path_factory):
    with Job.create(tmp_path_factory.mktemp("sides")) as job:
        job.teach_all(parts("good", range(12)), task="upper", view="top", **STRICT)
        job.teach_all(parts("good", range(20, 32), level=80), task="flank", view="side", **STRICT)
        yield job


def test_a_tray_is_counted_by_part_where_its_regions_say_which_are_bad(trays):
    items = [
        Item(tray(10), "good"),
        Item(tray(11, [0, 3]), "spot", mask=mask_at(0, 3)),
        Item(tray(12, [2]), "spot", name="b.png", regions=[Annotation(box=spot_at(at)) for at in (1, 2)]),
    ]
    evaluation = evaluate(trays, items, Options(pictures=True))
    assert (evaluation.rates.false_accept, evaluation.rates.false_reject) == (Rate(1, 4), Rate(0, 8))
    assert [trial.name for trial in evaluation.mistakes] == ["b.png, place 2"]
    assert (sum(evaluation.defects["spot"]), evaluation.defects["spot"].missed, evaluation.pixels.images) == (
        4,
        1,
        2,
    )
    assert "12 parts in 3 labelled images" in render_report(evaluation)


def test_a_bad_tray_is_one_part_if_nothing_says_which(trays):
    items = [Item(tray(11, [3]), "spot"), Item(tray(12, empty=[1]), "missing", spot_at(1))]
    evaluation = evaluate(trays, [*items, Item(tray(13, [0]), "spot", part=1)])
    assert [trial.verdict for trial in evaluation.trials] == ["fail", "fail", "pass"]
    assert evaluation.whole_trays == 2 and evaluation.rates.false_accept == Rate(1, 3)


def test_cross_validation_holds_out_whole_trays_and_judges_each_example_by_its_part(trays):
    evaluation = cross_validate(trays, 2)
    assert (evaluation.rates.false_reject, evaluation.rates.false_accept) == (Rate(0, 20), Rate(0, 1))
    assert len({trial.part for trial in evaluation.trials}) == 6 and evaluation.untested == 0
    assert evaluation.limit == trays.inspect(tray(0)).tasks[1].limit and evaluation.pixels.iou > 0.2


@pytest.mark.parametrize(
    "layout", ["{view}/{label}/{name}.png", "{label}/{view}/{name}.png", "{label}/{name}_{view}.png"]
)
def test_views_pair_in_any_layout(sides, tmp_path, layout):
    for label, name, spots in (("good", "0", (0, 0)), ("good", "1", (0, 0)), ("spot", "0", (0, 110))):
        for view, spot, level in zip(("top", "side"), spots, (120, 80), strict=True):
            image = part(100 + int(name) + level + spot, spot, level)
            save(tmp_path / layout.format(view=view, label=label, name=name), image)
    evaluation = partsight.evaluate(sides, str(tmp_path))
    assert evaluation.confusion.by_side.tolist() == [[2, 0], [0, 1]]
    assert evaluation.auroc == 1 and evaluation.is_complete


def test_a_part_may_be_labelled_bad_in_one_view_only(sides, tmp_path):
    save(tmp_path / "top/good/7.png", part(100))
    save(tmp_path / "side/spot/7.png", part(101, 110, 80))
    save(tmp_path / "side/spot/7_mask.png", SPOT)
    whole = evaluate(sides, tmp_path)
    assert whole.rates.true_reject == Rate(1, 1) and whole.pixels.auroc > 0.95 and whole.pixels.images == 2
    assert evaluate(sides, tmp_path, Options(task="upper")).rates.true_accept == Rate(1, 1)


def test_a_missing_view_is_an_error_and_is_never_accepted(sides, tmp_path):
    save(tmp_path / "spot/1_top.png", part(100))
    done = command("evaluate", sides.path, tmp_path, "--json", "--accept", "escapes=50%")
    figures = json.loads(done.stdout)
    assert (done.exit_code, figures["verdicts"], figures["accepted"]) == (1, {"error": 1}, False)
    save(tmp_path / "good/2.png", part(101))
    assert "names none of the views" in evaluate(sides, tmp_path).skipped[0]


def test_cross_validation_needs_only_the_tasks_own_view(job):
    job.teach_all(parts("a", range(3)) + parts("b", range(3), level=60), view="top", passing="all", **IHDR)
    job.teach_all(parts("good", range(12)), task="flank", view="side", when={"type": "a"}, **STRICT)
    assert cross_validate(job, 3, Options(task="flank")).rates.false_reject == Rate(0, 12)


def test_pixel_figures_match_those_over_all_the_pixels(job):
    job.teach_all(parts("good", range(12)), **STRICT)
    masked = [Item(part(100 + spot, spot), "spot", mask=SPOT) for spot in (15, 40, 110)]
    items = [*parts("good", [99]), *masked]
    unmasked = [Item(part(98, 110), "spot"), Item(part(97, 110), "spot", (40, 40, 16, 16))]
    evaluation, results = evaluate(job, items + unmasked), job.inspect_many(item.image for item in items)
    truth = np.ravel([0 * SPOT, SPOT, SPOT, SPOT]) > 0
    figures = evaluation.to_dict()
    scores, found = (np.ravel([getattr(one, name)() for one in results]) for name in ("anomaly_map", "mask"))
    assert figures["pixel_auroc"] == pytest.approx(roc_auc_score(truth, scores), abs=1e-4)
    assert figures["iou"] == pytest.approx(jaccard_score(truth, found)) and 0 < figures["iou"] < 1
    assert "Pixel AUROC" in render_report(evaluation) and evaluate(job, unmasked).pixels is None
