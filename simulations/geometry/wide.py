"""Two unrelated representations of n examples, at widths around n."""

import torch
from torch import Tensor

from repcheck.verification import Stream, simulator
from simulations.geometry.matrices import relative_change


def _complete(rows: Tensor) -> Tensor:
    """The rows, followed by an orthonormal basis of what they do not span."""
    return torch.cat([rows, torch.linalg.svd(rows).Vh[:, rows.shape[1] :]], dim=1)


@simulator(size=lambda n, d: 16 * max(n, d) ** 2, on_host=True)
def linking_map(count: int, stream: Stream, *, n: int, d: int) -> dict[str, Tensor]:
    """How far XA is from Y, and YA⁻¹ from X. Below d = n, A is the least-squares fit."""
    x, y = stream.normal(count, n, d), stream.normal(count, n, d)
    source, target = _complete(x), _complete(y)
    a = torch.linalg.pinv(source) @ target
    return {
        "residual": torch.maximum(
            relative_change(x @ a, y), relative_change(torch.linalg.solve(a, y, left=False), x)
        ),
        "condition": torch.linalg.cond(source) * torch.linalg.cond(target),
    }


@simulator(size=lambda n, d: 16 * n * d, on_host=True)
def mean_canonical_correlation(count: int, stream: Stream, *, n: int, d: int) -> Tensor:
    """By singular value decompositions alone, with no shortcut for full rank."""
    both = stream.normal(2, count, n, d)
    centred = both - both.mean(dim=2, keepdim=True)
    x, y = torch.linalg.svd(centred, full_matrices=False).U[..., : min(n - 1, d)]
    return torch.linalg.svdvals(x.mT @ y).mean(dim=1)
