"""The `measure` task: distances, angles and diameters against their tolerances."""
