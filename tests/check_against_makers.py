"""The hand-built graphs against timm's and the makers' own code. It needs PyTorch, so it runs only by name.

pip install timm transformers && pytest tests/check_against_makers.py
"""

import numpy as np
import pytest
import timm
import torch
from samples import surface
from transformers import Dinov2Model

from partsight.learn.patches.config import CONFIG
from partsight.sense.backbones import networks
from partsight.sense.backbones.sessions import session

PIXELS = np.dstack([surface(seed, "scratch", 224).image for seed in range(3)])[:168]
TENSOR = torch.from_numpy((PIXELS.transpose(2, 0, 1) - networks._MEAN) / networks._DEVIATION)[None]


@torch.no_grad()
def test_efficientnet_is_timms():
    model = timm.create_model("efficientnet_b0.ra_in1k", pretrained=True).eval()
    ours = networks._run(session("efficientnet", "efficientnet-b0", (0, 1, 2, 3, 4)), PIXELS)
    theirs = model.bn1(model.conv_stem(TENSOR))
    for stage, found in zip(model.blocks, ours, strict=False):
        theirs = stage(theirs)
        assert found == pytest.approx(theirs[0].numpy(), abs=0.01)


@pytest.mark.parametrize(("portable", "least_cosine"), [(True, 0.9999), (False, 0.95)])
@torch.no_grad()
def test_dinov2_is_the_makers(portable, least_cosine):
    states = Dinov2Model.from_pretrained("facebook/dinov2-small")(TENSOR, output_hidden_states=True)
    network = session("dinov2", "dinov2-small", CONFIG.dinov2_blocks, portable)
    ours = networks._run(network, PIXELS, positions=networks._positions(12, 16))
    for block, found in zip(CONFIG.dinov2_blocks, ours, strict=True):
        theirs = torch.nn.functional.layer_norm(states.hidden_states[block][0], (384,)).roll(-1, 0)
        assert torch.cosine_similarity(torch.from_numpy(found), theirs).mean() > least_cosine
