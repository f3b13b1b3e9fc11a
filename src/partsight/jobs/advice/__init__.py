"""What a job's examples prove, and which of them deserve a second look."""
