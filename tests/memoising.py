"""Many tests teach the same few images. The two slowest pure functions compute each answer only once.

Their key is the whole of their input. A process that a test starts computes everything afresh.
"""

import hashlib
from contextlib import contextmanager
from copy import deepcopy
from functools import lru_cache

import numpy as np
import pytest

from partsight.sense.backbones import networks
from partsight.sense.pattern import locator, templates
from partsight.sense.pattern.model import PatternModel


def key_of(value):
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype, hashlib.sha256(value.tobytes()).digest()
    return value


def memoise(function, most, copy=lambda answer: answer):
    answers_to = lru_cache(most)(lambda *keys: [])

    def call(*arguments, **named):
        answers = answers_to(*named, *map(key_of, (*arguments, *named.values())))
        if not answers:
            answers.append(function(*arguments, **named))
        return copy(answers[0])

    return call


RUN_NETWORK = memoise(networks._run, 256, deepcopy)
MODEL_PATTERN = memoise(PatternModel, 32)  # which is never changed


@contextmanager
def memoised():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(networks, "_run", RUN_NETWORK)
        for module in (locator, templates):
            patch.setattr(module, "PatternModel", MODEL_PATTERN)
        yield
