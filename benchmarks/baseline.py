"""What a careful user would write in torch: keep each layer's structure, and relabel it per draw.

This is the method of Gröger, Wen & Brbić (2026), Appendix D. It checks no input, breaks ties by
position and works in the input's precision.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

import repcheck

from .measure import Case, fastest


@dataclass(frozen=True)
class Method:
    keep: Callable[[Tensor], Any]
    move: Callable[[Any, Tensor], Any]
    score: Callable[[Any, Any], Tensor]


def _aligned(matrix_of: Callable[[Tensor], Tensor]) -> Method:
    def keep(x: Tensor) -> Tensor:
        matrix = matrix_of(x)
        return matrix / matrix.norm()

    return Method(keep, _move_both_axes, lambda a, b: a.flatten() @ b.flatten())


def _move_both_axes(matrix: Tensor, order: Tensor) -> Tensor:
    return matrix.index_select(0, order)[:, order]


def _centre(x: Tensor) -> Tensor:
    return x - x.mean(0)


def _gram(x: Tensor) -> Tensor:
    return x @ x.T


def _gaussian(x: Tensor) -> Tensor:
    squares = torch.cdist(x, x).square()
    return _centre(_centre(torch.exp(squares / (-2 * squares.median()))).T)


def _u_centred(x: Tensor) -> Tensor:
    matrix, n = _gram(_centre(x)).fill_diagonal_(0), len(x)
    margins = (matrix.sum(0) - matrix.sum() / (2 * n - 2)) / (n - 2)
    return (matrix - margins - margins[:, None]).fill_diagonal_(0)


def _ranked(x: Tensor) -> Tensor:
    below = torch.ones(len(x), len(x), dtype=torch.bool, device=x.device).tril(-1)
    order = torch.corrcoef(x)[below].argsort()
    ranks = x.new_empty(len(order))
    ranks[order] = torch.linspace(-1, 1, len(order), dtype=x.dtype, device=x.device)
    half = x.new_zeros(below.shape).masked_scatter(below, ranks)
    return half + half.T


def _nearest(x: Tensor, k: int) -> tuple[Tensor, Tensor]:
    values, indices = _gram(normalize(x)).fill_diagonal_(-2).topk(k)
    return values, indices


def _graph(k: int, score: Callable[[Tensor, Tensor], Tensor]) -> Method:
    return Method(
        lambda x: _nearest(x, k)[1], lambda graph, order: order.argsort()[graph[order]], score
    )


def _returns(a: Tensor, b: Tensor) -> Tensor:
    return (a[b].flatten(1) == torch.arange(len(a), device=a.device)[:, None]).any(1).sum()


def _masked(x: Tensor, k: int) -> Tensor:
    values, indices = _nearest(x, k)
    return x.new_zeros(len(x), len(x)).scatter(1, indices, values)


def _masked_hsic(a: Tensor, b: Tensor) -> Tensor:
    n, both = len(a), (a * b).bool()
    p, q = a * both, b * both
    return (p * q.T).sum() + (p.sum() * q.sum() / (n - 1) - 2 * p.sum(0) @ q.sum(1)) / (n - 2)


def _nuclear(keep: Callable[[Tensor], Tensor]) -> Method:
    return Method(keep, lambda x, order: x[order], lambda a, b: torch.linalg.svdvals(a.T @ b).sum())


def _weighted(a: tuple[Tensor, Tensor], b: Tensor) -> Tensor:
    left, correlations, _ = torch.linalg.svd(a[0].T @ b, full_matrices=False)
    return normalize((left.T @ a[1]).norm(1, dim=1), 1, 0) @ correlations


def method_for(spec: str) -> Method:
    metric = repcheck.metrics.parse(spec)
    k = getattr(metric, "k", 0)
    return {
        "cka": _aligned(lambda x: _gram(_centre(x))),
        "cka_rbf": _aligned(_gaussian),
        "cka_unbiased": _aligned(_u_centred),
        "dcor": _aligned(lambda x: _centre(_centre(torch.cdist(x, x)).T)),
        "rsa": _aligned(_ranked),
        "mknn": _graph(k, lambda a, b: (a[:, None] == b[..., None]).sum()),
        "cycle_knn": _graph(k, _returns),
        "cknna": Method(lambda x: _masked(x, k), _move_both_axes, _masked_hsic),
        "cca": _nuclear(lambda x: torch.linalg.qr(_centre(x)).Q),
        "svcca": _nuclear(lambda x: torch.linalg.svd(_centre(x), False).U[:, :10].contiguous()),
        "pwcca": Method(
            lambda x: torch.linalg.qr(_centre(x)), lambda qr, order: qr.Q[order], _weighted
        ),
        "procrustes": _nuclear(_centre),
        "bures": _nuclear(_centre),
    }[metric.name]


def seconds(case: Case, xs: list[Tensor], ys: list[Tensor]) -> float:
    """The cost is linear in layers and draws, so one of each is timed and scaled."""
    method = method_for(case.metric)
    left, right = [method.keep(x) for x in xs], [method.keep(y) for y in ys]

    def draw() -> list[Tensor]:
        order = torch.randperm(case.n, device=xs[0].device)
        return [
            method.score(a, moved) for b in right for moved in [method.move(b, order)] for a in left
        ]

    keeping = fastest(lambda: method.keep(xs[0]), 0.2)
    return keeping * sum(case.layers) + fastest(draw, 0.2) * (case.draws + 1)
