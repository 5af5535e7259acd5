"""Figures of a comparison of models."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from repcheck.plots.calibration import draw_grid
from repcheck.plots.labels import LONGEST_LABEL, shorten, tick_labels
from repcheck.plots.style import COLOURS, GREY, styled_figure, to_svg


class Scores(NamedTuple):
    models: tuple[str, str]
    raw: float
    threshold: float
    calibrated: float


class Side(NamedTuple):
    model: str
    layers: Sequence[str]


def overview_svg(by_metric: Mapping[str, Sequence[Scores]], aggregate: str) -> bytes:
    """For each metric, every pair's raw and calibrated score beside what chance reaches."""
    rows = sum(map(len, by_metric.values()))
    with styled_figure(5.2, 0.6 + 0.55 * len(by_metric) + 0.32 * rows) as figure:
        axes = figure.subplots(len(by_metric), squeeze=False, sharex=aggregate != "max_z")[:, 0]
        for ax, (metric, scores) in zip(axes, by_metric.items(), strict=True):
            models, raw, threshold, calibrated = zip(*scores, strict=True)
            places = np.arange(len(scores))
            left = min(0, *raw, *threshold)
            reach = np.subtract(threshold, left)
            ax.barh(places, reach, 0.6, left, color="0.82", label="within reach of chance")
            ax.plot(raw, places, "o", color=GREY, mfc="none", ms=8, label="raw", clip_on=False)
            ax.plot(calibrated, places, "D", color=COLOURS[0], label="calibrated", clip_on=False)
            ax.set_yticks(places, [_pair_label(*pair) for pair in models])
            ax.set(title=metric, ylim=(len(scores) - 0.5, -0.5))
            ax.update_datalim([(1, 0)])
            ax.grid(axis="y")
        axes[-1].set_xlabel(f"score ({aggregate} over layer pairs)")
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
        return to_svg(figure)


def grid_svg(
    grid: np.ndarray,
    significant: np.ndarray | None,
    sides: tuple[Side, Side],
    title: str,
    label: str,
    limits: tuple[float, float],
) -> bytes:
    """One heat map, with the first side's layers as rows."""
    rows, columns = (tick_labels(side.layers) for side in sides)
    width, height = (0.07 * max(map(len, ticks)) for ticks in (rows, columns))
    with styled_figure(3.5 + width, 2.9 + height) as figure:
        ax = figure.subplots()
        draw_grid(ax, grid, significant, rows, columns, label, limits)
        y_label, x_label = (f"layers of {shorten(side.model)}" for side in sides)
        ax.set(title=title, xlabel=x_label, ylabel=y_label)
        return to_svg(figure)


def _pair_label(x: str, y: str) -> str:
    gap = " " if len(x + y) < LONGEST_LABEL else "\n"
    return f"{shorten(x)}{gap}and {shorten(y)}"
