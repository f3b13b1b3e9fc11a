"""The checks that every frame goes through, whatever the task and the interface."""
