"""One method in a process of its own, for `peers/compare.py`. The peers run in a Python that has anomalib.

Each line of input is a call, {"call": NAME, "arguments": [...]}, and gets its answer as a line.
"""

import importlib.metadata
import json
import sys
import tempfile
import time
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from PIL import Image

Answer = dict[str, Any]
Lessons = list[tuple[str, str]]  # paths and labels


class Partsight:
    def __init__(self, **settings: str) -> None:
        from partsight import Job
        from partsight.jobs.lessons import Item

        self._create, self._item, self._settings = Job.create, Item, settings
        self._scratch = tempfile.TemporaryDirectory()

    def teach(self, lessons: Lessons) -> None:
        passing = {} if lessons[0][1] == "good" else {"passing": "all"}
        self._job = self._create(tempfile.mkdtemp(dir=self._scratch.name))
        self._job.teach_all([self._item(*lesson) for lesson in lessons], **self._settings, **passing)

    def calibrate(self, paths: list[str]) -> None:
        """It needs no further images for its limit."""

    def judge(self, path: str, with_regions: bool) -> Answer:
        result = self._job.inspect(path)
        task = result.tasks[0]
        boxes = [region.box for region in task.regions]
        return {"score": task.score, "passed": result.verdict == "pass", "label": task.label, "boxes": boxes}


class Anomalib:
    """A model with its defaults."""

    def __init__(self, name: str, side: int, untimed: bool) -> None:
        import torch
        from anomalib import models

        torch.set_grad_enabled(False)
        torch.manual_seed(0)
        kind = getattr(models, name)
        self._module = kind(pre_processor=kind.configure_pre_processor((side, side)))
        self._model, self._path, self._limits = self._module.model, "", (np.inf, np.inf)
        self._backbone = getattr(self._model, "feature_extractor", None) or self._model.feature_encoder
        if untimed:
            self._take_shortcuts()

    def _take_shortcuts(self) -> None:
        """The same sums in a quicker order, or the accuracy of all teaching sets would take hours."""
        import torch
        from anomalib.models.components import KCenterGreedy

        forward, known = self._backbone.forward, {}

        def remembered(image: Any) -> Any:
            if self._path not in known:
                known[self._path] = forward(image)
            return known[self._path]

        def blur(heat: Any) -> Any:
            return torch.from_numpy(cv2.GaussianBlur(heat[0, 0].numpy(), (33, 33), 4))[None, None]

        def update_distances(sampler: Any, cluster_center: Any) -> None:
            if sampler.min_distances is None:
                sampler.squares = sampler.features.square().sum(dim=1)
                sampler.min_distances = torch.full((len(sampler.squares), 1), torch.inf)
            squares = sampler.squares + sampler.squares[cluster_center]
            squares -= 2 * (sampler.features @ sampler.features[cluster_center])
            sampler.min_distances = torch.minimum(sampler.min_distances, squares[:, None])

        self._backbone.forward, self._model.anomaly_map_generator.blur.forward = remembered, blur
        KCenterGreedy.update_distances = update_distances

    def teach(self, lessons: Lessons) -> None:
        self._model.train()
        self._backbone.eval()
        for path, _ in lessons:
            self._model(self._tensor(path))
        self._module.fit()
        self._model.eval()

    def calibrate(self, paths: list[str]) -> None:
        """Without bad images, anomalib's limits are the highest scores of its validation images."""
        scores, maps = zip(*map(self._predict, paths), strict=True)
        self._limits = max(scores), max(scores.max() for scores in maps)

    def judge(self, path: str, with_regions: bool) -> Answer:
        score, heat = self._predict(path)
        boxes = _boxes(cv2.resize(heat, Image.open(path).size), self._limits[1]) if with_regions else []
        return {"score": score, "passed": score <= self._limits[0], "boxes": boxes}

    def _predict(self, path: str) -> tuple[float, np.ndarray]:
        found = self._model(self._tensor(path))
        return float(found.pred_score), found.anomaly_map[0, 0].numpy()

    def _tensor(self, path: str) -> Any:
        from torchvision.transforms.v2.functional import pil_to_tensor

        self._path = path
        return self._module.pre_processor.transform(
            pil_to_tensor(Image.open(path).convert("RGB"))[None] / 255
        )


