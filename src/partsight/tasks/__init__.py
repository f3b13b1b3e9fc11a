"""The questions that a job can ask about a part. Each kind joins sense, learn and act."""
