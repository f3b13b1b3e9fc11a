"""The pieces of the Measure page."""
