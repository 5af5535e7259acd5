"""The report of a comparison of models."""

import csv
import io
import json
from typing import Any

import numpy as np

from repcheck.plots.comparison import Scores, Side, grid_svg, overview_svg
from repcheck.report.pages import render
from repcheck.report.publish import Files
from repcheck.results.comparison import Comparison, ModelSummary, PairComparison

FILE_NAMES = ("README.md", "index.html", "results.json", "results.csv")
SCORE_COLUMNS = ("raw", "threshold", "calibrated", "p", "corrected p")
_COLUMNS = ("models", *SCORE_COLUMNS, "above chance", "best layers", "significant cells")
_MODEL_COLUMNS = ("name", "layers", "width", "source", "pooling")


def report_files(result: Comparison) -> Files:
    overview = {
        "name": "figures/overview.svg",
        "alt": "Raw and calibrated scores of each pair of models",
        "svg": overview_svg(
            {
                metric: [Scores((p.x, p.y), p.raw, p.threshold, p.calibrated) for p in pairs]
                for metric, pairs in result.by_metric.items()
            },
            result.aggregate,
        ),
    }
    grids = [
        {"title": f"{_both(pair)}: {pair.metric}", "figures": _heat_maps(result, pair, number)}
        for number, pair in enumerate(result.pairs, 1)
    ]
    values = {
        "result": result,
        "columns": _COLUMNS,
        "tables": {metric: list(map(_row, pairs)) for metric, pairs in result.by_metric.items()},
        "model_columns": _MODEL_COLUMNS,
        "model_rows": [_model_row(model) for model in result.models],
        "overview": overview,
        "grids": grids,
    }
    figures: list[Any] = [overview, *(figure for grid in grids for figure in grid["figures"])]
    return {figure["name"]: figure["svg"] for figure in figures} | {
        "README.md": render("comparison.md", **values),
        "index.html": render("comparison.html", **values),
        "results.csv": _as_csv(result),
        "results.json": json.dumps(result.to_dict(), allow_nan=False) + "\n",
    }


def redraw(data: dict[str, Any]) -> Files:
    return report_files(Comparison.from_dict(data))


def score_cells(pair: PairComparison) -> list[str]:
    """The pair's entries under `SCORE_COLUMNS`."""
    scores = [f"{score:.3f}" for score in (pair.raw, pair.threshold, pair.calibrated)]
    return scores + [f"{p:.3g}" for p in (pair.p_value, pair.corrected_p_value)]


def _both(pair: PairComparison) -> str:
    return f"{pair.x} and {pair.y}"


def _row(pair: PairComparison) -> tuple[str, ...]:
    return (
        _both(pair),
        *score_cells(pair),
        "yes" if pair.significant else "no",
        ", ".join(pair.best_pair),
        f"{pair.significant_cells.sum()} of {np.isfinite(pair.raw_grid).sum()}",
    )


def _model_row(model: ModelSummary) -> tuple[object, ...]:
    origin = model.provenance or {}
    widths = " to ".join(map(str, sorted({min(model.widths), max(model.widths)})))
    return (
        model.name,
        len(model.layers),
        widths,
        origin.get("model", "–"),
        origin.get("pooling", "–"),
    )


def _heat_maps(result: Comparison, pair: PairComparison, number: int) -> list[dict[str, Any]]:
    # All maps of a metric share one scale, so that equal colours are equal scores.
    alike = [
        grid for p in result.by_metric[pair.metric] for grid in (p.raw_grid, p.calibrated_grid)
    ]
    values = np.concatenate(alike, axis=None)
    low, high = np.min(values, where=np.isfinite(values), initial=0), np.nanmax(values)
    limits = (float(low), float(high if high > low else low + 1))
    x, y = (Side(name, result.model(name).layers) for name in (pair.x, pair.y))
    label = pair.metric.partition(":")[0]
    panels = [
        ("raw", "Raw", pair.raw_grid, None),
        (
            "calibrated",
            "Calibrated (dots: significant)",
            pair.calibrated_grid,
            pair.significant_cells,
        ),
    ]
    return [
        {
            "name": f"figures/{number}-{kind}.svg",
            "alt": f"Heat map of {kind} {label} between the layers of {_both(pair)}",
            "svg": grid_svg(grid, marks, (x, y), title, label, limits),
        }
        for kind, title, grid, marks in panels
    ]


def _as_csv(result: Comparison) -> str:
    rows = [
        {
            "model_x": pair.x,
            "model_y": pair.y,
            "metric": pair.metric,
            "aggregate": result.aggregate,
            "raw": pair.raw,
            "threshold": pair.threshold,
            "calibrated": pair.calibrated,
            "p_value": pair.p_value,
            "corrected_p_value": pair.corrected_p_value,
            "significant": pair.significant,
            "best_layer_x": pair.best_pair[0],
            "best_layer_y": pair.best_pair[1],
            "significant_cells": pair.significant_cells.sum(),
        }
        for pair in result.pairs
    ]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(rows[0])
    writer.writerows(map(_inert, row.values()) for row in rows)
    return text.getvalue()


def _inert(cell: object) -> object:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell
