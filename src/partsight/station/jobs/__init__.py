"""The station's jobs, and the lessons that people give them at the line."""
