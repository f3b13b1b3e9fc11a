"""A visual inspection station that is taught by example."""
