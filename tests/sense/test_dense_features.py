import numpy as np

from partsight.sense import dense_features as module


def test_tiles_give_each_cell_once_and_in_its_place(monkeypatch):
    monkeypatch.setattr(module, "_of_tile", lambda pixels: pixels[:: module.STRIDE, :: module.STRIDE])
    for shape in ((1, 1), (768, 769), (1601, 833)):
        image = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
        assert np.array_equal(module.dense_features(image), image[::8, ::8])
