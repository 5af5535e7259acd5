"""Small sparse autoencoders on planted features, one for each replicate."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from repcheck.verification import Stream, simulator
from simulations.geometry.descent import minimise
from simulations.geometry.matrices import orthogonal

WIDTH, SAMPLES, BATCH, PENALTY = 16, 1024, 64, 0.25
_SIZE = 8 * SAMPLES


class Autoencoder(NamedTuple):
    encoder: Tensor
    thresholds: Tensor
    decoder: Tensor
    bias: Tensor

    def features(self, x: Tensor) -> Tensor:
        return torch.baddbmm(self.thresholds, x - self.bias, self.encoder).relu()

    def loss(self, x: Tensor) -> Tensor:
        features = self.features(x)
        error = torch.baddbmm(self.bias, features, normalize(self.decoder, dim=-1)) - x
        return (error.square().sum(dim=(1, 2)) + PENALTY * features.sum(dim=(1, 2))) / x.shape[1]


def _learned_features(stream: Stream, x: Tensor, units: int, steps: int) -> Tensor:
    x = x.float()
    decoder = _directions(stream, len(x), units).float()
    zeros = (x.new_zeros(len(x), 1, size) for size in (units, WIDTH))
    model = Autoencoder(decoder.mT.contiguous() / 2, next(zeros), decoder, next(zeros))
    batches = x.split(BATCH, dim=1)
    minimise(lambda step: model.loss(batches[step % len(batches)]), model, steps=steps, rate=0.04)
    return model.features(x)


def _directions(stream: Stream, *shape: int) -> Tensor:
    return normalize(stream.normal(*shape, WIDTH), dim=-1)


def _sparse(stream: Stream, count: int, features: int, frequency: Tensor | float) -> Tensor:
    """Features that are on with this frequency, and then uniform between 0.5 and 1.5."""
    active = stream.uniform(count, SAMPLES, features) < frequency
    return active * (0.5 + stream.uniform(count, SAMPLES, features))


def _best_match(first: Tensor, second: Tensor) -> Tensor:
    """For each column of `first`, its largest |correlation| with a column of `second`."""
    first, second = (
        normalize((a - a.mean(1, keepdim=True)).float(), dim=1) for a in (first, second)
    )
    return (first.mT @ second).abs().amax(dim=-1)


@simulator(size=_SIZE)
def loss_changes(count: int, stream: Stream, *, units: int) -> dict[str, Tensor]:
    shapes = [(WIDTH, units), (1, units), (units, WIDTH), (1, WIDTH)]
    model = Autoencoder(*(stream.normal(count, *shape) / 4 for shape in shapes))
    x, q = stream.normal(count, BATCH, WIDTH), orthogonal(stream, count, WIDTH)
    turned = Autoencoder(q.mT @ model.encoder, model.thresholds, model.decoder @ q, model.bias @ q)
    return {
        "together": turned.loss(x @ q) / model.loss(x) - 1,
        "data_alone": model.loss(x @ q) / model.loss(x) - 1,
    }


@simulator(size=_SIZE)
def agreement(count: int, stream: Stream, *, sparse: bool, steps: int) -> dict[str, Tensor]:
    """The median best match between two rotations of one data set: of features, and of neurons."""
    x = _sparse(stream, count, 24, 0.08) @ _directions(stream, count, 24)
    if not sparse:
        x = x.std(dim=(1, 2), keepdim=True) * stream.normal(*x.shape)
    neurons = [x @ orthogonal(stream, count, WIDTH) for _ in range(2)]
    features = [_learned_features(stream, rotated, 32, steps) for rotated in neurons]
    return {
        "features": _best_match(*features).quantile(0.5, dim=1),
        "neurons": _best_match(*neurons).quantile(0.5, dim=1),
    }


@simulator(size=_SIZE)
def splitting(count: int, stream: Stream, *, steps: int) -> dict[str, Tensor]:
    """Best matches of 4 parents and their 3 children each; an active parent shows as one child."""
    directions = _directions(stream, count, 4, 1) + 0.6 * _directions(stream, count, 4, 3)
    parents = _sparse(stream, count, 4, 0.25)
    children = (parents[..., None] * one_hot(stream.integers(3, *parents.shape), 3)).flatten(2)
    x = children @ normalize(directions, dim=-1).flatten(1, 2)
    small, large = (_learned_features(stream, x, units, steps) for units in (4, 32))
    return {
        "parents_small": _best_match(parents, small),
        "children_small": _best_match(children, small).view(count, 4, 3),
        "children_large": _best_match(children, large).view(count, 4, 3),
    }


@simulator(size=_SIZE)
def recovery_by_rank(count: int, stream: Stream, *, steps: int) -> dict[str, Tensor]:
    """Best matches of 16 orthogonal features, where the r-th is on with frequency 1/(2r)."""
    ranks = torch.arange(1, WIDTH + 1, device=stream.device)
    planted = _sparse(stream, count, WIDTH, 0.5 / ranks)
    x = planted @ orthogonal(stream, count, WIDTH)
    return {
        name: _best_match(planted, _learned_features(stream, x, units, steps))
        for name, units in [("small", 8), ("large", 32)]
    }
