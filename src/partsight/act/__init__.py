"""The motor mapping: where to look next, which route decides, and where a part goes."""
