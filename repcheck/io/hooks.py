"""Collect the layers of any torch module."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import torch

from repcheck.io.arrays import to_numpy


def collect_layers(
    module: torch.nn.Module,
    batches: torch.Tensor | Iterable[Any],
    layers: Sequence[str] | None = None,
    *,
    pool: Callable[[torch.Tensor], torch.Tensor] | None = None,
) -> dict[str, np.ndarray]:
    """Run `module` in evaluation mode, and return the outputs of its submodules as they ran.

    Args:
        batches: One batch, or an iterable of them, such as a data loader that does not shuffle.
            A batch is a tensor, a mapping of keyword arguments, or `(inputs, labels, ...)`.
        layers: Names from `module.named_modules()`. By default, the direct children, with
            containers that never run themselves (`ModuleList`) replaced by their members.
        pool: Reduces each output, such as `lambda h: h.mean(1)`. It must put the batch first.

    A submodule that returns several values gives its first. One that runs twice in a pass gives
    two layers, `name` and `name#2`. The module's hooks and modes are left as they were.
    """
    modules = dict(module.named_modules(remove_duplicate=False))
    names = _runnable_children(module) if layers is None else list(dict.fromkeys(layers))
    for name in names:
        if name not in modules:
            known = ", ".join(_runnable_children(module))
            raise ValueError(f"the module has no layer {name!r}; its top level has: {known}")
    device = next((weight.device for weight in module.parameters()), None)
    outputs: dict[str, list[np.ndarray]] = defaultdict(list)
    calls: Counter[str] = Counter()
    sizes: list[int] = []

    def record(name: str, _module: torch.nn.Module, _inputs: Any, output: Any) -> None:
        tensor = _first_tensor(output, f"the output of layer {name!r}")
        tensor = pool(tensor) if pool else tensor
        if tensor.shape[:1] != (sizes[-1],):
            raise ValueError(
                f"layer {name!r} gave shape {tuple(tensor.shape)} for a batch of {sizes[-1]}: "
                "leave it out of `layers`, or pass a `pool` that puts the batch first"
            )
        calls[name] += 1
        # The copy is safe from a later in-place operation, such as ReLU(inplace=True).
        key = name if calls[name] == 1 else f"{name}#{calls[name]}"
        outputs[key].append(to_numpy(tensor).copy())

    with ExitStack() as stack, torch.no_grad():
        for part in module.modules():
            stack.callback(setattr, part, "training", part.training)
        module.eval()
        for name in names:
            stack.enter_context(modules[name].register_forward_hook(partial(record, name)))
        for batch in [batches] if isinstance(batches, torch.Tensor | Mapping) else batches:
            calls.clear()
            sizes.append(len(_first_tensor(batch, "a batch")))
            _run(module, batch, device)

    if not sizes:
        raise ValueError("there are no batches")
    if silent := [name for name in layers or () if name not in outputs]:
        raise ValueError(f"layer {silent[0]!r} never ran")
    for name, parts in outputs.items():
        if len(parts) != len(sizes):
            raise ValueError(f"layer {name!r} ran on only {len(parts)} of {len(sizes)} batches")
        if len({part.shape[1:] for part in parts}) > 1:
            raise ValueError(f"the shape of layer {name!r} varies between batches: pass `pool`")
    return {name: np.concatenate(parts) for name, parts in outputs.items()}


def _runnable_children(module: torch.nn.Module, prefix: str = "") -> list[str]:
    names = []
    for name, child in module.named_children():
        if isinstance(child, torch.nn.ModuleList | torch.nn.ModuleDict):
            names += _runnable_children(child, f"{prefix}{name}.")
        else:
            names.append(prefix + name)
    return names


def _first_tensor(value: Any, what: str) -> torch.Tensor:
    while isinstance(value, Mapping | tuple | list) and value:
        value = next(iter(value.values() if isinstance(value, Mapping) else value))
    if not isinstance(value, torch.Tensor):
        raise ValueError(f"{what} is a {type(value).__name__}, not a tensor")
    return value


def _run(module: torch.nn.Module, batch: Any, device: torch.device | None) -> None:
    def place(value: Any) -> Any:
        # A copy, because a module may work in place on its input.
        return value.to(device, copy=True) if isinstance(value, torch.Tensor) else value

    inputs = batch[0] if isinstance(batch, tuple | list) else batch
    if isinstance(inputs, Mapping):
        module(**{key: place(value) for key, value in inputs.items()})
    else:
        module(place(inputs))
