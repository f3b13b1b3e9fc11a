"""The cognitive mapping: incremental learners on arrays, and their calibration."""
