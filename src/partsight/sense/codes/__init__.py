"""Reading barcodes and matrix codes."""
