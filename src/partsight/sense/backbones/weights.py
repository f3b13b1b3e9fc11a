"""The makers' weights: pinned, downloaded once or taken from a folder, and always hash-checked."""

import hashlib
import os
import ssl
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from urllib.request import getproxies

import numpy as np
import safetensors.numpy

from partsight.errors import WeightsError

FOLDER_VARIABLE = "PARTSIGHT_WEIGHTS"
_HUB_FILE = "model.safetensors"


@dataclass(frozen=True)
class Pin:
    """Where a backbone's weights are published, and their hash."""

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
    """Return what a backbone's file is called in a folder of weights."""
    return f"{name}.safetensors"


def path_on_this_pc(name: str) -> Path | None:
    """Return the file of a backbone's weights, or None if it would have to be downloaded."""
    if folder := os.environ.get(FOLDER_VARIABLE):
        return Path(folder, file_name(name))
    pin = PINS[name]
    cached = _hub().try_to_load_from_cache(pin.repository, _HUB_FILE, revision=pin.revision)
    return Path(cached) if isinstance(cached, str) else None


def read_weights(name: str, download: bool = False) -> bytes:
    """Return a backbone's checked weights. With `download`, the folder of PARTSIGHT_WEIGHTS is not used."""
    path = (None if download else path_on_this_pc(name)) or _download(name)
    try:
        data = path.read_bytes()
    except OSError as error:
        raise _missing(name, f"{path}: {error.strerror}") from error
    if hashlib.sha256(data).hexdigest() != PINS[name].sha256:
        raise WeightsError(f"{path.resolve()} is damaged: its hash is wrong. Delete it and fetch it again.")
    return data


def source_of(name: str) -> tuple[object, ...]:
    """Return a cache key for where the weights come from, so that a cached graph hides no wrong folder."""
    if not (folder := os.environ.get(FOLDER_VARIABLE)):
        return name, os.environ.get("HF_HOME")
    path = Path(folder, file_name(name))
    return name, path, path.exists() and path.stat().st_mtime_ns


def load_tensors(name: str) -> dict[str, np.ndarray]:
    """Return a backbone's tensors by their makers' names."""
    return safetensors.numpy.load(read_weights(name))


def _hub() -> ModuleType:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # read when the library loads
    import huggingface_hub

    return huggingface_hub


def _download(name: str) -> Path:
    pin = PINS[name]
    try:
        # With a commit as its revision, a file that is already cached costs no connection.
        return Path(_hub().hf_hub_download(pin.repository, _HUB_FILE, revision=pin.revision))
    except Exception as error:  # the hub's client has no common base for its errors
        causes = _causes(error)
        said = next((str(cause) for cause in reversed(causes) if str(cause)), type(error).__name__)
        failure = f"the download from huggingface.co failed: {' '.join(said.split()).rstrip('.')}"
        raise _missing(name, failure, _remedy(causes)) from error


def _causes(error: BaseException | None) -> list[BaseException]:
    """Return the error and those behind it. The hub's own says only that something went wrong."""
    return [error, *_causes(error.__cause__ or error.__context__)] if error else []


def _remedy(causes: list[BaseException]) -> str:
    if any(isinstance(cause, ssl.SSLCertVerificationError) for cause in causes):
        return (
            "Check this PC's clock. If your network inspects TLS, set SSL_CERT_FILE to a PEM file with its "
            "root certificate. "
        )
    if getproxies().keys() & {"https", "all"}:  # its address is not shown, as it may hold a password
        return "A proxy is set: check its address, user and password in HTTPS_PROXY. "
    return "If your network has a proxy, set HTTPS_PROXY to its address. "


def _missing(name: str, cause: str, remedy: str = "") -> WeightsError:
    return WeightsError(
        f"The weights of {name} are missing ({cause}). {remedy}To work without a download, run "
        f"`partsight weights FOLDER` on a PC with internet, copy that folder here, and set {FOLDER_VARIABLE} "
        "to its path."
    )
