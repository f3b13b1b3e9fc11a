"""The LIRA classifier of Kussul, Baidyk and Makeyev: a fixed coder, and a perceptron on its codes."""

import json
import zlib
from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from partsight.learn.perceptron import Perceptron, Training, check_labels, winners
from partsight.sense.lira.coder import encode_tiles
from partsight.sense.lira.codes import MEMORY_LIMIT, CodeCache, Codes
from partsight.sense.lira.distortions import Distortion, binarise, distortions
from partsight.sense.lira.mask import Wiring, check_images, draw_mask


@dataclass(frozen=True)
class LiraSettings:
    """The defaults are the texture paper's."""

    wiring: Wiring = field(default_factory=Wiring)
    training: Training = field(default_factory=Training)
    train_shifts: int = 8
    skews: tuple[float, ...] = ()
    turns: tuple[float, ...] = ()
    recognition_shifts: int = 4
    seed: int = 0


class LiraLearner:
    """Published LIRA on uint8 images of one shape. Classes are 0, 1, 2, ... and may be added at any time."""

    def __init__(
        self, shape: tuple[int, int], settings: LiraSettings | None = None, memory_limit: int = MEMORY_LIMIT
    ) -> None:
        self.settings = settings = settings or LiraSettings()
        self._training_copies = distortions(settings.train_shifts, settings.skews, settings.turns)
        self._recognition_copies = distortions(settings.recognition_shifts)
        self.mask = draw_mask((int(shape[0]), int(shape[1])), settings.wiring, settings.seed)
        self.perceptron = Perceptron(len(self.mask))
        self.cache = CodeCache(memory_limit)
        self.labels = np.empty(0, np.int64)  # one for each cached code

    def add(self, images: np.ndarray, labels: np.ndarray) -> list[int]:
        """Code the images, then go on training on all codes so far. Returns each cycle's errors."""
        labels = check_labels(labels, len(check_images(images, self.mask.shape)))
        if not len(labels):
            return []
        for codes in self._encode(images, self._training_copies):
            self.cache.append(codes)
        self.labels = np.concatenate([self.labels, labels.repeat(len(self._training_copies))])
        random = np.random.default_rng([self.settings.seed, len(self.labels)])
        return self.perceptron.train(self.cache.codes(), self.labels, self.settings.training, random)

    def excitations(self, images: np.ndarray) -> np.ndarray:
        """Return (images, classes) sums over each image and its shifts. All 0 means no evidence."""
        copies, classes = len(self._recognition_copies), self.perceptron.weights.shape[1]
        parts = [
            self.perceptron.excitations(codes) for codes in self._encode(images, self._recognition_copies)
        ]
        per_copy = np.concatenate([np.empty((0, classes), np.int64), *parts])
        return per_copy.reshape(len(images), copies, classes).sum(axis=1)

    def predict(self, images: np.ndarray) -> np.ndarray:
        """Return each image's most excited class, or UNKNOWN where none is excited at all."""
        return winners(self.excitations(images))

    @property
    def activity(self) -> float:
        """The measured c in K = c·√N over the taught codes. The authors ask for 1 to 5."""
        return len(self.cache.codes().units) / max(len(self.labels), 1) / len(self.mask) ** 0.5

    def copy(self) -> "LiraLearner":
        """Return a learner that can be taught while this one goes on inspecting. They share the mask."""
        return deepcopy(self, {id(self.mask): self.mask})

    def state(self) -> dict[str, np.ndarray]:
        """Return plain arrays for `np.savez`. The mask is left out: its seed gives it back."""
        codes, weights = self.cache.codes(), self.perceptron.weights
        taught = np.flatnonzero(weights)
        return {
            "settings": np.array(json.dumps(asdict(self.settings), default=np.generic.item)),
            "shape": np.array(self.mask.shape),
            "mask_checksum": np.array(self._mask_checksum()),
            "weight_indices": taught,
            "weight_values": weights.ravel()[taught],
            "code_starts": codes.starts,
            "code_units": codes.units,
            "labels": self.labels,
        }

    @classmethod
    def from_state(cls, state: Mapping[str, np.ndarray], memory_limit: int = MEMORY_LIMIT) -> "LiraLearner":
        try:
            plain = json.loads(str(state["settings"]), object_hook=_lists_to_tuples)
            parts = {"wiring": Wiring(**plain["wiring"]), "training": Training(**plain["training"])}
            learner = cls(tuple(state["shape"]), LiraSettings(**plain | parts), memory_limit)
            if learner._mask_checksum() != state["mask_checksum"]:
                raise ValueError(
                    "this NumPy draws another mask from the saved seed: teach the examples again"
                )
            learner.cache.append(Codes(state["code_starts"], state["code_units"]))
            learner.labels = check_labels(state["labels"], len(state["code_starts"]) - 1)
            learner.perceptron = Perceptron(len(learner.mask), learner.labels.max(initial=-1) + 1)
            learner.perceptron.weights.put(state["weight_indices"], state["weight_values"])
        except (KeyError, IndexError, TypeError) as error:
            raise ValueError(f"not the state of a LIRA learner: {error}") from error
        return learner

    def _mask_checksum(self) -> int:
        return zlib.crc32(self.mask.pixels[::97].tobytes() + self.mask.thresholds[::97].tobytes())

    def _encode(self, images: np.ndarray, copies: tuple[Distortion, ...]) -> Iterator[Codes]:
        if self.settings.wiring.binary:
            return encode_tiles(self.mask, binarise(check_images(images)), copies, background=0)
        return encode_tiles(self.mask, images, copies)


def _lists_to_tuples(plain: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in plain.items()}
