"""The dense contraction of one pair on CUDA. torch would write out every relabelled matrix."""

import torch
import triton
import triton.language as tl
from torch import Tensor

_ROWS = 8
_COLUMNS = 128


@triton.jit(do_not_specialize=["n", "draws", "bands"])
def _contract_band(a, b, orders, out, n, draws, bands, ROWS: tl.constexpr, COLUMNS: tl.constexpr):  # type: ignore[no-untyped-def]
    task = tl.program_id(0).to(tl.int64)
    draw, band = task // bands, task % bands
    order = orders + draw * n
    origin = draw // draws * n * n
    i = band * ROWS + tl.arange(0, ROWS)
    left = a + origin + i * n
    right = b + origin + tl.load(order + i, mask=i < n, other=0).to(tl.int64) * n
    sums = tl.zeros((ROWS, COLUMNS), a.dtype.element_ty)
    for first in range(0, (band + 1) * ROWS, COLUMNS):
        j = first + tl.arange(0, COLUMNS)
        moved = tl.load(order + j, mask=j < n, other=0)
        below = (j[None, :] < i[:, None]) & (i[:, None] < n)
        sums += tl.load(left[:, None] + j[None, :], mask=below, other=0) * tl.load(
            right[:, None] + moved[None, :], mask=below, other=0
        )
    own = tl.load(right + tl.load(order + i, mask=i < n, other=0), mask=i < n, other=0)
    diagonal = tl.load(left + i, mask=i < n, other=0).to(tl.float64) * own.to(tl.float64)
    tl.store(out + task, 2 * tl.sum(sums.to(tl.float64)) + tl.sum(diagonal))


def contract_pair(a: Tensor, b: Tensor, orders: Tensor) -> Tensor:
    sets, draws, n = orders.shape
    bands = -(-n // _ROWS)
    out = torch.empty(sets, draws, 1, 1, bands, dtype=torch.float64, device=orders.device)
    with torch.cuda.device(orders.device):
        _contract_band[(out.numel(),)](
            a.contiguous(),
            b.contiguous(),
            orders.contiguous(),
            out,
            n,
            draws,
            bands,
            _ROWS,
            _COLUMNS,
        )
    return out.sum(-1)
