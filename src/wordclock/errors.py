"""Failures that a user can mend. Each message is one line that names the thing and the cause."""


class WordclockError(Exception):
    """The base of every error that wordclock raises on purpose."""


class UsageError(WordclockError, ValueError):
    """Options that are out of range, or that do not fit each other or the model."""


class InputError(WordclockError):
    """A recording, script, subtitle file or transcript that cannot be read."""


class ModelError(WordclockError):
    """A model that cannot be fetched or loaded, or a device that cannot run it."""


class DeviceFullError(ModelError):
    """A model for which a device has too little free memory."""


class OutputError(WordclockError):
    """A result that cannot be written."""


class CancelledError(WordclockError):
    """A job that was stopped before its end."""


class TooLongError(InputError):
    """A recording that is longer than the limit that was set for it."""
