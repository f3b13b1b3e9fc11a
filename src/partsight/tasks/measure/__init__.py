"""The `measure` task: sizes, angles and colours against their tolerances."""
