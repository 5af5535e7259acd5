"""Orthonormal columns by Cholesky QR, which is all matrix products and batched on a GPU."""

import torch
from torch import Tensor

from .compiled import on_cpu_use
from .matrices import norms
from .products import gram, product

# LAPACK is the faster up to this size.
_BLOCK = 96


def _inverse_factor(squares: Tensor) -> Tensor:
    """The lower triangular W with W·squares·Wᵀ = I, or NaN where there is none."""
    factor, failed = torch.linalg.cholesky_ex(squares)
    identity = torch.eye(squares.shape[1], dtype=squares.dtype, device=squares.device)
    inverse = torch.linalg.solve_triangular(factor, identity, upper=False)
    return inverse.masked_fill_(failed[:, None, None] > 0, torch.nan)


def _inverse_factor_by_halves(squares: Tensor) -> Tensor:
    if squares.shape[1] <= _BLOCK:
        return _inverse_factor(squares)
    half, out = squares.shape[1] // 2, torch.zeros_like(squares)
    out[:, :half, :half] = first = _inverse_factor_by_halves(squares[:, :half, :half])
    beside = product(squares[:, half:, :half], first.mT)
    out[:, half:, half:] = second = _inverse_factor_by_halves(
        squares[:, half:, half:] - gram(beside)
    )
    out[:, half:, :half] = product(second, product(beside, first)).neg_()
    return out


inverse_factor = on_cpu_use(_inverse_factor_by_halves)(_inverse_factor)


def orthonormal(columns: Tensor, floor: Tensor | float = 0.0) -> Tensor | None:
    """A basis of the float64 columns' span, if their squared singular values all exceed `floor`.

    None where that cannot be shown for every matrix, as with condition numbers near 10⁸.
    """
    inverse = inverse_factor(gram(columns.mT))
    # No singular value of the columns is below that of the result over ‖W‖.
    if not (4 * floor * norms(inverse) ** 2 < 1).all():
        return None
    vectors = product(columns, inverse.mT)
    squares = gram(vectors.mT)
    identity = torch.eye(squares.shape[1], dtype=squares.dtype, device=squares.device)
    error = float((squares - identity).abs_().max())
    if error < 1e-13:
        return vectors
    # A second pass repairs the digits that an ill-conditioned first one loses.
    return product(vectors, inverse_factor(squares).mT) if error * len(identity) < 0.5 else None
