"""The library's own value of a metric, and the latitude that its definition leaves."""

from itertools import product
from typing import Any

import numpy as np
import torch

from ..calibration import prepare_batch, score_batch
from ..metrics import RBFCKA, Metric


def as_batch(layers: np.ndarray) -> torch.Tensor:
    """One layer, or a stack of them, as the float64 (sets, n, d) that the engine takes."""
    return torch.from_numpy(np.array(layers, np.float64, order="C", ndmin=3))


def reference(metric: Metric[Any], x: np.ndarray, y: np.ndarray) -> float:
    """NaN where the metric has no value."""
    try:
        metric.check_rows(len(x))
    except ValueError:
        return np.nan
    if not (np.isfinite(x).all() and np.isfinite(y).all()):
        return np.nan
    return float(score_batch(as_batch(x), as_batch(y), metric, rng=0)[0])


def draws_ties(metric: Metric[Any], layer: np.ndarray) -> bool:
    """Whether the score of this layer depends on how ties are broken."""
    return bool(prepare_batch(as_batch(layer), metric, rng=0).tied_share)


def distances(layer: np.ndarray) -> np.ndarray:
    rows = as_batch(layer)[0]
    return torch.cdist(rows, rows, compute_mode="donot_use_mm_for_euclid_dist").numpy()


def other_choices(metric: Metric[Any], x: np.ndarray, y: np.ndarray) -> list[float]:
    """The extreme values of other correct readings of the definition.

    A median may be the lower or the upper middle value, with or without the zero distances
    between duplicates.
    """
    if not isinstance(metric, RBFCKA) or metric.sigma is not None:
        return []
    kernel = RBFCKA(sigma=metric.bandwidth)
    medians = product(_extreme_medians(x), _extreme_medians(y))
    return [reference(kernel, x / left, y / right) for left, right in medians if left and right]


def _extreme_medians(layer: np.ndarray) -> tuple[float, float]:
    pairs = distances(layer)[np.triu_indices(len(layer), 1)]
    low = np.quantile(pairs, 0.5, method="lower")
    return float(low), float(np.quantile(pairs[pairs > 0], 0.5, method="higher"))
