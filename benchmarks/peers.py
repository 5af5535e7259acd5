"""The same tests through other packages, on the CPU."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

import repcheck

from .measure import Case, duration, fastest, print_table


def plain_cka(x: Tensor, y: Tensor) -> Tensor:
    x, y = x - x.mean(0), y - y.mean(0)
    return (x.T @ y).square().sum() / ((x.T @ x).norm() * (y.T @ y).norm())


def _rows() -> Iterator[list[str]]:
    import calibrated_similarity
    from hyppo.independence import Dcorr
    from scipy.stats import permutation_test

    pair, grid = Case("cka"), Case("cka", (4, 4), n=512, d=256)
    (x,), (y,) = pair.models("cpu")
    xs, ys = grid.models("cpu")

    def with_scipy() -> object:
        # scipy leaves the statistic to its caller, who is given cached Gram matrices here.
        a, b = ((z - z.mean(0)) @ (z - z.mean(0)).T for z in (x, y))
        return permutation_test(
            (np.arange(len(x)),),
            lambda order: float(torch.dot(a.flatten(), b[order][:, order].flatten())),
            permutation_type="pairings",
            n_resamples=pair.draws,
            alternative="greater",
        )

    jobs: list[tuple[str, Callable[[], object], Callable[[], object]]] = [
        (
            f"calibrated-similarity, {pair}",
            lambda: calibrated_similarity.calibrate(x, y, plain_cka, K=pair.draws),
            lambda: pair.calibrate([x], [y]),
        ),
        (
            "calibrated-similarity, the same Python function in both",
            lambda: calibrated_similarity.calibrate(xs[0], ys[0], plain_cka, K=pair.draws),
            lambda: repcheck.calibrate(xs[0], ys[0], plain_cka, permutations=pair.draws),
        ),
        (
            f"calibrated-similarity, {grid}",
            lambda: calibrated_similarity.calibrate_layers(xs, ys, plain_cka, K=grid.draws),
            lambda: grid.calibrate(xs, ys),
        ),
        (f"scipy `permutation_test`, {pair}", with_scipy, lambda: pair.calibrate([x], [y])),
        (
            "hyppo `Dcorr`, `dcor`",
            lambda: Dcorr(bias=True).test(x.numpy(), y.numpy(), reps=pair.draws, auto=False),
            lambda: Case("dcor").calibrate([x], [y]),
        ),
    ]
    for name, other, own in jobs:
        ours, theirs = fastest(own), fastest(other)
        yield [name, duration(theirs), duration(ours), f"{theirs / ours:,.1f}×"]


def peers(_device: str) -> None:
    print_table("Other packages", ["package and case", "its time", "repcheck", "speed-up"], _rows())
