"""A simulated line with known truth: surfaces, parts, light and a rotary stage."""
