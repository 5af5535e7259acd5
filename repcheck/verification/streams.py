"""The random numbers that a simulator is given."""

import hashlib
from functools import cached_property

import numpy as np
import torch


class Stream:
    """Random numbers for one shard, determined by its key and its first replicate's index.

    `rng` is a numpy generator, for `rng=` arguments. `generator` is a torch generator on `device`.
    """

    def __init__(self, key: str, start: int = 0, device: torch.device | str = "cpu") -> None:
        self.device = torch.device(device)
        self._entropy = int.from_bytes(hashlib.sha256(key.encode()).digest()[:16], "big")
        self._start = start
        self.rng = np.random.default_rng([self._entropy, start])

    @cached_property
    def generator(self) -> torch.Generator:
        # The CPU generator keeps 32 bits of a seed, so hashed seeds would collide among many
        # shards. An odd multiplier keeps those of one simulation distinct.
        seed = (self._entropy + 0x9E3779B1 * self._start) % 2**63
        return torch.Generator(self.device).manual_seed(seed)

    def normal(self, *shape: int, dtype: torch.dtype = torch.float64) -> torch.Tensor:
        if dtype == torch.float64 and self.device.type == "cpu":  # numpy's is the faster here
            return torch.from_numpy(self.rng.standard_normal(shape))
        return torch.randn(shape, generator=self.generator, dtype=dtype, device=self.device)

    def uniform(self, *shape: int, dtype: torch.dtype = torch.float64) -> torch.Tensor:
        """Uniform on [0, 1)."""
        return torch.rand(shape, generator=self.generator, dtype=dtype, device=self.device)

    def integers(self, high: int, *shape: int) -> torch.Tensor:
        """Uniform on 0, …, high − 1."""
        return torch.randint(high, shape, generator=self.generator, device=self.device)

    def permutations(self, *shape: int) -> torch.Tensor:
        """Uniform permutations along the last axis."""
        return self.uniform(*shape).argsort(dim=-1)
