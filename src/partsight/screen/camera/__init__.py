"""The pieces of the Camera page."""
