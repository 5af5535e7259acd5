"""Text files with one record a line."""

from os import PathLike
from pathlib import Path


def read_lines(path: str | PathLike[str]) -> dict[int, str]:
    """The lines of a UTF-8 file that are not blank, stripped, by line number from 1."""
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    # UTF-16 without a byte-order mark decodes, but is full of zeros.
    if "\0" in text:
        raise ValueError(f"{path} is not UTF-8 text: save it as plain text in UTF-8")
    # splitlines() would also split at form feeds and Unicode separators inside a line.
    stripped = enumerate((line.strip() for line in text.split("\n")), start=1)
    lines = {number: line for number, line in stripped if line}
    if not lines:
        raise ValueError(f"{path} is empty")
    return lines
