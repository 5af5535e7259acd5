"""Figures of concept cosines, from plain arrays."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.colors import PowerNorm

from repcheck.plots.style import COLOURS, GREY, MARKERS, styled_figure, to_svg

_LONGEST_NAME = 24


def cosines_svg(cosines: np.ndarray, names: Sequence[str], title: str) -> bytes:
    """|cos| between concepts, on a square-root scale so that small cosines can be told apart."""
    labels = [n if len(n) <= _LONGEST_NAME else f"{n[: _LONGEST_NAME - 1]}…" for n in names]
    side = max(1.8, 0.15 * len(names)) + 0.065 * max(map(len, labels))
    with styled_figure(side + 1.1, side + 0.4) as figure:
        ax = figure.subplots()
        sizes = np.ma.masked_array(np.abs(cosines), np.eye(len(names), dtype=bool))
        image = ax.imshow(sizes, norm=PowerNorm(0.5, 0, 1), interpolation="none")
        ax.set_xticks(range(len(names)), labels, rotation=90)
        ax.set_yticks(range(len(names)), labels)
        ax.set_title(title)
        figure.colorbar(image, label="|cos|", ticks=[0, 0.05, 0.2, 0.5, 1], shrink=0.8)
        return to_svg(figure)


def drop_svg(drop: float, intervals: Mapping[str, Sequence[float]]) -> bytes:
    with styled_figure(4.6, 1.5) as figure:
        ax = figure.subplots()
        ax.axvline(0, color=GREY, linestyle=":")
        for row, interval in enumerate(intervals.values()):
            ax.plot(interval, [row, row], color=COLOURS[0], marker="|", markersize=8)
            ax.plot(drop, row, color=COLOURS[0], marker=MARKERS[0])
        ax.set_yticks(range(len(intervals)), list(intervals))
        ax.set_ylim(len(intervals) - 0.5, -0.5)
        ax.set_xlabel("drop in mean |cos|, Euclidean less causal")
        return to_svg(figure)


def moved_cosine_svg(targets: Sequence[float], cosines: Mapping[str, Sequence[float]]) -> bytes:
    order = np.argsort(targets)
    with styled_figure(3.8, 2.6) as figure:
        ax = figure.subplots()
        for (name, values), colour, marker in zip(cosines.items(), COLOURS, MARKERS, strict=False):
            x, y = np.take(targets, order), np.take(values, order)
            ax.plot(x, y, color=colour, marker=marker, label=name)
        ax.set(xlim=(-1, 1), ylim=(-1, 1), xlabel="target cosine", ylabel="cosine after the map")
        ax.locator_params(nbins=4)
        ax.legend(loc="upper left")
        return to_svg(figure)
