"""Pretrained networks, cut down to the layers that inspection reads and run by ONNX Runtime."""
