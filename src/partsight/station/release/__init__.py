"""An engineer's approval of a job, and the evidence for it."""
