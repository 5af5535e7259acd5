"""Named arrays from the files that numpy and torch write. No file's code is ever run."""

import pickle
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch


def read_arrays(path: str | PathLike[str]) -> dict[str, np.ndarray]:
    """Every array in a .npz, .npy, .safetensors, .pt or .pth file, by name, in stored order.

    A bare array is named after its file. Nested dictionaries and lists give dotted names.
    bfloat16 and 8-bit floats, which numpy lacks, become float32.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    if not path.exists():
        raise ValueError(f"{path} does not exist")
    if suffix not in _READERS or path.is_dir():
        raise ValueError(f"{path} is not an array file: expected {', '.join(ARRAY_SUFFIXES)}")
    try:
        arrays = dict(_flatten(_READERS[suffix](path), ""))
    except (PermissionError, MemoryError):
        raise
    except Exception as error:  # The readers share no exception type for a damaged file.
        raise ValueError(f"{path} {_explain(error, suffix)}") from error
    if not arrays:
        raise ValueError(f"{path} holds no arrays")
    return {name or path.stem: array for name, array in arrays.items()}


def natural_key(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts layer_2 before layer_10."""
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def _read_numpy(path: Path) -> Any:
    with path.open("rb") as file:
        content = np.load(file, allow_pickle=False)
        return content if isinstance(content, np.ndarray) else dict(content)


def _read_torch(path: Path) -> Any:
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return torch.load(file, map_location="cpu", weights_only=True)


_READERS: dict[str, Callable[[Path], Any]] = {
    ".npz": _read_numpy,
    ".npy": _read_numpy,
    ".safetensors": safetensors.torch.load_file,
    ".pt": _read_torch,
    ".pth": _read_torch,
}
ARRAY_SUFFIXES = tuple(_READERS)


def _flatten(content: Any, name: str) -> Iterator[tuple[str, np.ndarray]]:
    if isinstance(content, np.ndarray):
        yield name, content
    elif isinstance(content, torch.Tensor):
        tensor = content.detach().to_dense()
        lacking = tensor.is_floating_point() and tensor.itemsize < 4 and tensor.dtype != torch.half
        yield name, (tensor.float() if lacking else tensor).cpu().numpy()
    elif isinstance(content, Mapping | list | tuple):
        for key, value in content.items() if isinstance(content, Mapping) else enumerate(content):
            yield from _flatten(value, f"{name}.{key}" if name else str(key))


def _explain(error: Exception, suffix: str) -> str:
    # The libraries' own messages advise turning the unpickling of code on.
    refused_class = isinstance(error, pickle.UnpicklingError) and "GLOBAL" in str(error)
    if refused_class or "Object arrays" in str(error):
        kind = "numeric arrays" if _READERS[suffix] is _read_numpy else "torch tensors"
        return f"holds Python objects, which could run code if loaded: save only {kind}"
    return f"is truncated, damaged or not a {suffix} file"
