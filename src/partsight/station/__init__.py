"""The running line: a camera, a job, links to the plant, history and the HTTP API."""
