"""A folder that a smart camera drops its images into."""
