"""Errors whose message is written for the user."""


class PartsightError(Exception):
    """Something the user can put right; the message says what."""


class ImageError(PartsightError, ValueError):
    """An image that cannot be read, taught or judged."""


class JobError(PartsightError):
    """A job that cannot be opened or changed as asked."""


class WeightsError(PartsightError):
    """A backbone's weights are missing or damaged."""


class DraftError(JobError):
    """A job's draft cannot be used any more, and has to be undone or discarded."""
