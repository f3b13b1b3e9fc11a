"""The makers' weights: pinned, downloaded once or taken from a folder, and always hash-checked."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy

from partsight.errors import WeightsError

FOLDER_VARIABLE = "PARTSIGHT_WEIGHTS"


@dataclass(frozen=True)
class Pin:
    repository: str
    revision: str
    sha256: str


PINS = {
    "efficientnet-b0": Pin(
        "timm/efficientnet_b0.ra_in1k",
        "1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a",
        "d569899762ea9b1384ee07f4af64805cf8caa1c55f9253ebb1080dc40e87a2cd",
    ),
    "dinov2-small": Pin(
        "facebook/dinov2-small",
        "ed25f3a31f01632728cabb09d1542f84ab7b0056",
        "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    ),
}


def file_name(name: str) -> str:
    return f"{name}.safetensors"


def read_weights(name: str, download: bool = False) -> bytes:
    folder = os.environ.get(FOLDER_VARIABLE)
    path = Path(folder, file_name(name)) if folder and not download else _download(name)
    try:
        data = path.read_bytes()
    except OSError as error:
        raise _missing(name, f"{path}: {error.strerror}") from error
    if hashlib.sha256(data).hexdigest() != PINS[name].sha256:
        raise WeightsError(f"{path.resolve()} is damaged: its hash is wrong. Delete it and fetch it again.")
    return data


def source_of(name: str) -> tuple[object, ...]:
    """Changes with the place that the weights come from, so that a wrong one is named at once."""
    if not (folder := os.environ.get(FOLDER_VARIABLE)):
        return name, os.environ.get("HF_HOME")
    path = Path(folder, file_name(name))
    return name, path, path.exists() and path.stat().st_mtime_ns


def load_tensors(name: str) -> dict[str, np.ndarray]:
    return safetensors.numpy.load(read_weights(name))


def _download(name: str) -> Path:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import hf_hub_download

    pin = PINS[name]
    try:
        # With a commit as its revision, a file that is already cached costs no connection.
        return Path(hf_hub_download(pin.repository, "model.safetensors", revision=pin.revision))
    except Exception as error:  # the hub's client has no common base for its errors
        raise _missing(name, "the download from huggingface.co failed") from error


def _missing(name: str, cause: str) -> WeightsError:
    return WeightsError(
        f"The weights of {name} are missing ({cause}). On a PC with internet, run "
        f"`partsight weights FOLDER`, copy that folder here, and set {FOLDER_VARIABLE} to its path."
    )
