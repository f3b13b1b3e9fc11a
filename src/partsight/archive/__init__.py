"""Inspecting stored images: in this process, on every core, or over a cluster."""
