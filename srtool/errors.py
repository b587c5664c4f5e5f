"""The one kind of error, and of warning, that users are meant to see."""

import warnings
from collections.abc import Iterable


class SrtoolError(ValueError):
    """Bad input or an impossible request. The message is one line that names the cause."""


class SrtoolWarning(UserWarning):
    """What the command would print as a notice: rows skipped, or outside the training range."""


def warn(notices: Iterable[str], stacklevel: int) -> None:
    """`stacklevel` counts from the caller, as in `warnings.warn`."""
    for notice in notices:
        warnings.warn(notice, SrtoolWarning, stacklevel=stacklevel + 1)
