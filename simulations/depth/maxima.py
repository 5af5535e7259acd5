"""The largest of M scores, under several kinds of dependence."""

import math

import torch

from repcheck.verification import Stream, simulator
from simulations.noise import noise

_CORRELATION = 0.7


def _gaussians(count: int, stream: Stream, dependence: str, m: int) -> torch.Tensor:
    scores = stream.normal(count, m)
    if dependence == "independent":
        return scores
    if dependence == "equicorrelated":
        shared = stream.normal(count, 1)
        return math.sqrt(_CORRELATION) * shared + math.sqrt(1 - _CORRELATION) * scores
    if dependence == "antithetic":
        return torch.cat([scores[:, : m // 2], -scores[:, : m - m // 2]], dim=1)
    if dependence == "AR(1)":
        # The recursion s[l] = ρ s[l − 1] + √(1 − ρ²) z[l], unrolled by doubling the lag.
        scores[:, 1:] *= math.sqrt(1 - _CORRELATION**2)
        for lag in (2**step for step in range((m - 1).bit_length())):
            scores[:, lag:] += _CORRELATION**lag * scores[:, :-lag]
        return scores
    raise ValueError(f"unknown dependence {dependence!r}")


@simulator(size=lambda m, **_: m)
def gaussian_maximum(count: int, stream: Stream, *, dependence: str, m: int) -> torch.Tensor:
    """Each score is N(0, 1)."""
    return _gaussians(count, stream, dependence, m).amax(dim=1)


@simulator(size=lambda m, flips: m * flips)
def coin_maximum(count: int, stream: Stream, *, m: int, flips: int) -> torch.Tensor:
    """Each score is the share of heads in its own fair flips, less one half."""
    heads = (stream.uniform(count, m, flips, dtype=torch.float32) < 0.5).sum(dim=2)
    return heads.amax(dim=1).double() / flips - 0.5


@simulator(size=lambda m: m)
def coupled_scores(count: int, stream: Stream, *, m: int) -> dict[str, torch.Tensor]:
    """Score l is √(−2 ln((U + l/M) mod 1)) for one uniform U, so no two are large together."""
    offsets = torch.arange(m, device=stream.device, dtype=torch.float64) / m
    # Reflected onto (0, 1], which keeps the law and keeps the logarithm finite.
    uniforms = 1 - (stream.uniform(count, 1) + offsets).frac_()
    picked = {"maximum": uniforms.amin(dim=1), "last": uniforms[:, -1]}
    return {name: (-2 * uniform.log()).sqrt() for name, uniform in picked.items()}


@simulator(size=lambda m: 3 * m)
def heavy_tailed_maximum(count: int, stream: Stream, *, m: int) -> torch.Tensor:
    """Independent Student t(3) scores of variance 1."""
    return noise(stream, "student", count, m, dtype=torch.float32).amax(dim=1)
