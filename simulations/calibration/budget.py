"""Where a threshold from K permutations falls in the law of all n! scores."""

import math

import numpy as np

from repcheck.calibration import calibrate_batch, score_grid_batch
from repcheck.calibration.rank_rule import FLOAT64_TIES
from repcheck.verification import Stream, simulator


@simulator(size=lambda permutations, **_: permutations + 32)
def threshold_level(count: int, stream: Stream, *, n: int, permutations: int) -> np.ndarray:
    """F(τ): the share of all pairings whose CKA is at most the threshold.

    One call uses one data set. Its n! scores differ, so F(τ) depends on the ranks drawn alone, and
    replicates are independent with one law whichever data set they share.
    """
    x, y = stream.normal(2, 1, n, 3)
    every = score_grid_batch([x], [y], "cka", permutations=math.factorial(n))
    repaired = y[0, stream.permutations(count, n)]
    result = calibrate_batch(
        x.repeat(count, 1, 1), repaired, "cka", permutations=permutations, rng=stream.rng
    )
    return np.sort(every, axis=None).searchsorted(result.threshold + FLOAT64_TIES) / every.size
