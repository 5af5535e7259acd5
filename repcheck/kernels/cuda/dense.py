"""The dense contraction. torch would write out every relabelled matrix."""

from collections.abc import Sequence

import torch
import triton
import triton.language as tl
from torch import Tensor

_PAIR_ROWS = tl.constexpr(16)
_GRID_ROWS = tl.constexpr(64)


@triton.jit(do_not_specialize=["draws"])
def _contract_pair(a, b, orders, out, n, draws, WIDTH: tl.constexpr, STAGED: tl.constexpr):
    # Draws vary fastest, so that the programs on one multiprocessor read the same band of A.
    task = tl.program_id(0).to(tl.int64)
    bands = tl.cdiv(n, _PAIR_ROWS)
    item = task // (draws * bands)
    draw, band = item * draws + task % draws, (bands - 1 - task // draws % bands).to(tl.int32)
    order, top = orders + draw * n, band * _PAIR_ROWS
    a, b = a + item * n * n, b + item * n * n
    bottom = tl.minimum(n, top + _PAIR_ROWS)
    sums = tl.zeros((WIDTH,), tl.float64)
    for first in range(0, bottom, WIDTH):
        j = first + tl.arange(0, WIDTH)
        moved = tl.load(order + j, mask=j < bottom, other=0)
        for i in range(top, bottom):
            right = b + tl.load(order + i).to(tl.int64) * n
            if STAGED:  # Scattered reads are faster from shared memory, where a whole row fits.
                facing = tl.gather(tl.load(right + j, mask=j < n, other=0), moved, 0)
            else:
                facing = tl.load(right + moved)
            own = tl.load(
                a + tl.cast(i, tl.int64) * n + j,
                mask=j < tl.minimum(n, (i // 16 + 1) * 16),
                other=0,
            )
            sums += tl.where(j < i, own * facing, 0).to(tl.float64)
    rows = top + tl.arange(0, _PAIR_ROWS).to(tl.int64)
    moved_rows = tl.load(order + rows, mask=rows < n, other=0).to(tl.int64)
    diagonal = tl.load(a + rows * (n + 1), mask=rows < n, other=0).to(tl.float64)
    diagonal *= tl.load(b + moved_rows * (n + 1)).to(tl.float64)
    tl.store(out + draw * bands + band, 2 * tl.sum(sums) + tl.sum(diagonal))


@triton.jit(do_not_specialize=["n", "draws"])
def _contract_grid(a, b, orders, out, n, draws, a_layers, b_layers, SIDE: tl.constexpr):
    """`a` and `b` are (n, n, layers), so that one lookup serves all of B's layers."""
    task = tl.program_id(0).to(tl.int64)
    bands = tl.cdiv(n, _GRID_ROWS)
    draw, band = task % draws, bands - 1 - task // draws
    order = orders + draw * n
    p = tl.program_id(1) * SIDE + tl.arange(0, SIDE)[:, None]
    q = tl.program_id(2) * SIDE + tl.arange(0, SIDE)[None, :]
    total = tl.zeros((SIDE, SIDE), tl.float64)
    for i in range(band * _GRID_ROWS, tl.minimum(n, (band + 1) * _GRID_ROWS)):
        row = tl.load(order + i).to(tl.int64)
        left, right = a + i * n * a_layers + p, b + row * n * b_layers + q
        for first in range(0, i, 16):  # As on the CPU, float32 adds only short runs.
            j = first + tl.arange(0, 16)
            moved = tl.load(order + j, mask=j < i, other=0)
            own = tl.load(
                left + j[None, :] * a_layers, mask=(j[None, :] < i) & (p < a_layers), other=0
            )
            other = tl.load(right + moved[:, None] * b_layers, mask=q < b_layers, other=0)
            total += tl.dot(own, other, input_precision="ieee").to(tl.float64)
        diagonal = tl.load(left + i * a_layers, mask=p < a_layers, other=0).to(tl.float64)
        facing = tl.load(right + row * b_layers, mask=q < b_layers, other=0).to(tl.float64)
        total += diagonal * facing / 2
    place = out + ((draw * bands + band) * a_layers + p) * b_layers + q
    tl.store(place, 2 * total, mask=(p < a_layers) & (q < b_layers))


def contract_matrices(a: Sequence[Tensor], b: Sequence[Tensor], orders: Tensor) -> Tensor:
    sets, draws, n = orders.shape
    orders = orders.contiguous()
    if len(a) == len(b) == 1 and n >= 64:
        out = orders.new_empty(
            sets, draws, 1, 1, triton.cdiv(n, _PAIR_ROWS.value), dtype=torch.float64
        )
        width = min(2048, max(256, triton.next_power_of_2(n)))
        left, right = a[0].contiguous(), b[0].contiguous()
        _contract_pair[(out.numel(),)](left, right, orders, out, n, draws, width, n <= width)
        return out.sum(-1)
    if sets > 1 or n < 64 or a[0].dtype != torch.float32:
        return NotImplemented
    left, right = (torch.cat(list(side)).permute(1, 2, 0).contiguous() for side in (a, b))
    bands, side = triton.cdiv(n, _GRID_ROWS.value), 16 if max(len(a), len(b)) <= 16 else 32
    out = orders.new_empty(1, draws, bands, len(a), len(b), dtype=torch.float64)
    grid = (draws * bands, triton.cdiv(len(a), side), triton.cdiv(len(b), side))
    _contract_grid[grid](
        left, right, orders, out, n, draws, len(a), len(b), side, num_warps=side // 16
    )
    return out.sum(2)
