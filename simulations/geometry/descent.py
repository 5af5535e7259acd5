"""Gradient descent on a batch of independent problems."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

_MOMENTUM, _MEMORY = 0.9, 0.99


def minimise(
    loss: Callable[[int], Tensor], parameters: Sequence[Tensor], *, steps: int, rate: float
) -> None:
    """Adam in place on the sum of `loss(step)`, with a rate that falls linearly to zero.

    Adam treats each entry alone, so the replicates of a batch stay independent. `torch.optim`
    takes longer to start than these problems take to solve.
    """
    moments = [(torch.zeros_like(p), torch.zeros_like(p)) for p in parameters]
    for parameter in parameters:
        parameter.requires_grad_()
    for step in range(steps):
        with torch.enable_grad():
            gradients = torch.autograd.grad(loss(step).sum(), parameters)
        size = rate * (1 - step / steps) / (1 - _MOMENTUM ** (step + 1))
        for parameter, gradient, (mean, square) in zip(parameters, gradients, moments, strict=True):
            mean.lerp_(gradient, 1 - _MOMENTUM)
            square.lerp_(gradient.square(), 1 - _MEMORY)
            spread = (square / (1 - _MEMORY ** (step + 1))).sqrt_().add_(1e-8)
            parameter.detach().addcdiv_(mean, spread, value=-size)
    for parameter in parameters:
        parameter.requires_grad_(False)
