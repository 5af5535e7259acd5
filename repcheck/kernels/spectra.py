"""Singular values and vectors through Gram matrices, which is several times as fast as an SVD."""

import numpy as np
import torch
from scipy.linalg import eigh_tridiagonal, lapack
from torch import Tensor

from .compiled import on_cpu_use
from .products import gram, product
from .threads import in_threads
from .tridiagonal import reflect_back, tridiagonalise

EPS = torch.finfo(torch.float64).eps
# Below this size, calling Python for each matrix costs more than it saves.
_SMALL = 48


def smaller_gram(matrices: Tensor) -> Tensor:
    return gram(matrices if matrices.shape[1] <= matrices.shape[2] else matrices.mT)


def _eigenvalues_cpu(matrices: Tensor) -> Tensor:
    count, size, _ = matrices.shape
    if size < _SMALL:
        return torch.linalg.eigvalsh(matrices)
    arrays, out = matrices.contiguous().numpy(), np.empty((count, size))

    def solve(start: int, stop: int) -> None:
        for item in range(start, stop):
            out[item] = lapack.dsterf(*tridiagonalise(arrays[item]))[0]

    in_threads(solve, count, size**3)
    return torch.from_numpy(out)


@on_cpu_use(_eigenvalues_cpu)
def eigenvalues(matrices: Tensor) -> Tensor:
    """Of symmetric float64 matrices, in rising order. The matrices may be overwritten."""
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
    sets, size, _ = matrices.shape
    if size < max(_SMALL, 8 * count):
        return _top_eigenpairs(matrices, count)
    values, vectors = np.empty((sets, count)), np.empty((sets, count, size))
    for item, matrix in enumerate(matrices.contiguous().numpy()):
        found = eigh_tridiagonal(*tridiagonalise(matrix), False, "i", (size - count, size - 1))
        values[item], vectors[item] = found[0][::-1], found[1].T[::-1]
        reflect_back(matrix, vectors[item])
    return torch.from_numpy(values), torch.from_numpy(vectors).mT


def _top_eigenpairs(matrices: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The largest eigenvalues and their vectors as columns. The matrices may be overwritten."""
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
