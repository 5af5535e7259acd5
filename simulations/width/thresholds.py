"""A threshold tabulated for isotropic Gaussian rows, applied after other preprocessing."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from repcheck.calibration import calibrate_batch, score_batch
from repcheck.verification import Stream, simulator
from simulations.data import independent_pair
from simulations.signals import whitened

PIPELINES = ("isotropic", "whitened", "rescaled", "uncentred", "RBF kernel")
TABLE_DRAWS = 2**16
_TABLE_BATCH = 2**11


@cache
def _tabulated_threshold(n: int, d: int, alpha: float) -> float:
    """A constant, as a printed table would give it: the same on every seed and device."""
    streams = (Stream("null CKA table", start) for start in range(0, TABLE_DRAWS, _TABLE_BATCH))
    pairs = (independent_pair(stream, "gaussian", _TABLE_BATCH, n, d) for stream in streams)
    return float(np.quantile([score_batch(x, y, "cka") for x, y in pairs], 1 - alpha))


def _preprocessed(layer: Tensor, pipeline: str) -> Tensor:
    if pipeline == "whitened":
        return whitened(layer)
    if pipeline == "rescaled":
        return layer / torch.arange(1, layer.shape[2] + 1, device=layer.device)
    if pipeline == "uncentred":
        # Rows beside their negatives have mean 0, so their CKA is the rows' uncentred CKA.
        return torch.cat([layer, -layer], 1)
    return layer


@simulator(size=lambda n, d, **_: 2 * n * (n + d))
def false_alarms(
    count: int, stream: Stream, *, pipeline: str, n: int, d: int, alpha: float
) -> dict[str, np.ndarray]:
    """Whether independent Gaussian layers pass the tabulated and the permutation threshold."""
    x, y = (_preprocessed(z, pipeline) for z in independent_pair(stream, "gaussian", count, n, d))
    permutations: int | Tensor = 19
    if pipeline == "uncentred":
        orders = stream.permutations(count, 19, n)
        permutations = torch.cat([orders, orders + n], 2)
    metric = "cka_rbf" if pipeline == "RBF kernel" else "cka"
    result = calibrate_batch(x, y, metric, permutations=permutations, alpha=alpha, rng=stream.rng)
    return {
        "tabulated": result.observed > _tabulated_threshold(n, d, alpha),
        "permutation": result.observed > result.threshold,
    }