class OpenVino(Anomalib):
    """PatchCore exported with its memory bank, and compiled with OpenVINO's defaults for this CPU."""

    def __init__(self) -> None:
        sys.modules["openvino_telemetry"] = None  # OpenVINO then takes its stub, which sends nothing
        super().__init__("Patchcore", 256, untimed=False)

    def teach(self, lessons: Lessons) -> None:
        import openvino
        import torch

        super().teach(lessons)
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "model.onnx")
            torch.onnx.export(self._model, (self._tensor(lessons[0][0]),), file, dynamo=False)
            self._compiled = openvino.Core().compile_model(file, "CPU")

    def _predict(self, path: str) -> tuple[float, np.ndarray]:
        found = self._compiled(self._tensor(path).numpy())
        return float(found[0][0]), found[1][0, 0]


class ResNet50:
    """timm's features, and logistic regression."""

    def __init__(self, untimed: bool) -> None:
        import timm
        import torch

        torch.set_grad_enabled(False)
        model = timm.create_model("resnet50.a1_in1k", pretrained=True, num_classes=0).eval()
        transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))

        def features(path: str) -> np.ndarray:
            return model(transform(Image.open(path).convert("RGB"))[None]).numpy()

        self._features = cache(features) if untimed else features

    def teach(self, lessons: Lessons) -> None:
        from sklearn.linear_model import LogisticRegression

        paths, labels = zip(*lessons, strict=True)
        self._learner = LogisticRegression(max_iter=1000).fit(
            np.vstack(list(map(self._features, paths))), labels
        )

    def judge(self, path: str, with_regions: bool) -> Answer:
        # Through scikit-learn, BLAS threads would go on spinning against PyTorch's.
        evidence = (self._features(path) * self._learner.coef_).sum(axis=1) + self._learner.intercept_
        return {"label": str(self._learner.classes_[evidence.argmax()]), "passed": True}


CONTENDERS = {
    "Partsight": lambda untimed: Partsight(),
    "Partsight fast": lambda untimed: Partsight(preset="fast"),
    "Partsight dense LIRA": lambda untimed: Partsight(features="dense-lira"),
    "PatchCore": lambda untimed: Anomalib("Patchcore", 256, untimed),
    "PatchCore OpenVINO": lambda untimed: OpenVino(),
    "AnomalyDINO 252": lambda untimed: Anomalib("AnomalyDINO", 252, untimed),
    "AnomalyDINO 448": lambda untimed: Anomalib("AnomalyDINO", 448, untimed),
    "ResNet-50": ResNet50,
}


class Calls:
    def __init__(self, name: str, untimed: bool) -> None:
        self._contender = CONTENDERS[name](untimed)

    def teach(self, lessons: Lessons) -> float:
        began = time.perf_counter()
        self._contender.teach(lessons)
        return time.perf_counter() - began

    def calibrate(self, paths: list[str]) -> None:
        self._contender.calibrate(paths)

    def judge(self, paths: list[str], with_regions: bool) -> list[Answer]:
        answers = []
        for path in paths:
            began = time.perf_counter()
            answer = self._contender.judge(path, with_regions)
            answers.append(answer | {"ms": 1000 * (time.perf_counter() - began)})
        return answers

    def peak_megabytes(self) -> float:
        # getrusage would count the peak of the process that started this one.
        return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024

    def installed_megabytes(self, *packages: str) -> dict[str, float]:
        """Of these and all that they require, without extras."""
        sizes, wanted = {}, [(package, "") for package in packages]
        while wanted:
            name, extra = wanted.pop()
            found = importlib.metadata.distribution(name)
            if (key := canonicalize_name(name)) in sizes and not extra:
                continue
            files = (file.locate() for file in found.files or ())
            sizes[key] = sum(file.stat().st_size for file in files if file.exists()) / 1e6
            for needed in map(Requirement, found.requires or ()):
                if not needed.marker or needed.marker.evaluate({"extra": extra}):
                    wanted += [(needed.name, extra) for extra in ("", *needed.extras)]
        return sizes


def _boxes(heat: np.ndarray, limit: float) -> list[list[int]]:
    """Around what is over the limit, the strongest first."""
    count, blobs, boxes, _ = cv2.connectedComponentsWithStats((heat > limit).view(np.uint8))
    return [
        boxes[blob, :4].tolist()
        for blob in sorted(range(1, count), key=lambda one: -heat[blobs == one].max())
    ]


def main() -> None:
    replies, sys.stdout = sys.stdout, sys.stderr
    calls = Calls(sys.argv[1], untimed="--untimed" in sys.argv)
    for request in map(json.loads, sys.stdin):
        print(json.dumps(getattr(calls, request["call"])(*request["arguments"])), file=replies, flush=True)


if __name__ == "__main__":
    main()
