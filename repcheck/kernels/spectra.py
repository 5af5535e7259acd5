"""Singular values and vectors through Gram matrices, which is several times as fast as an SVD."""

import numpy as np
import torch
from scipy.linalg import eigh_tridiagonal
from torch import Tensor

from .compiled import on_cpu_use
from .devices import chunks, has_fast_float64
from .products import gram, product
from .threads import in_threads
from .tridiagonal import reflect_back, sum_roots, tridiagonalise

EPS = torch.finfo(torch.float64).eps
# Below this size, calling Python for each matrix costs more than it saves.
_SMALL = 100
# The largest matrices that cuSOLVER takes as a batch.
BATCHED_SOLVER = 32


def svd(matrices: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The reduced SVD, also of the rare matrices of a few exact values on which LAPACK fails.

    A reflection of the columns keeps U and the values, and spoils the exact pattern.
    """
    try:
        return torch.linalg.svd(matrices, full_matrices=False)
    except torch.linalg.LinAlgError:
        normal = torch.arange(1, matrices.shape[2] + 1).to(matrices).sqrt_()
        normal /= (normal @ normal / 2).sqrt()

        def reflected(rows: Tensor) -> Tensor:
            return rows - (rows @ normal)[..., None] * normal

        left, values, right = torch.linalg.svd(reflected(matrices), full_matrices=False)
        return left, values, reflected(right)


def smaller_gram(matrices: Tensor) -> Tensor:
    return gram(matrices if matrices.shape[1] <= matrices.shape[2] else matrices.mT)


def _in_parts(matrices: Tensor) -> list[Tensor]:
    """cuSOLVER takes about a megabyte of workspace for each matrix of a batch, however small."""
    size = 0 if matrices.is_cpu else 2**20
    return [matrices[part] for part in chunks(len(matrices), size, matrices.device)]


def _root_sums_cpu(matrices: Tensor) -> tuple[Tensor, ...]:
    count, size, _ = matrices.shape
    out = np.empty((2, count))
    in_threads(sum_roots, count, size * (200 + size**2 / 8), matrices.contiguous().numpy(), out)
    return tuple(torch.from_numpy(out))


@on_cpu_use(_root_sums_cpu)
def root_sums(matrices: Tensor) -> tuple[Tensor, Tensor]:
    """Σ√λ of float64 Gram matrices, and its likely error. The matrices may be overwritten."""
    squares = torch.cat([torch.linalg.eigvalsh(part) for part in _in_parts(matrices)]).clamp_(min=0)
    sums = squares.sqrt().sum(1)
    return sums, (squares + EPS * squares[:, -1:]).sqrt().sum(1) - sums


def _nuclear_norms_by_eigenvalues(matrices: Tensor, accuracy: float) -> Tensor:
    if not matrices.numel():
        return matrices.new_zeros(len(matrices))
    sums, errors = root_sums(smaller_gram(matrices))
    # A root magnifies the rounding of an eigenvalue near 0. Where that matters, use the SVD.
    unsure = (~(errors <= accuracy * sums)).nonzero()[:, 0]
    if len(unsure):
        sums[unsure] = torch.linalg.svdvals(matrices[unsure]).sum(1)
    return sums


@on_cpu_use(_nuclear_norms_by_eigenvalues)
def nuclear_norms(matrices: Tensor, accuracy: float) -> Tensor:
    """Each float64 matrix's sum of singular values, to a relative error of `accuracy`.

    A GPU solves large eigenproblems one at a time. This finds the polar factors Q of the whole
    batch with matrix products alone (Newton–Schulz, scaled as by Chen & Chow 2014): the sum is
    ⟨Q, M⟩.
    """
    count, rank = len(matrices), min(matrices.shape[1:])
    one_solve = count < 4 or (rank <= BATCHED_SOLVER and count <= 1024)
    if not rank or one_solve or (matrices.is_cuda and not has_fast_float64(matrices.device)):
        return _nuclear_norms_by_eigenvalues(matrices, accuracy)
    wide = matrices if matrices.shape[1] == rank else matrices.mT
    norms = torch.linalg.matrix_norm(wide, keepdim=True)
    polar = wide / norms.where(norms > 0, 1.0)
    # Singular values below the floor are too small to matter; the rest are lifted to 1.
    floor = accuracy / rank / 4
    while floor < 1 - 1e-14:
        cushioned = max(floor, 0.1)  # A bolder step would send the largest ones too near 0.
        scale = (3 / (1 + cushioned + cushioned**2)) ** 0.5
        polar = torch.baddbmm(
            polar, polar @ polar.mT, polar, beta=1.5 * scale, alpha=-0.5 * scale**3
        )
        floor = scale * floor * (3 - (scale * floor) ** 2) / 2
    return (polar * wide).sum((1, 2))


def _top_eigenpairs_cpu(matrices: Tensor, count: int) -> tuple[Tensor, Tensor]:
    sets, size, _ = matrices.shape
    if size < max(_SMALL, 8 * count):
        return _top_eigenpairs(matrices, count)
    values, vectors = np.empty((sets, count)), np.empty((sets, count, size))
    for item, matrix in enumerate(matrices.contiguous().numpy()):
        bands = tridiagonalise(matrix)
        try:
            found = eigh_tridiagonal(*bands, select="i", select_range=(size - count, size - 1))
        except np.linalg.LinAlgError:  # Bisection cannot cut through equal eigenvalues.
            found = eigh_tridiagonal(*bands)
        values[item], vectors[item] = found[0][::-1][:count], found[1].T[::-1][:count]
        reflect_back(matrix, vectors[item])
    return torch.from_numpy(values), torch.from_numpy(vectors).mT


def _top_eigenpairs(matrices: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The largest eigenvalues and their vectors as columns. The matrices may be overwritten."""
    solved = [torch.linalg.eigh(part) for part in _in_parts(matrices)]
    values, vectors = (
        torch.cat(parts)[..., -count:].flip(-1) for parts in zip(*solved, strict=True)
    )
    return values, vectors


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
