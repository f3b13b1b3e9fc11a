"""Anomaly detection on the patches of an image: a memory bank of good ones, and what tells bad from good."""
