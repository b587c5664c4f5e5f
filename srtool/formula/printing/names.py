"""Users' names and levels as text that stays on one line, and that the parser reads back."""

from srtool.columns import Column


def column_text(column: Column) -> str:
    """A derived column is a function of its source, as in `weekday(time)`."""
    own = name_text(column.reads)
    for step in column.filters:
        if step.name == "is":
            own = f"[{own} == {quoted(column.levels[step.sizes[0]])}]"
        else:
            own = f"{step.name}({', '.join([own, *step.arguments])})"
    return own if column.derived is None else f"{column.derived}({own})"


def name_text(name: str) -> str:
    return name if name.isidentifier() and name.isprintable() else quoted(name)


def quoted(text: str) -> str:
    return '"' + printable(text.replace("\\", "\\\\").replace('"', '\\"')) + '"'


def printable(text: str) -> str:
    """`text` with line breaks and other control characters as backslash escapes."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
