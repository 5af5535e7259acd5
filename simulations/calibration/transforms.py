"""One set of permutations, scored before and after a transform of the metric."""

from collections.abc import Callable

import numpy as np

from repcheck.calibration import calibrate, score_grid_batch, similarity
from repcheck.calibration.rank_rule import rank_rule
from repcheck.verification import Stream, simulator
from simulations.calibration.outcomes import one_at_a_time
from simulations.signals import shared_signal

Transform = Callable[[np.ndarray], np.ndarray]


@simulator(size=lambda n, permutations, **_: n * (n + permutations))
def transformed_scores(
    count: int,
    stream: Stream,
    *,
    metric: str,
    transform: Transform,
    n: int,
    rho: float,
    permutations: int,
    law: str = "gaussian",
) -> dict[str, np.ndarray]:
    x, y = (layer.double() for layer in shared_signal(stream, count, n, 4, rho, law))
    grids = score_grid_batch([x], [y], metric, permutations=permutations, rng=stream.rng)
    before, after = (rank_rule(s[..., 0, 0], 0.05, 1) for s in (grids, transform(grids)))
    gaps = np.abs(grids[:, 1:] - grids[:, :1])
    return {
        "near tie": ((gaps > 0) & (gaps < 1e-10)).any((1, 2, 3)),
        "p": before.p_value,
        "transformed p": after.p_value,
        "threshold": before.threshold,
        "transformed threshold": after.threshold,
        "gated": before.score,
        "transformed gated": after.score,
    }


@simulator(size=2**14, on_host=True)
def transformed_callable(count: int, stream: Stream, *, transform: Transform) -> np.ndarray:
    """p of CKA less p of a user's function that transforms it, with one seed for both."""

    def difference(x: object, y: object, seed: int) -> float:
        metrics = ("cka", lambda a, b: transform(np.array(similarity(a, b, "cka"))))
        first, second = (calibrate(x, y, m, permutations=19, rng=seed).p_value for m in metrics)
        return first - second

    x, y = (layer.double() for layer in shared_signal(stream, count, 12, 4, 0.3))
    return np.array(one_at_a_time(difference, x, y, stream.rng.integers(2**53, size=count)))
