"""Two Euclidean tools of interpretability, before and after a linear map."""

import math

import numpy as np
import torch
from scipy.cluster import hierarchy
from torch import Tensor

from repcheck import geometry
from repcheck.verification import Stream, simulator
from simulations.geometry.matrices import invertible, orthogonal

CLUSTERS, MEMBERS, NOISE = 4, 10, 0.2
POINTS, ANGLES, BINS = 2048, 15, 12


def _together(cosines: Tensor) -> np.ndarray:
    """Whether average linkage on 1 − cos puts each two directions in one cluster."""
    first, second = np.triu_indices(cosines.shape[-1], 1)
    distances = 1 - cosines.cpu().numpy()[:, first, second]
    trees = (hierarchy.linkage(row, "average") for row in distances)
    labels = np.stack([hierarchy.fcluster(tree, CLUSTERS, "maxclust") for tree in trees])
    return labels[:, first] == labels[:, second]


@simulator(size=8 * (CLUSTERS * MEMBERS) ** 2)
def partition_changes(
    count: int, stream: Stream, *, d: int, condition: float
) -> dict[str, np.ndarray]:
    centres = orthogonal(stream, count, d)[:, :CLUSTERS].repeat_interleave(MEMBERS, dim=1)
    before = centres + NOISE * stream.normal(*centres.shape)
    after = before @ invertible(stream, count, d, condition).mT
    euclidean = [_together(geometry.cosines(v)) for v in (before, after)]
    causal = [
        _together(geometry.cosines(v, geometry.causal_inner_product(v))) for v in (before, after)
    ]
    return {
        "euclidean": np.not_equal(*euclidean).any(axis=1),
        "causal": np.not_equal(*causal).any(axis=1),
    }


def _separability_index(points: Tensor) -> Tensor:
    """The least mutual information, in bits, between the two coordinates over rotations."""
    points = points - points.mean(dim=1, keepdim=True)
    points = points / points.square().mean(dim=(1, 2), keepdim=True).sqrt()
    informations = []
    for angle in np.arange(ANGLES) * math.pi / (2 * ANGLES):
        cos, sin = math.cos(angle), math.sin(angle)
        turned = points @ points.new_tensor([[cos, -sin], [sin, cos]])
        bins = ((turned + 3) * (BINS / 6)).clamp(0, BINS - 1).long()
        cells = bins[..., 0] * BINS + bins[..., 1]
        joint = points.new_zeros(len(points), BINS**2)
        joint = joint.scatter_add_(1, cells, points.new_ones(cells.shape)) / POINTS
        table = joint.view(-1, BINS, BINS)
        entropies = [torch.special.entr(p).sum(1) for p in (table.sum(1), table.sum(2), joint)]
        informations.append((entropies[0] + entropies[1] - entropies[2]) / math.log(2))
    return torch.stack(informations).amin(dim=0)


@simulator(size=8 * POINTS)
def sheared_separability(count: int, stream: Stream, *, shears: tuple[float, ...]) -> Tensor:
    """The index of one sample of two independent uniform coordinates, after each shear."""
    points = stream.uniform(count, POINTS, 2)
    sheared = (points @ points.new_tensor([[1, 0], [shear, 1]]) for shear in shears)
    return torch.stack([_separability_index(sample) for sample in sheared], dim=1)
