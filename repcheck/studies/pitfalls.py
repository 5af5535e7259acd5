"""What in a model's activations would make its scores mislead.

Constant layers and tied neighbours are found by the calibration itself.
"""

from collections.abc import Mapping
from hashlib import blake2b

import numpy as np
import torch

from repcheck.io import Activations

_DOMINANT_SHARE = 0.5
# In a narrower layer, one direction holds half the variance by chance or by necessity.
_NARROWEST = 5
_POWER_STEPS = 30
_MOST_NAMED = 4


def find_pitfalls(activations: Activations) -> list[str]:
    layers = {name: layer.reshape(len(layer), -1) for name, layer in activations.layers.items()}
    repeats = {name: count_repeats(layer) for name, layer in layers.items()}
    varying = [name for name in layers if repeats[name] < activations.rows - 1]
    notes = []
    if repeated := {name: f"{repeats[name]}" for name in varying if repeats[name]}:
        advice = (
            "inputs that repeat in both models raise every score and pass for shared structure, "
            "so remove them"
            if len(repeated) == len(varying)
            else "other layers tell these inputs apart, so if this holds labels and not "
            "activations, leave it out with --layers"
        )
        notes.append(f"duplicate rows, of {activations.rows}, in {_listed(repeated)}; {advice}")
    shares = {
        name: top_variance_share(layers[name])
        for name in varying
        if min(layers[name].shape) >= _NARROWEST
    }
    if dominated := {n: f"{s:.1%}" for n, s in shares.items() if s > _DOMINANT_SHARE}:
        notes.append(
            f"one direction holds most of the variance in {_listed(dominated)}; CKA and "
            "distances there describe little more than that direction"
        )
    if (origin := activations.provenance) and origin.truncated:
        notes.append(f"{origin.truncated} of the inputs were cut to {origin.max_length} tokens")
    if activations.ignored:
        notes.append(f"not read as layers: {', '.join(map(repr, activations.ignored))}")
    return notes


def count_repeats(layer: np.ndarray) -> int:
    """How many rows equal an earlier one."""
    # Adding zero turns −0.0, which has other bytes, into 0.0.
    return len(layer) - len({blake2b((row + 0).tobytes()).digest() for row in layer})


def top_variance_share(layer: np.ndarray) -> float:
    """The first principal component's share of the variance, by power iteration.

    The estimate is a lower bound, and is close where the share is large.
    """
    wide = torch.from_numpy(np.array(layer, dtype=np.float64))
    wide -= wide.mean(0)
    centred = wide.div_(wide.abs().max()).float()
    start = np.random.default_rng(0).standard_normal(centred.shape[1], dtype=np.float32)
    direction = torch.from_numpy(start)
    for _ in range(_POWER_STEPS):
        direction = (centred @ direction) @ centred
        direction /= direction.norm()
    return float((centred @ direction).square().sum() / centred.square().sum())


def _listed(values: Mapping[str, str]) -> str:
    named = [f"{name!r} ({value})" for name, value in values.items()]
    rest = len(named) - _MOST_NAMED
    return ", ".join(named[:_MOST_NAMED]) + (f" and {rest} more" if rest > 0 else "")
