"""Markdown in which users' text stays text."""

import re
from collections.abc import Iterable, Sequence

# An underscore inside a word, and a dot or sign after the start, mean nothing to Markdown.
_ACTIVE = re.compile(r"[\\`*\[\]<>|~$&#]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=\d)[.)](?= )")


def escape(text: object) -> str:
    """One line that renders as `text`, in a paragraph, heading, link or table cell."""
    return _ACTIVE.sub(lambda match: "\\" + match[0], re.sub(r"\s+", " ", str(text)))


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """A table of escaped cells."""
    lines = [[escape(cell) for cell in row] for row in (header, *rows)]
    lines.insert(1, ["---"] * len(header))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
