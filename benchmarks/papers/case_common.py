"""What the three case studies share: an ordinary job, taught and evaluated."""

import time
from collections.abc import Sequence
from dataclasses import replace
from tempfile import TemporaryDirectory
from typing import Any

from partsight import Job
from partsight.evaluation.runs import Options, evaluate
from partsight.evaluation.summary import Evaluation
from partsight.jobs.lessons import Item

CLASSIFY = {"kind": "classify"}
IHDR_FFT = {"kind": "classify", "features": "fft", "learner": "ihdr"}
IHDR_PIXELS = {"kind": "classify", "features": "pixels", "learner": "ihdr"}


def tried(
    teach: Sequence[Item], test: Sequence[Item], landmark: str | None = None, **settings: Any
) -> Evaluation:
    with TemporaryDirectory() as folder, Job.create(folder) as job:
        began = time.perf_counter()
        job.teach_all(teach, **settings)
        teaching_ms = 1000 * (time.perf_counter() - began) / len(teach)
        return replace(evaluate(job, test, Options(landmark=landmark)), teaching_ms=teaching_ms)


def cost(evaluation: Evaluation) -> str:
    return (
        f"teach {evaluation.teaching_ms:.1f} ms, test {evaluation.ms['median']:.1f} ms, "
        f"{evaluation.learned_bytes / 1e6:.1f} MB"
    )


def row(name: str, figures: str, paper: str = "") -> None:
    print(f"  {name:<34}{figures}{f'  [paper: {paper}]' if paper else ''}", flush=True)
