"""The same permutations as the CPU draws, without the wait for the host."""

import torch
import triton
import triton.language as tl
from torch import Tensor

# Following each row through every swap costs n² a draw, which beats the host up to here.
_MOST_ROWS = 4096
_BLOCK = tl.constexpr(1024)


@triton.jit(do_not_specialize=["n"])
def _shuffle(keys, swaps, out, n):
    draw = tl.program_id(0).to(tl.int64)
    key = tl.load(keys + draw).to(tl.uint64, bitcast=True)
    for first in range(0, n, _BLOCK):
        i = first + tl.arange(0, _BLOCK)
        choices = (i + 1).to(tl.uint64)
        bits = key + choices * 0x9E3779B97F4A7C15
        bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9
        bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB
        place = tl.where(key == 0, i, tl.umulhi(bits, choices).to(tl.int32))
        tl.store(swaps + draw * n + i, place, mask=i < n)
    tl.debug_barrier()
    for first in range(0, n, _BLOCK):
        # Row i enters at its own swap's place, and a later swap with that place carries it off.
        i = first + tl.arange(0, _BLOCK)
        place = tl.load(swaps + draw * n + i, mask=i < n, other=0)
        for step in tl.range(first, n, loop_unroll_factor=8):
            place = tl.where((place == tl.load(swaps + draw * n + step)) & (step > i), step, place)
        tl.store(out + draw * n + place, i, mask=i < n)


def shuffle(keys: Tensor, bounds: list[int]) -> Tensor:
    n = bounds[-1]
    if len(bounds) > 2 or not 64 <= n <= _MOST_ROWS:
        return NotImplemented
    out = keys.new_empty(len(keys), n, dtype=torch.int32)
    _shuffle[(len(keys),)](keys, torch.empty_like(out), out, n, num_warps=8)
    return out
