"""The graphs of EfficientNet-B0 and DINOv2-S, built from their makers' tensors."""

from collections.abc import Mapping

import numpy as np

from partsight.sense.backbones.graph import CONTRIB, Graph

Tensors = Mapping[str, np.ndarray]

_STAGES = ((1, 1), (2, 2), (2, 2), (3, 2), (3, 1))  # blocks and stride, down to stride 16
_TOKEN_WIDTH, _HEADS = 384, 6


def efficientnet(tensors: Tensors, stages: tuple[int, ...]) -> bytes:
    """From a normalised (1, 3, H, W) image to the (1, C, h, w) output of each of `stages`."""
    graph = Graph()

    def convolve(x: str, name: str, norm: str, stride: int = 1) -> str:
        weight = tensors[f"{name}.weight"]
        gain = tensors[f"{norm}.weight"] / np.sqrt(tensors[f"{norm}.running_var"] + 1e-5)
        bias = tensors[f"{norm}.bias"] - gain * tensors[f"{norm}.running_mean"]
        return graph.op(
            "Conv",
            x,
            weight * gain[:, None, None, None],
            bias,
            strides=[stride] * 2,
            pads=[weight.shape[-1] // 2] * 4,
            group=len(weight) if name.endswith("_dw") else 1,
        )

    def silu(x: str) -> str:
        return graph.op("Mul", x, graph.op("Sigmoid", x))

    def excite(x: str, name: str) -> str:
        def dense(x: str, layer: str) -> str:
            return graph.op("Conv", x, tensors[f"{name}.{layer}.weight"], tensors[f"{name}.{layer}.bias"])

        gate = dense(silu(dense(graph.op("GlobalAveragePool", x), "conv_reduce")), "conv_expand")
        return graph.op("Mul", x, graph.op("Sigmoid", gate))

    def block(x: str, name: str, stride: int) -> str:
        if f"{name}.conv_pwl.weight" not in tensors:
            x = silu(convolve(x, f"{name}.conv_dw", f"{name}.bn1", stride))
            return convolve(excite(x, f"{name}.se"), f"{name}.conv_pw", f"{name}.bn2")
        x = silu(convolve(x, f"{name}.conv_pw", f"{name}.bn1"))
        x = silu(convolve(x, f"{name}.conv_dw", f"{name}.bn2", stride))
        return convolve(excite(x, f"{name}.se"), f"{name}.conv_pwl", f"{name}.bn3")

    x = silu(convolve(graph.input("image", np.float32, [1, 3, "H", "W"]), "conv_stem", "bn1", 2))
    ends = []
    for stage, (blocks, stride) in enumerate(_STAGES[: max(stages) + 1]):
        x = block(x, f"blocks.{stage}.0", stride)
        for index in range(1, blocks):
            x = graph.op("Add", x, block(x, f"blocks.{stage}.{index}", 1))
        ends.append(x)
    return graph.serialise([ends[stage] for stage in stages])


def dinov2(tensors: Tensors, depth: int) -> bytes:
    """From a normalised (1, 3, H, W) image to the (1, tokens, 384) output of the first `depth` blocks."""
    graph = Graph()

    def linear(x: str, weight: np.ndarray, bias: np.ndarray) -> str:
        # Seven-bit weights cannot overflow the 16-bit sums of CPUs without VNNI.
        scale = np.abs(weight).max(axis=1) / 63
        rounded = np.round(weight / scale[:, None]).astype(np.int8).T.copy()
        return graph.op("DynamicQuantizeMatMul", x, rounded, scale, "", bias, domain=CONTRIB)

    def normalise(x: str) -> str:
        return graph.op("LayerNormalization", x, np.ones(_TOKEN_WIDTH, np.float32), epsilon=1e-6)

    def block(x: str, name: str) -> str:
        def after_norm(norm: str, layer: str) -> tuple[np.ndarray, np.ndarray]:
            # The norm's gains are very uneven. Left in the activations they would waste the eight bits.
            weight = tensors[f"{name}.{layer}.weight"]
            bias = tensors[f"{name}.{layer}.bias"] + weight @ tensors[f"{name}.{norm}.bias"]
            return weight * tensors[f"{name}.{norm}.weight"], bias

        def scaled(layer: str, scale: str) -> tuple[np.ndarray, np.ndarray]:
            gain = tensors[f"{name}.{scale}.lambda1"]
            return tensors[f"{name}.{layer}.weight"] * gain[:, None], tensors[f"{name}.{layer}.bias"] * gain

        normal = normalise(x)
        heads = [
            linear(normal, *after_norm("norm1", f"attention.attention.{part}"))
            for part in ("query", "key", "value")
        ]
        attended = graph.op("MultiHeadAttention", *heads, num_heads=_HEADS, domain=CONTRIB)
        x = graph.op("Add", x, linear(attended, *scaled("attention.output.dense", "layer_scale1")))
        hidden = graph.op("Gelu", linear(normalise(x), *after_norm("norm2", "mlp.fc1")))
        return graph.op("Add", x, linear(hidden, *scaled("mlp.fc2", "layer_scale2")))

    def indices(*values: int) -> np.ndarray:
        return np.array(values, np.int64)

    projection = "embeddings.patch_embeddings.projection"
    image = graph.input("image", np.float32, [1, 3, "H", "W"])
    grid = graph.op(
        "Conv", image, tensors[f"{projection}.weight"], tensors[f"{projection}.bias"], strides=[14, 14]
    )
    positions = tensors["embeddings.position_embeddings"]
    square = positions[0, 1:].reshape(1, 37, 37, _TOKEN_WIDTH).transpose(0, 3, 1, 2).copy()
    # The same bicubic resize as two matrix products, which takes a fraction of the time.
    identity = np.eye(37, dtype=np.float32)
    height, width = (graph.op("Shape", grid, start=axis, end=axis + 1) for axis in (2, 3))
    rows, columns = (
        graph.op("Resize", identity, "", "", graph.op("Concat", *size, axis=0), mode="cubic")
        for size in ((height, indices(37)), (indices(37), width))
    )
    grid = graph.op("Add", grid, graph.op("MatMul", rows, graph.op("MatMul", square, columns)))
    tokens = graph.op("Transpose", graph.op("Reshape", grid, indices(1, _TOKEN_WIDTH, -1)), perm=[0, 2, 1])
    x = graph.op("Concat", tokens, tensors["embeddings.cls_token"] + positions[:, :1], axis=1)
    for index in range(depth):
        x = block(x, f"encoder.layer.{index}")
    return graph.serialise([graph.op("Slice", normalise(x), indices(0), indices(-1), indices(1))])
