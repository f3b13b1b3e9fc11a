"""The kernels, compiled for a CPU with no optional instructions, give this CPU's answers."""

import os
import subprocess
import sys

import numpy as np

from partsight.sense.lira.coder import encode
from partsight.sense.lira.dense import DenseLira
from partsight.sense.lira.mask import Wiring, draw_mask


def answers():
    images = np.random.default_rng(0).integers(256, size=(69, 45, 71), dtype=np.uint8)
    masks = [draw_mask((45, 71), wiring, 0) for wiring in (Wiring(5000), Wiring(999, 2, 1))]
    return [*(encode(mask, images).units for mask in masks), DenseLira()(np.dstack(images[:3]))]


def test_a_generic_cpu_gives_the_same_codes_and_features(tmp_path):
    generic = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    with subprocess.Popen([sys.executable, __file__, tmp_path / "generic.npz"], env=generic) as process:
        native = answers()
    assert process.returncode == 0
    with np.load(tmp_path / "generic.npz") as saved:
        assert all(np.array_equal(*pair) for pair in zip(native, saved.values(), strict=True))


if __name__ == "__main__":
    np.savez(sys.argv[1], *answers())
