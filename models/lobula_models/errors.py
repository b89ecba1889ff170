"""Errors that are told to the user in one line, which names the cause and the remedy."""


class InputError(ValueError):
    """Bad usage, configuration or input."""


class RunError(RuntimeError):
    """A failure while running."""
