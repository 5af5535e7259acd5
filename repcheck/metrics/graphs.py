"""Each row's k nearest other rows, exact to float64, with ties drawn at random."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..kernels.columns import pair_sums, shift, summarise, unit_rows
from ..kernels.devices import chunks, has_fast_float64
from ..kernels.matrices import row_squares
from ..kernels.products import gram, product
from ..kernels.selection import at_least, largest
from ..kernels.spectra import EPS
from .base import Structure
from .layer import Layer


@dataclass
class Graph(Structure):
    neighbours: Tensor  # (sets, n, k) int32


class Search:
    """Screens all rows with one matrix product, then settles the close calls in float64.

    For any centre m and c = x − m, ⟨xᵢ, xⱼ⟩ and −‖xᵢ − xⱼ‖²/2 are both ⟨cᵢ, cⱼ⟩ + biasⱼ up to a
    term in i alone. Centring first keeps the screen sharp on rows with a large common offset.
    """

    def __init__(self, layer: Layer, distance: str) -> None:
        self.layer, self.euclidean = layer, distance == "euclidean"
        dtype = torch.float64 if has_fast_float64(layer.values.device) else torch.float32
        self.rows, centre, unit = layer.values, layer.mean, layer.spread
        if distance == "cosine":
            self.rows, self.squares = unit_rows(layer.values, False)
            centre, unit = summarise(self.rows)[2], torch.ones_like(unit)
        self.centred, squares = shift(self.rows, centre, unit, dtype)
        if distance != "cosine":
            self.squares = torch.zeros_like(squares) if self.euclidean else row_squares(self.rows)
        uncentred = self.squares / unit[:, None] ** 2
        self.bias = (uncentred - squares) / 2
        # Twice the worst-case rounding of one key, so that no tie escapes the second look.
        terms = self.rows.shape[2] + 8
        longest = squares.amax(1, keepdim=True)
        self.slack = (squares * longest).sqrt_().mul_(terms * torch.finfo(dtype).eps)
        self.slack += 4 * terms * EPS * (longest + uncentred.amax(1, keepdim=True))

    def nearest(self, k: int) -> Graph:
        sets, n, _ = self.rows.shape
        parts, tied = [], 0
        size = self.centred.element_size() if self.rows.is_cpu else 24
        blocks = chunks(n, sets * n * size, self.rows.device)
        for block in blocks:
            if len(blocks) == 1:
                products = gram(self.centred)
            else:
                products = product(self.centred[:, block], self.centred.mT)
            keys, neighbours = largest(products, self.bias, block.start, k + 1)
            unsure = (keys[:, :, k - 1] - keys[:, :, k] <= self.slack[:, block]).nonzero()
            for part in chunks(len(unsure), 64 * n, unsure.device):
                item, i = unsure[part].T
                settled, drawn = self._settle(
                    products[item, i], keys[item, i], item, block.start + i
                )
                neighbours[item, i, :k] = settled
                tied += drawn
            parts.append(neighbours[:, :, :k].int())
        return Graph(
            parts[0] if len(parts) == 1 else torch.cat(parts, 1), tied_share=tied / (sets * n)
        )

    def _settle(
        self, products: Tensor, best: Tensor, item: Tensor, i: Tensor
    ) -> tuple[Tensor, int]:
        """The neighbours of anchors whose k-th key is within rounding of the next."""
        n, k = products.shape[1], best.shape[1] - 1
        candidates, real = at_least(
            products, self.bias, item, i, best[:, k - 1] - self.slack[item, i]
        )
        anchors = (item * n + i)[:, None].expand_as(candidates)
        others = item[:, None] * n + candidates
        sums = pair_sums(self.rows, anchors[real], others[real], self.euclidean)
        exact = torch.full_like(candidates, -torch.inf, dtype=torch.float64)
        exact[real] = -sums if self.euclidean else sums
        kth = exact.topk(k).values[:, -1:]
        if self.euclidean:
            scale = -kth
        else:
            lengths = self.squares.flatten()
            scale = (
                lengths[anchors[:, :1]] * (lengths[others] * real).amax(1, keepdim=True)
            ).sqrt()
        level = (exact - kth).abs() <= (self.rows.shape[2] ** 0.5 + 4) * EPS * scale
        above = (exact > kth) & ~level
        contested = (above | level).sum(1, keepdim=True) > k
        priority = torch.where(above, 2.0, level.double() - 1)
        drawn = level & contested
        # Drawn on the host in row order, so that every device and block size picks alike.
        luck = self.layer.ties.random(int(drawn.sum()))
        priority[drawn] = torch.from_numpy(luck).to(priority.device)
        return candidates.gather(1, priority.topk(k).indices), int(contested.sum())
