"""Single passes over one layer."""

import torch
import triton
import triton.language as tl
from torch import Tensor

_WIDTH = tl.constexpr(512)


@triton.jit(do_not_specialize=["n", "d"])
def _summarise(x, mean, facts, n, d):
    j = tl.program_id(0) * 16 + tl.arange(0, 16)
    first = tl.load(x + j, mask=j < d, other=0)[None, :]
    low = tl.full((256, 16), float("inf"), first.dtype)
    high = tl.full((256, 16), -float("inf"), first.dtype)
    total = tl.zeros((256, 16), tl.float64)
    for top in range(0, n, 256):
        i = top + tl.arange(0, 256).to(tl.int64)
        real = (i[:, None] < n) & (j[None, :] < d)
        values = tl.load(x + i[:, None] * d + j[None, :], mask=real, other=0)
        total += values.to(tl.float64)
        values = tl.where(real, values, first)
        low, high = tl.minimum(low, values), tl.maximum(high, values)
    least, most = tl.min(low, 0).to(tl.float64), tl.max(high, 0).to(tl.float64)
    average, peak = tl.sum(total, 0) / n, tl.maximum(most, -least)
    tl.store(mean + j, tl.minimum(tl.maximum(average, least), most), mask=j < d)
    # Floats that are not negative are ordered as their bits are.
    bits = facts.to(tl.pointer_type(tl.int64))
    tl.atomic_max(bits, tl.max(most - least).to(tl.int64, bitcast=True))
    tl.atomic_max(bits + 1, tl.max(peak).to(tl.int64, bitcast=True))
    varying = tl.max(tl.where(most > least, peak, 0))
    tl.atomic_max(bits + 2, varying.to(tl.int64, bitcast=True))
    broken = tl.max((average - average != 0).to(tl.float64))
    tl.atomic_max(bits + 3, broken.to(tl.int64, bitcast=True))


def summarise(x: Tensor) -> tuple[Tensor, Tensor]:
    sets, n, d = x.shape
    if sets > 1:
        return NotImplemented
    mean = x.new_empty(1, 1, d, dtype=torch.float64)
    facts = mean.new_zeros(1, 4)
    _summarise[(triton.cdiv(d, 16),)](x.contiguous(), mean, facts, n, d, num_warps=8)
    return mean, facts


@triton.jit(do_not_specialize=["d"])
def _shift(x, origin, unit, out, squares, d):
    row = tl.program_id(0).to(tl.int64)
    total = tl.zeros((_WIDTH,), tl.float64)
    for first in range(0, d, _WIDTH):
        j = first + tl.arange(0, _WIDTH)
        values = tl.load(x + row * d + j, mask=j < d, other=0).to(tl.float64)
        values = (values - tl.load(origin + j, mask=j < d, other=0)) / tl.load(unit)
        tl.store(out + row * d + j, values, mask=j < d)
        total += values * values
    tl.store(squares + row, tl.sum(total))


def shift(x: Tensor, origin: Tensor, unit: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    sets, n, d = x.shape
    if sets > 1:
        return NotImplemented
    out, squares = x.new_empty(1, n, d, dtype=dtype), origin.new_empty(1, n)
    _shift[(n,)](x.contiguous(), origin, unit, out, squares, d)
    return out, squares


@triton.jit(do_not_specialize=["d"])
def _unit_rows(x, out, squares, d):
    row = tl.program_id(0).to(tl.int64)
    total = tl.zeros((_WIDTH,), tl.float64)
    for first in range(0, d, _WIDTH):
        j = first + tl.arange(0, _WIDTH)
        values = tl.load(x + row * d + j, mask=j < d, other=0).to(tl.float64)
        total += values * values
    length = tl.sqrt(tl.sum(total))
    for first in range(0, d, _WIDTH):
        j = first + tl.arange(0, _WIDTH)
        values = tl.load(x + row * d + j, mask=j < d, other=0).to(tl.float64)
        tl.store(out + row * d + j, values / tl.where(length > 0, length, 1), mask=j < d)
    tl.store(squares + row, (length > 0).to(tl.float64))


def unit_rows(x: Tensor, centre: bool) -> tuple[Tensor, Tensor]:
    sets, n, d = x.shape
    if sets > 1 or centre:
        return NotImplemented
    out = x.new_empty(1, n, d, dtype=torch.float64)
    squares = out.new_empty(1, n)
    _unit_rows[(n,)](x.contiguous(), out, squares, d)
    return out, squares
