"""How close to orthogonal m directions in ℝᵈ can be made."""

import torch
from torch import Tensor

from repcheck import geometry
from repcheck.verification import Stream, simulator
from simulations.geometry.descent import minimise
from simulations.geometry.matrices import invertible, off_diagonal


@simulator(size=lambda m, **_: 16 * m * m, on_host=True)
def optimised_coherence(count: int, stream: Stream, *, m: int, d: int, steps: int) -> Tensor:
    """The largest |cos| after descent on both the directions and the inner product."""
    directions, root = stream.normal(count, m, d), stream.normal(count, d, d) / (4 * d)
    identity = torch.eye(d).to(root)

    def product() -> Tensor:
        return (identity + root) @ (identity + root).mT + identity / 100

    def soft_maximum(step: int) -> Tensor:
        # A low power finds a good arrangement, and a high one then evens out its worst cosines.
        power = 4 * 50 ** (step / steps)
        cosines = off_diagonal(geometry.cosines(directions, product()))
        return (
            (power * (cosines.square() + 1e-12).log() / 2).flatten(1).logsumexp(1).div(power).exp()
        )

    minimise(soft_maximum, [directions, root], steps=steps, rate=0.08)
    return geometry.coherence(directions, product())


@simulator(size=lambda d: 16 * d * d)
def simplex_coherence(count: int, stream: Stream, *, d: int) -> Tensor:
    """The d + 1 corners of a random simplex about its centre, under their own causal product."""
    corners = torch.eye(d + 1, d, dtype=torch.float64, device=stream.device)
    corners = (corners - corners.mean(dim=0)) @ invertible(stream, count, d, 3)
    return geometry.coherence(corners, geometry.causal_inner_product(corners))
