"""Preparing a model's layers once, for any number of comparisons."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from ..metrics import Metric, parse
from ..metrics.base import Structure
from ..metrics.layer import Layer
from .callables import FunctionMetric, Rows
from .inputs import Source
from .progress import with_progress
from .rank_rule import FLOAT32_TIES, FLOAT64_TIES

MetricLike = str | Metric[Any] | Callable[[Any, Any], Any]


def as_metric(metric: MetricLike) -> Metric[Any]:
    if isinstance(metric, Metric):
        return metric
    if isinstance(metric, type) and issubclass(metric, Metric):
        return metric()
    if isinstance(metric, str):
        return parse(metric)
    if callable(metric):
        return FunctionMetric(metric)
    raise ValueError(
        f"metric must be a name, a metric object or a function f(x, y), not {metric!r}"
    )


def tie_tolerance(dtypes: Sequence[torch.dtype]) -> float:
    return FLOAT32_TIES if torch.float32 in dtypes else FLOAT64_TIES


def widest(dtypes: Sequence[torch.dtype]) -> torch.dtype:
    return torch.float64 if torch.float64 in dtypes else torch.float32


@dataclass(frozen=True)
class PreparedLayers:
    """One model, ready to be scored with one metric. `calibrate_layers` takes it in place of layers."""

    metric: Metric[Any]
    names: list[str]
    rows: int
    device: torch.device
    tolerance: float
    tie_seed: tuple[int, ...]
    structures: dict[int, Structure] = field(repr=False)  # By position; only layers with a score.
    notes: list[str] = field(repr=False)

    @property
    def has_ties(self) -> bool:
        return any(structure.tied_share for structure in self.structures.values())


def prepare(
    sources: Sequence[Source], metric: Metric[Any], device: torch.device, tie_seed: tuple[int, ...]
) -> PreparedLayers:
    dtypes = [source.dtype for source in sources]
    structures: dict[int, Structure] = {}
    unscored, tied = [], []
    for position, source in enumerate(with_progress(sources, "Preparing layers")):
        layer = Layer.of(
            source.load(device)[None], source.label, widest(dtypes), (*tie_seed, position)
        )
        if layer.constant[0]:
            unscored.append(
                f"{source.label} is constant (all its rows are equal), so it has no score"
            )
            continue
        is_function = isinstance(metric, FunctionMetric)
        structure = Rows.of(source, device) if is_function else metric.prepare(layer)
        if structure.undefined is not None and structure.undefined.item():
            unscored.append(
                f"{source.label} has no {metric.name} score: {metric.undefined_because}"
            )
            continue
        structures[position] = structure
        if structure.tied_share:
            tied.append(
                f"{source.label} has ties at the last neighbour of {100 * structure.tied_share:.3g}% "
                "of its anchors; they were broken at random, so even identical layers score below 1"
            )
    if not structures:
        raise ValueError("; ".join(unscored[:3]))
    notes = [f"{reason}; its cells are NaN" for reason in unscored] + tied
    names = [source.name for source in sources]
    return PreparedLayers(
        metric, names, sources[0].rows, device, tie_tolerance(dtypes), tie_seed, structures, notes
    )
