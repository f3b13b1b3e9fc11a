"""The one inspection path: check the frames, find the parts, and run the tasks on each."""
