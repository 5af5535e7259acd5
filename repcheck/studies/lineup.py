"""The models of a comparison: loaded, named, and checked to hold the same inputs."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from repcheck.io import Activations, read_activations
from repcheck.io.arrays import to_numpy
from repcheck.io.paths import as_text
from repcheck.io.text import read_groups

File = str | os.PathLike[str]
Model = File | Activations | Mapping[str, Any]


def load_models(
    models: Sequence[File] | Mapping[str, Model], layer_axis: int | None, check_inputs: bool
) -> dict[str, Activations]:
    if isinstance(models, str | os.PathLike) or len(models) < 2:
        raise ValueError("a comparison needs at least two models")
    if not isinstance(models, Mapping):
        if not all(isinstance(model, str | os.PathLike) for model in models):
            raise ValueError("models that are not files need names: pass {name: layers, ...}")
        models = dict(zip(_name_files(models), models, strict=True))
    loaded = {str(name): _load(str(name), model, layer_axis) for name, model in models.items()}
    if check_inputs and (mismatch := _mismatch(loaded)):
        raise ValueError(
            f"{mismatch}: extract both from one file, or pass --no-check-inputs "
            "(check_inputs=False) if they are paired row by row"
        )
    if layer_axis is not None:
        _require_axis_used(loaded, layer_axis)
    _require_same_rows(loaded)
    return loaded


def unchecked_inputs(models: Mapping[str, Activations]) -> list[str]:
    """A note on the models whose rows have to be taken on trust."""
    if mismatch := _mismatch(models):
        return [f"{mismatch}: rows are matched by position alone"]
    names = [name for name, model in models.items() if model.provenance is None]
    if not names:
        return []
    which = "these models" if len(names) == len(models) else ", ".join(names)
    return [f"No fingerprint of the inputs comes with {which}: rows are matched by position alone"]


def read_labels(path: File, models: Mapping[str, Activations]) -> list[str]:
    """The labels of a groups file, one for each row of the models."""
    labels, rows = read_groups(path), next(iter(models.values())).rows
    if len(labels) != rows:
        skipped = max(m.provenance.blank_lines if m.provenance else 0 for m in models.values())
        advice = "give one label a line, with no header"
        if skipped:
            advice += f", and none for the {skipped} blank line(s) of the inputs"
        raise ValueError(f"{path} has {len(labels)} labels for {rows} rows: {advice}")
    if len(set(labels)) == rows:
        raise ValueError(f"no two lines of {path} are equal: each must hold its row's label alone")
    return labels


def _name_files(files: Sequence[File]) -> list[str]:
    """Each file's stem, or the path as given where stems repeat."""
    paths = [Path(os.path.abspath(file)) for file in files]
    stems = [path.name if path.is_dir() else path.stem for path in paths]
    seen: Counter[str] = Counter()
    names = []
    for file, stem in zip(files, stems, strict=True):
        name = as_text(stem if stems.count(stem) == 1 else os.fspath(file))
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names


def _load(name: str, model: Model, layer_axis: int | None) -> Activations:
    if isinstance(model, Activations):
        return model
    if isinstance(model, str | os.PathLike):
        return read_activations(model, layer_axis)
    if not isinstance(model, Mapping):
        raise ValueError(f"{name} must be a file, a result of extract, or a mapping of layers")
    layers = {
        str(key): to_numpy(layer) if isinstance(layer, torch.Tensor) else np.asarray(layer)
        for key, layer in model.items()
    }
    try:
        return Activations(layers)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def _mismatch(models: Mapping[str, Activations]) -> str | None:
    marks = [(name, m.provenance.fingerprint) for name, m in models.items() if m.provenance]
    for name, mark in marks:
        if mark != marks[0][1]:
            return f"{marks[0][0]} and {name} were made from different inputs, or in another order"
    return None


def _require_axis_used(models: Mapping[str, Activations], axis: int) -> None:
    """Refuse stacks that were not split as asked, whose layers could then pass for rows.

    Once one model is split along the axis, its rows show whether the others were read rightly.
    """
    if any(model.layer_axis == axis for model in models.values()):
        return
    for name, model in models.items():
        if model.layer_axis is not None:
            why = "an entry named `feats` is always read as (n, L, d), so rename it"
        elif any(layer.ndim > 2 for layer in model.layers.values()):
            why = "it holds several arrays, so save the stack alone"
        else:
            continue
        raise ValueError(f"--layer-axis (layer_axis=) {axis} cannot split {name}: {why}")


def _require_same_rows(models: Mapping[str, Activations]) -> None:
    (first, reference), *others = models.items()
    for name, model in others:
        if model.rows != reference.rows:
            raise ValueError(
                f"{first} has {reference.rows} rows and {name} has {model.rows}: "
                "each needs one row per input"
            )
