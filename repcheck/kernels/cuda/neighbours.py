"""Finding nearest rows, and matching the edges of their graphs."""

from collections.abc import Sequence

import torch
import triton
import triton.language as tl
from torch import Tensor

# Both kernels take k steps over data held in registers.
_MOST_NEIGHBOURS = 32
_MOST_ROWS = 8192


@triton.jit(do_not_specialize=["n", "k", "first_row"])
def _largest(products, bias, columns, last, gap, n, k, first_row, WIDTH: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    j = tl.arange(0, WIDTH)
    keys = tl.load(products + row * n + j, mask=j < n, other=0).to(tl.float64)
    if bias is not None:
        keys += tl.load(bias + j, mask=j < n, other=0)
    keys = tl.where((j < n) & (j != first_row + row), keys, -float("inf"))
    best = tl.max(keys)
    # Triton mixes up loop variables that start as one value, so this may not start as `best`.
    taken = tl.zeros((), tl.float64)
    for slot in range(k):
        column = tl.min(tl.where(keys == best, j, WIDTH))
        tl.store(columns + row * k + slot, column)
        keys = tl.where(j == column, -float("inf"), keys)
        taken = best
        best = tl.max(keys)
    tl.store(last + row, taken)
    tl.store(gap + row, taken - best)


def largest(
    products: Tensor, bias: Tensor | None, first_row: int, k: int
) -> tuple[Tensor, Tensor, Tensor]:
    sets, rows, n = products.shape
    if sets > 1 or k > _MOST_NEIGHBOURS or n > _MOST_ROWS:
        return NotImplemented
    columns = products.new_empty(1, rows, k, dtype=torch.int32)
    last = products.new_empty(1, rows, dtype=torch.float64)
    gap = torch.empty_like(last)
    width = 1024 if n <= 1024 else _MOST_ROWS
    _largest[(rows,)](
        products, bias, columns, last, gap, n, k, first_row, width, num_warps=width // 512
    )
    return columns, last, gap


@triton.jit(do_not_specialize=["n", "k", "a_layers", "b_layers"])
def _count_shared(a, b, orders, out, n, k, a_layers, b_layers, SLOTS: tl.constexpr):
    task = tl.program_id(0).to(tl.int64)
    order = orders + task // (a_layers * b_layers) * n
    left, right = a + task // b_layers % a_layers * n * k, b + task % b_layers * n * k
    slots = tl.arange(0, SLOTS)[None, :]
    counts = tl.zeros((128, SLOTS), tl.int32)
    for top in range(0, n, 128):
        i = top + tl.arange(0, 128)[:, None]
        real = (i < n) & (slots < k)
        ends = tl.load(order + tl.load(left + i * k + slots, mask=real), mask=real, other=-1)
        theirs = right + tl.load(order + i, mask=i < n, other=0) * k
        for slot in range(k):
            counts += (ends == tl.load(theirs + slot)).to(tl.int32)
    tl.store(out + task, tl.sum(counts).to(tl.float64))


def count_shared(
    a: Sequence[Tensor], b: Sequence[Tensor], orders: Tensor, round_trips: bool
) -> Tensor:
    sets, n, k = a[0].shape
    if sets > 1 or k > _MOST_NEIGHBOURS or round_trips:
        return NotImplemented
    left, right = (
        torch.cat(list(side)) if len(side) > 1 else side[0].contiguous() for side in (a, b)
    )
    out = orders.new_empty(1, orders.shape[1], len(a), len(b), dtype=torch.float64)
    slots = 16 if k <= 16 else _MOST_NEIGHBOURS
    _count_shared[(out.numel(),)](
        left, right, orders.contiguous(), out, n, k, len(a), len(b), slots
    )
    return out
