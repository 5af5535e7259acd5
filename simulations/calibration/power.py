"""Layers that share a low-rank signal, under growing noise."""

import math

import numpy as np
import torch

from repcheck.calibration import calibrate_batch
from repcheck.verification import Stream, simulator
from simulations.data import independent_pair
from simulations.signals import shared_signal

_RANK = 4


@simulator(size=lambda n, d, **_: 2 * n * (n + d))
def noisy_signal(
    count: int,
    stream: Stream,
    *,
    law: str,
    n: int,
    d: int,
    levels: tuple[tuple[float, float], ...],
    aligned: bool = True,
) -> dict[str, np.ndarray]:
    """CKA of s·ZA + σE and s·ZB + σF, for each (s, σ) in `levels` on the same Z, A, B, E and F.

    Z has 4 columns, and the entries of ZA and ZB have variance 1.
    """
    latent = stream.normal(count, n, _RANK, dtype=torch.float32) / math.sqrt(_RANK)
    left, right = (latent @ stream.normal(count, _RANK, d, dtype=torch.float32) for _ in range(2))
    if not aligned:
        right = right.take_along_dim(stream.permutations(count, n)[..., None], dim=1)
    noises = independent_pair(stream, law, count, n, d)
    results = []
    for strength, sigma in levels:
        x, y = (strength * s + sigma * e for s, e in zip((left, right), noises, strict=True))
        results.append(calibrate_batch(x, y, "cka", permutations=19, rng=stream.rng))
    return {
        "raw": np.stack([result.observed for result in results], 1),
        "gated": np.stack([result.score for result in results], 1),
    }


@simulator(size=lambda n, **_: 4 * n * n)
def faint_signal(count: int, stream: Stream, *, n: int, d: int) -> np.ndarray:
    """The gated CKA of float32 layers with 4 related columns and d columns of independent noise.

    The noise is replaced by its limit √d·I, which has the same mean Gram matrix and n columns.
    """
    noise = math.sqrt(d) * torch.eye(n, device=stream.device).expand(count, n, n)
    x, y = (torch.cat([z, noise], 2) for z in shared_signal(stream, count, n, _RANK, 0.9))
    return calibrate_batch(x, y, "cka", permutations=19, rng=stream.rng).score
