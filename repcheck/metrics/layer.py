"""One layer of activations, checked and summarised, as every metric receives it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ..kernels.columns import shift, summarise

# Beyond this, squares of float64 values leave its range.
_EXTREME = 1e100


@dataclass(frozen=True)
class Layer:
    """Finite values of shape (sets, n, d), in units of `unit`. Metrics never write to them."""

    values: Tensor
    mean: Tensor
    spread: Tensor  # Per data set, the widest column's range; 1 where all columns are constant.
    constant: np.ndarray
    dtype: torch.dtype  # The type to work in: that of the values, or wider.
    tie_seed: tuple[int, ...]
    unit: float = 1.0

    @classmethod
    def of(
        cls, values: Tensor, label: str, dtype: torch.dtype, tie_seed: tuple[int, ...]
    ) -> "Layer":
        # Rows that differ only in their last bit were one row, computed in different batches.
        mean, facts = summarise(values, 2 * torch.finfo(values.dtype).eps)
        _, peak, varies, suspect = facts.cpu().numpy().T
        if suspect.any():
            _refuse_non_finite(values, label)
        if (top := float(peak.max())) > _EXTREME or 0 < top < 1 / _EXTREME:
            unit = float(np.ldexp(1.0, np.frexp(top)[1] - 1))
            return replace(cls.of(values / unit, label, dtype, tie_seed), unit=unit)
        spread = facts[:, 0] if varies.all() else facts[:, 0].where(facts[:, 2] > 0, 1.0)
        return cls(values, mean, spread, varies == 0, dtype, tie_seed)

    def with_values(self, values: Tensor) -> "Layer":
        """A layer derived from this one, such as its rows scaled to length 1."""
        return Layer.of(values, "a derived layer", self.dtype, self.tie_seed)

    @property
    def rounding(self) -> float:
        """The relative spacing of the input's values."""
        return torch.finfo(self.values.dtype).eps

    @cached_property
    def ties(self) -> np.random.Generator:
        """This layer's own stream for breaking ties."""
        seed, *key = self.tie_seed
        return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))

    def centred(self, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        """The centred values in units of `spread`, and their rows' squared lengths."""
        return shift(self.values, self.mean, self.spread, dtype)


def _refuse_non_finite(values: Tensor, label: str) -> None:
    bad = ~values.isfinite()
    if bad.any():
        item, row, column = bad.nonzero()[0].tolist()
        kind = "NaN" if values[item, row, column].isnan() else "an infinite value"
        raise ValueError(
            f"{label} has {kind} at row {row}, column {column} ({int(bad.sum())} of its values are "
            "not finite): remove or repair those rows on both sides"
        )
