"""Find a taught pattern at any position and angle."""

from partsight.sense.pattern.locator import Finding, Locator, Match
from partsight.sense.pattern.symmetry import ROUND

__all__ = ["ROUND", "Finding", "Locator", "Match"]
