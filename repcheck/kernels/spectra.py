"""Singular values and vectors through Gram matrices, which is several times as fast as an SVD."""

import numpy as np
import scipy.linalg
import torch
from torch import Tensor

from .compiled import on_cpu_use
from .products import gram, product

EPS = torch.finfo(torch.float64).eps


def smaller_gram(matrices: Tensor) -> Tensor:
    return gram(matrices if matrices.shape[1] <= matrices.shape[2] else matrices.mT)


def eigenvalues(matrices: Tensor) -> Tensor:
    return torch.linalg.eigvalsh(matrices)


def nuclear_norms(matrices: Tensor, accuracy: float) -> Tensor:
    """Each float64 matrix's sum of singular values, to a relative error of `accuracy`."""
    if not matrices.numel():
        return matrices.new_zeros(len(matrices))
    squares = eigenvalues(smaller_gram(matrices)).clamp_(min=0)
    sums = squares.sqrt().sum(1)
    # A root magnifies the rounding of an eigenvalue near 0. Where that matters, use the SVD.
    error = (squares + EPS * squares.amax(1, keepdim=True)).sqrt().sum(1) - sums
    unsure = (error > accuracy * sums).nonzero()[:, 0]
    if len(unsure):
        sums[unsure] = torch.linalg.svdvals(matrices[unsure]).sum(1)
    return sums


def _top_eigenpairs_cpu(matrices: Tensor, count: int) -> tuple[Tensor, Tensor]:
    size = matrices.shape[1]
    if size < 4 * count or size < 64:
        return _top_eigenpairs(matrices, count)
    pairs = [
        scipy.linalg.eigh(matrix, subset_by_index=(size - count, size - 1), check_finite=False)
        for matrix in matrices.numpy()
    ]
    if any(len(values) < count for values, _ in pairs):  # LAPACK may drop tied eigenvalues.
        return _top_eigenpairs(matrices, count)
    values, vectors = (
        torch.from_numpy(np.stack(part)).flip(-1) for part in zip(*pairs, strict=True)
    )
    return values, vectors


def _top_eigenpairs(matrices: Tensor, count: int) -> tuple[Tensor, Tensor]:
    values, vectors = torch.linalg.eigh(matrices)
    return values[:, -count:].flip(1), vectors[:, :, -count:].flip(2)


top_eigenpairs = on_cpu_use(_top_eigenpairs_cpu)(_top_eigenpairs)


def left_singular_pairs(matrices: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The largest squared singular values and their left vectors.

    The squares are good to rounding of the largest; a vector whose square is below that is noise.
    """
    squares, vectors = top_eigenpairs(smaller_gram(matrices), count)
    if matrices.shape[1] > matrices.shape[2]:
        vectors = product(matrices, vectors)
        lengths = torch.linalg.vector_norm(vectors, dim=1, keepdim=True)
        vectors /= lengths.where(lengths > 0, 1.0)
    return squares.clamp_(min=0), vectors
