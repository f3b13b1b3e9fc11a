"""Times and scores anomalib's PatchCore and timm's ResNet-50. `jobs.py` runs this in the peers' own Python.

Each line of input is a request, {"peer": ..., "teach": [paths], "test": [paths]}, and gets a line back.
A request without "teach" uses the model of the one before.
"""

import json
import sys
import time
from collections.abc import Callable

import timm
import torch
from anomalib.models import Patchcore
from PIL import Image
from torchvision.transforms.v2.functional import pil_to_tensor

Scorer = Callable[[str], float]


def patchcore(taught: list[str]) -> Scorer:
    """anomalib's defaults: WideResNet-50 at 256 px, and a coreset of a tenth."""
    module = Patchcore()
    model, transform = module.model, module.pre_processor.transform

    def tensor(path: str) -> torch.Tensor:
        return transform(pil_to_tensor(Image.open(path).convert("RGB"))[None] / 255)

    model.train()
    model.feature_extractor.eval()
    for path in taught:
        model(tensor(path))
    model.subsample_embedding(module.coreset_sampling_ratio)
    model.eval()
    return lambda path: float(model(tensor(path)).pred_score)


def resnet50(taught: list[str]) -> Scorer:
    """Features alone; a linear classifier on them would add microseconds."""
    model = timm.create_model("resnet50.a1_in1k", pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    return lambda path: float(model(transform(Image.open(path).convert("RGB"))[None]).sum())


def main() -> None:
    replies, sys.stdout = sys.stdout, sys.stderr
    for request in map(json.loads, sys.stdin):
        if "teach" in request:
            scorer = {"patchcore": patchcore, "resnet50": resnet50}[request["peer"]](request["teach"])
        scores, times = [], []
        for path in request["test"]:
            began = time.perf_counter()
            scores.append(scorer(path))
            times.append(1000 * (time.perf_counter() - began))
        print(json.dumps({"scores": scores, "ms": times}), file=replies, flush=True)


if __name__ == "__main__":
    with torch.no_grad():
        main()
