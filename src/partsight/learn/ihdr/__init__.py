"""Incremental Hierarchical Discriminant Regression: a tree that learns one sample at a time."""

from partsight.learn.ihdr.growth import Settings
from partsight.learn.ihdr.trees import ClassTree, Estimate, Match, RegressionTree

__all__ = ["ClassTree", "Estimate", "Match", "RegressionTree", "Settings"]
