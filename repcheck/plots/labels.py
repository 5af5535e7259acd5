"""Names of layers and models, short enough for an axis."""

import re
from collections.abc import Sequence

LONGEST_LABEL = 26


def tick_labels(layers: Sequence[str]) -> list[str]:
    """The names without the words that all begin or end with: 3 for blocks.3.mlp."""
    words = [re.findall(r"\d+|[^\W\d_]+|.", name, re.DOTALL) for name in layers]
    for end in (0, -1):
        while min(map(len, words)) > 1 and len(words) > len({name[end] for name in words}) == 1:
            for name in words:
                name.pop(end)
    return [shorten("".join(name)) for name in words]


def shorten(name: str) -> str:
    name, half = " ".join(name.split()), LONGEST_LABEL // 2
    return name if len(name) <= LONGEST_LABEL else f"{name[: half - 1]}…{name[-half:]}"
