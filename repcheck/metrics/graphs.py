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
    """Screens all rows with one matrix product, then settles the close calls in float64."""

    def __init__(self, layer: Layer, distance: str) -> None:
        self.layer, self.distance, self.rows = layer, distance, layer.values
        self.terms = self.rows.shape[2] + 8
        if distance == "cosine":
            self.rows, self.squares = unit_rows(layer.values, False)
        elif distance == "dot":
            self.squares = row_squares(self.rows)

    def _screen(self) -> tuple[Tensor, Tensor | None, Tensor | float]:
        """Rows c and a bias such that ⟨cᵢ, cⱼ⟩ + biasⱼ orders i's neighbours, and its slack.

        For c = x − m with any m, both ⟨xᵢ, xⱼ⟩ and −‖xᵢ − xⱼ‖²/2 have that form, up to a term in i
        alone. Centring keeps float32 sharp on rows with a large common offset. The slack is twice
        the worst rounding of one key, so that no tie escapes the second look.
        """
        dtype = torch.float64 if has_fast_float64(self.rows.device) else torch.float32
        centre, unit = self.layer.mean, self.layer.spread
        if self.distance == "cosine":
            if dtype == torch.float64:
                return self.rows, None, 4 * self.terms * EPS
            centre, unit = summarise(self.rows)[0], torch.ones_like(unit)
        centred, squares = shift(self.rows, centre, unit, dtype)
        uncentred = (
            torch.zeros_like(squares)
            if self.distance == "euclidean"
            else self.squares / unit[:, None] ** 2
        )
        longest = squares.amax(1, keepdim=True)
        slack = (squares * longest).sqrt_().mul_(self.terms * torch.finfo(dtype).eps)
        slack += 4 * self.terms * EPS * (longest + uncentred.amax(1, keepdim=True))
        return centred, (uncentred - squares) / 2, slack

    def nearest(self, k: int) -> Graph:
        sets, n, _ = self.rows.shape
        screened, bias, slack = self._screen()
        parts, tied = [], 0
        # On the CPU a block takes eight times the usual scratch memory, 512 MB: tall blocks
        # multiply faster, and a single one is symmetric.
        blocks = chunks(n, sets * (n // 2 if screened.is_cpu else 24 * n), screened.device)
        for block in blocks:
            products = (
                gram(screened) if len(blocks) == 1 else product(screened[:, block], screened.mT)
            )
            neighbours, last, lead = largest(products, bias, block.start, k)
            margin = slack[:, block] if isinstance(slack, Tensor) else slack
            unsure = (lead <= margin).nonzero()
            for part in chunks(len(unsure), 64 * n, unsure.device):
                item, i = unsure[part].T
                offsets = last.new_zeros(sets, n) if bias is None else bias
                rows = products.flatten(0, 1).index_select(0, item * products.shape[1] + i)
                close = at_least(rows, offsets, item, block.start + i, (last - margin)[item, i])
                neighbours[item, i], drawn = self._settle(*close, item, block.start + i, k)
                tied += drawn
            parts.append(neighbours)
            del products
        return Graph(
            parts[0] if len(parts) == 1 else torch.cat(parts, 1), tied_share=tied / (sets * n)
        )

    def _settle(
        self, candidates: Tensor, real: Tensor, item: Tensor, i: Tensor, k: int
    ) -> tuple[Tensor, int]:
        """The neighbours of anchors whose k-th key is within rounding of the next."""
        n, euclidean = self.rows.shape[1], self.distance == "euclidean"
        anchors = (item * n + i)[:, None].expand_as(candidates)
        others = item[:, None] * n + candidates
        sums = pair_sums(self.rows, anchors[real], others[real], euclidean)
        exact = torch.full_like(candidates, -torch.inf, dtype=torch.float64)
        exact[real] = -sums if euclidean else sums
        kth = exact.topk(k).values[:, -1:]
        if euclidean:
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
        return candidates.gather(1, priority.topk(k).indices).int(), int(contested.sum())
