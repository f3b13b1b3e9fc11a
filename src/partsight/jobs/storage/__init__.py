"""Where a job's examples, revisions and cache are kept."""
