"""The graphs of EfficientNet-B0 and DINOv2-S, built from their makers' tensors, and of the patch search."""

from collections.abc import Mapping

import numpy as np

from partsight.sense.backbones.graph import CONTRIB, Graph

Tensors = Mapping[str, np.ndarray]

_STAGES = ((1, 1), (2, 2), (2, 2), (3, 2), (3, 1))  # blocks and stride, down to stride 16
_TOKEN_WIDTH, _HEADS = 384, 6


def efficientnet(tensors: Tensors, stages: tuple[int, ...]) -> bytes:
    """Return the graph from a normalised (1, 3, H, W) image to the (1, C, h, w) maps of `stages`."""
    graph = Graph()

    def folded(name: str, norm: str) -> tuple[np.ndarray, np.ndarray]:
        gain = tensors[f"{norm}.weight"] / np.sqrt(tensors[f"{norm}.running_var"] + 1e-5)
        bias = tensors[f"{norm}.bias"] - gain * tensors[f"{norm}.running_mean"]
        return tensors[f"{name}.weight"] * gain[:, None, None, None], bias

    def convolve(x: str, name: str, norm: str, stride: int = 1) -> str:
        weight, bias = folded(name, norm)
        return graph.op(
            "Conv",
            x,
            weight,
            bias,
            strides=[stride] * 2,
            pads=[weight.shape[-1] // 2] * 4,
            group=len(weight) if name.endswith("_dw") else 1,
        )

    def silu(x: str) -> str:
        return graph.op("Mul", x, graph.op("Sigmoid", x))

    def excite_and_project(x: str, name: str, layer: str, norm: str) -> str:
        def dense(x: str, layer: str) -> str:
            return graph.op("Conv", x, tensors[f"{name}.{layer}.weight"], tensors[f"{name}.{layer}.bias"])

        gate = dense(silu(dense(graph.op("GlobalAveragePool", x), "se.conv_reduce")), "se.conv_expand")
        weight, bias = folded(f"{name}.{layer}", f"{name}.{norm}")
        # Gating the weights in place of the maps saves two passes over the maps.
        return graph.op(
            "Conv", x, graph.op("Mul", weight, graph.op("Sigmoid", gate)), bias, kernel_shape=[1, 1]
        )

    def block(x: str, name: str, stride: int) -> str:
        if f"{name}.conv_pwl.weight" not in tensors:
            x = silu(convolve(x, f"{name}.conv_dw", f"{name}.bn1", stride))
            return excite_and_project(x, name, "conv_pw", "bn2")
        x = silu(convolve(x, f"{name}.conv_pw", f"{name}.bn1"))
        x = silu(convolve(x, f"{name}.conv_dw", f"{name}.bn2", stride))
        return excite_and_project(x, name, "conv_pwl", "bn3")

    x = silu(convolve(graph.input("image", np.float32, [1, 3, "H", "W"]), "conv_stem", "bn1", 2))
    ends = []
    for stage, (blocks, stride) in enumerate(_STAGES[: max(stages) + 1]):
        x = block(x, f"blocks.{stage}.0", stride)
        for index in range(1, blocks):
            x = graph.op("Add", x, block(x, f"blocks.{stage}.{index}", 1))
        ends.append(x)
    return graph.serialise([ends[stage] for stage in stages])


def dinov2(tensors: Tensors, depths: tuple[int, ...], portable: bool = False) -> bytes:
    """Return the graph from a normalised (1, 3, H, W) image and its positions to the tokens at `depths`.

    Each output is (1, tokens, 384), with the class token last. The `portable` graph has standard operators on
    floats, in place of the CPU provider's own on bytes.
    """
    graph = Graph()

    def linear(x: str, weight: np.ndarray, bias: np.ndarray) -> str:
        if portable:
            return graph.op("Add", graph.op("MatMul", x, weight.T.copy()), bias)
        # Seven-bit weights cannot overflow the 16-bit sums of CPUs without VNNI.
        scale = np.abs(weight).max(axis=1) / 63
        rounded = np.round(weight / scale[:, None]).astype(np.int8).T.copy()
        return graph.op("DynamicQuantizeMatMul", x, rounded, scale, "", bias, domain=CONTRIB)

    def attend(query: str, key: str, value: str) -> str:
        if not portable:
            return graph.op("MultiHeadAttention", query, key, value, num_heads=_HEADS, domain=CONTRIB)

        def by_head(x: str, order: list[int]) -> str:
            return graph.op("Transpose", graph.op("Reshape", x, _indices(1, -1, _HEADS, width)), perm=order)

        width = _TOKEN_WIDTH // _HEADS
        logits = graph.op("MatMul", by_head(query, [0, 2, 1, 3]), by_head(key, [0, 2, 3, 1]))
        shares = graph.op("Softmax", graph.op("Mul", logits, np.array(width**-0.5, np.float32)))
        mixed = graph.op("MatMul", shares, by_head(value, [0, 2, 1, 3]))
        return graph.op(
            "Reshape", graph.op("Transpose", mixed, perm=[0, 2, 1, 3]), _indices(1, -1, _TOKEN_WIDTH)
        )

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
        x = graph.op("Add", x, linear(attend(*heads), *scaled("attention.output.dense", "layer_scale1")))
        hidden = graph.op("Gelu", linear(normalise(x), *after_norm("norm2", "mlp.fc1")))
        return graph.op("Add", x, linear(hidden, *scaled("mlp.fc2", "layer_scale2")))

    projection = "embeddings.patch_embeddings.projection"
    image = graph.input("image", np.float32, [1, 3, "H", "W"])
    grid = graph.op(
        "Conv", image, tensors[f"{projection}.weight"], tensors[f"{projection}.bias"], strides=[14, 14]
    )
    tokens = graph.op("Transpose", graph.op("Reshape", grid, _indices(1, _TOKEN_WIDTH, -1)), perm=[0, 2, 1])
    tokens = graph.op("Add", tokens, graph.input("positions", np.float32, [1, "tokens", _TOKEN_WIDTH]))
    summary = tensors["embeddings.cls_token"] + tensors["embeddings.position_embeddings"][:, :1]
    x = graph.op("Concat", tokens, summary, axis=1)
    ends = []
    for index in range(max(depths)):
        x = block(x, f"encoder.layer.{index}")
        ends.append(x)
    return graph.serialise([normalise(ends[depth - 1]) for depth in depths])


def dinov2_positions(tensors: Tensors) -> bytes:
    """Return the graph from a grid's (1,) `rows` and `columns` to its position embeddings."""
    graph = Graph()
    square = tensors["embeddings.position_embeddings"][0, 1:].reshape(1, 37, 37, -1).transpose(0, 3, 1, 2)
    # The makers' bicubic resize as two matrix products, which takes a fraction of the time.
    identity = np.eye(37, dtype=np.float32)
    height, width = (graph.input(name, np.int64, [1]) for name in ("rows", "columns"))
    rows, columns = (
        graph.op("Resize", identity, "", "", graph.op("Concat", *size, axis=0), mode="cubic")
        for size in ((height, _indices(37)), (_indices(37), width))
    )
    grid = graph.op("MatMul", rows, graph.op("MatMul", square.copy(), columns))
    flat = graph.op("Reshape", grid, _indices(1, _TOKEN_WIDTH, -1))
    return graph.serialise([graph.op("Transpose", flat, perm=[0, 2, 1])])


def closeness(zero: int) -> bytes:
    """Return the graph that computes `(queries - zero) @ columns + offsets` on bytes."""
    graph = Graph()
    queries = graph.input("queries", np.uint8, ["queries", "length"])
    columns = graph.input("columns", np.int8, ["length", "patches"])
    offsets = graph.input("offsets", np.float32, ["patches"])
    one, middle = np.array(1, np.float32), np.array(zero, np.uint8)
    return graph.serialise(
        [graph.op("MatMulIntegerToFloat", queries, columns, one, one, middle, "", offsets, domain=CONTRIB)]
    )


def _indices(*values: int) -> np.ndarray:
    return np.array(values, np.int64)
