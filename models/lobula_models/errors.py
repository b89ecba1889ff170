"""The error for a mistake of the user's."""


class InputError(ValueError):
    """Bad usage, configuration or input. The message is one line that names the cause and the remedy."""
