"""The one kind of error that users are meant to see."""


class SrtoolError(ValueError):
    """Bad input or an impossible request. The message is one line that names the cause."""
