"""Markdown in which users' text stays text."""

import re
from collections.abc import Iterable, Sequence

_ACTIVE = re.compile(
    r"[\\`*\[\]<>|~$#]"
    r"|&(?=#?\w+;)"  # an entity
    r"|(?<![^\W_])_|_(?![^\W_])"  # inside a word, an underscore means nothing
    r"|(?:^|(?<=^ ))[-+](?![\w.])"  # a bullet or a rule, but not a sign
)


def escape(text: object) -> str:
    """One line that renders as `text`, in a paragraph, heading, link or table cell."""
    line = _ACTIVE.sub(lambda match: "\\" + match[0], re.sub(r"\s+", " ", str(text)))
    return re.sub(r"^( ?\d+)(?=[.)]( |$))", r"\1\\", line)  # the number of a list item


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """A table of escaped cells."""
    lines = [[escape(cell) for cell in row] for row in (header, *rows)]
    lines.insert(1, ["---"] * len(header))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
