"""The HTTP API: thin wrappers of the objects of a `Station`."""
