"""The learners and features with scikit-learn's interface."""

from partsight.estimators.ihdr import IHDRClassifier, IHDRRegressor
from partsight.estimators.lira import DenseLIRA, LIRAClassifier

__all__ = ["DenseLIRA", "IHDRClassifier", "IHDRRegressor", "LIRAClassifier"]
