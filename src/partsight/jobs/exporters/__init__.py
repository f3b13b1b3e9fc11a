"""Writing a job's examples and findings for other tools."""
