"""A `classify` task with `field`: which label is where, and from that which way round a part lies."""

import cv2
import numpy as np

from partsight.result import Pose, Region, TaskResult, Verdict
from partsight.sense.lira.zones import heading, zones_along_axis
from partsight.sense.pose import wrap_angle
from partsight.sense.resampling import corners, enclosing_box, stretch, transform
from partsight.tasks.base import Frame
from partsight.tasks.classify.classifier import Classifier, TrainingSet
from partsight.tasks.labels import look_up

BACKGROUND = "background"
_NOVEL = 1.5  # fields at an edge or a border are mixtures, so they get more room than whole images
_MOST_NOVEL = 0.25  # of the fields that are not background


def map_zones(name: str, training: TrainingSet, classifier: Classifier, frame: Frame) -> TaskResult:
    """Return the zones along the part's axis, the part's direction and the verdict."""
    settings, labels = training.settings, training.labels
    confidences, novelty = classifier.predict_fields(frame.pixels)
    best = confidences.argmax(axis=2)
    on_part = best != (labels.index(BACKGROUND) if BACKGROUND in labels else -1)
    known = on_part & (novelty <= _NOVEL)
    zones = zones_along_axis(np.where(on_part, best, -1))
    to_image = stretch(best.shape, frame.pixels.shape)
    regions = []
    for zone in zones:
        _, blobs = cv2.connectedComponents((best == zone.label).view(np.uint8))
        ys, xs = np.nonzero(blobs)
        ys, xs = np.nonzero(blobs == blobs[ys, xs][np.hypot(xs - zone.x, ys - zone.y).argmin()])
        outline = (np.column_stack([xs, ys])[:, None] + corners((0, 0, 1, 1))).reshape(-1, 2)
        box = enclosing_box(transform(to_image, outline), frame.pixels.shape)
        regions.append(Region(labels[zone.label], box, round(zone.share, 3)))
    found, pose = [region.label for region in regions], None
    if settings.zones and set(settings.zones) <= set(labels):
        angle = heading(zones, [labels.index(label) for label in settings.zones])
        if angle is not None:
            x, y = transform(
                to_image, np.average([(zone.x, zone.y) for zone in zones], 0, [zone.share for zone in zones])
            )
            pose = Pose(round(x, 1), round(y, 1), round(wrap_angle(angle), 1))
    verdict: Verdict
    if not zones or known.sum() < (1 - _MOST_NOVEL) * on_part.sum():
        verdict, reason, pose = (
            "review",
            "unlike anything it was taught" if zones else "no part in view",
            None,
        )
    elif pose or (not settings.zones and all(map(settings.passes, found))):
        verdict, reason = "pass", ""
    else:
        verdict, reason = "fail", f"the zones are {', '.join(found)}"
    label = found[0] if found else labels[int(np.bincount(best.ravel()).argmax())]
    bin = look_up(settings.bins, label) if verdict == "pass" else None
    return TaskResult(name, "classify", verdict, reason, label, bin=bin, pose=pose, regions=tuple(regions))
