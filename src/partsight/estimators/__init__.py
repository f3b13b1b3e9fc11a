"""The learners and features with scikit-learn's interface."""
