"""Drawing and inverting permutations."""

import numpy as np
import torch
from torch import Tensor

from .compiled import jit, on_cpu_use


@jit
def shuffle_segments(keys: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """One uniform permutation per uint64 key, of each range bounds[s]..bounds[s + 1] in itself.

    Fisher–Yates on SplitMix64 (Steele et al. 2014) with Lemire's (2019) unbiased bounded integers.
    numpy's shuffle takes longer than a whole calibration on a GPU.
    """
    u64 = np.uint64
    out = np.empty((len(keys), bounds[-1]), np.int32)
    for draw in range(len(keys)):
        state = keys[draw]
        for segment in range(len(bounds) - 1):
            first = bounds[segment]
            order = out[draw, first:]
            for i in range(bounds[segment + 1] - first):
                choices = u64(i + 1)
                while True:
                    state += u64(0x9E3779B97F4A7C15)
                    bits = (state ^ (state >> u64(30))) * u64(0xBF58476D1CE4E5B9)
                    bits = (bits ^ (bits >> u64(27))) * u64(0x94D049BB133111EB)
                    scaled = (bits >> u64(32)) * choices
                    low = scaled & u64(0xFFFFFFFF)
                    if low >= choices or low >= u64(1 << 32) % choices:
                        break
                j = scaled >> u64(32)
                order[u64(i)] = order[j]
                order[j] = first + i
    return out


@jit
def _invert(orders: np.ndarray) -> np.ndarray:
    out = np.empty_like(orders)
    for item in range(orders.shape[0]):
        for draw in range(orders.shape[1]):
            for i in range(orders.shape[2]):
                out[item, draw, np.uint32(orders[item, draw, i])] = i
    return out


@on_cpu_use(lambda orders: torch.from_numpy(_invert(orders.contiguous().numpy())))
def invert(orders: Tensor) -> Tensor:
    rows = torch.arange(orders.shape[2], dtype=orders.dtype, device=orders.device)
    return torch.empty_like(orders).scatter_(2, orders.long(), rows.expand_as(orders))
