"""What a formula does on a table, as DataFrames. Nothing here draws."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from srtool.interpret.explanation import Explanation

__all__ = ["Explanation"]


def __getattr__(name: str) -> Any:
    # A fit needs only a few of these modules, and should not wait for the rest to load.
    if name != "Explanation":
        raise AttributeError(f"module 'srtool.interpret' has no attribute {name!r}")
    from srtool.interpret.explanation import Explanation

    return Explanation
