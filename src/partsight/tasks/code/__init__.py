"""The `code` kind: reads barcodes and matrix codes."""
