"""Null scores from relabelled structures, beside scores recomputed on permuted rows."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from repcheck.calibration import calibrate, score_batch, score_grid_batch, similarity
from repcheck.metrics import Metric
from repcheck.verification import Stream, simulator
from simulations.calibration.outcomes import one_at_a_time
from simulations.data import rows

_DRAWS = 3
# Outside the range of every score, so that a score missing on one side alone is a large residual.
_NO_SCORE = 100.0


@simulator(size=lambda n, widths, **_: 4 * n * (4 * n + sum(widths)))
def relabelled_grids(
    count: int, stream: Stream, *, metric: Metric[Any], law: str, n: int, widths: tuple[int, ...]
) -> dict[str, np.ndarray]:
    """A 2×2 grid of float64 layers with these four widths, under three permutations."""
    layers = [rows(stream, law, count, n, d, torch.float64) for d in widths]
    xs, ys, orders = layers[:2], layers[2:], stream.permutations(count, _DRAWS, n)

    def relabelled(given: Tensor) -> np.ndarray:
        return score_grid_batch(xs, ys, metric, permutations=given, rng=stream.rng)[:, 1:]

    recomputed = np.empty((count, _DRAWS, 2, 2))
    for draw, row, column in np.ndindex(recomputed.shape[1:]):
        permuted = ys[column].take_along_dim(orders[:, draw, :, None], dim=1)
        recomputed[:, draw, row, column] = score_batch(xs[row], permuted, metric, rng=stream.rng)
    scores = {
        "relabelled": relabelled(orders),
        "inverse": relabelled(orders.argsort(2)),
        "recomputed": recomputed,
    }
    return {name: np.nan_to_num(values, nan=_NO_SCORE) for name, values in scores.items()}


@simulator(size=lambda n, d, **_: 4 * n * (n + d))
def single_call_residuals(
    count: int, stream: Stream, *, metric: Metric[Any], n: int, d: int
) -> np.ndarray:
    """The last of 19 null scores of `calibrate`, less `similarity` on those permuted rows."""

    def residual(x: Tensor, y: Tensor, orders: Tensor) -> float:
        null = calibrate(x, y, metric, permutations=orders, rng=stream.rng).null
        return null[-1] - similarity(x, y[orders[-1]], metric, rng=stream.rng)

    x, y = (rows(stream, "gaussian", count, n, width, torch.float64) for width in (d, d + 2))
    return np.array(one_at_a_time(residual, x, y, stream.permutations(count, 19, n)))
