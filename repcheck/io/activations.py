"""A model's layers on a list of inputs, and the files that hold them."""

import json
import os
import re
import zipfile
from dataclasses import asdict, dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from repcheck.io.arrays import ARRAY_SUFFIXES, read_arrays
from repcheck.io.paths import as_text, list_files, natural_key

FORMAT_VERSION = 1
# The header is the zip archive's comment, so that np.load sees layers and nothing else.
_HEADER_MARK = b"repcheck-activations "
_BOOKKEEPING = re.compile(r"(^|[._/])(masks?|ids?|labels?|targets?|tokens?|index|indices)$", re.I)


@dataclass(frozen=True)
class Provenance:
    """How `extract` made a set of activations."""

    model: str
    pooling: str
    fingerprint: str
    """SHA-256 of the inputs, in order."""
    max_length: int | None = None
    truncated: int = 0
    blank_lines: int = 0
    """Lines of the text file, before its last example, that gave no row."""


@dataclass(frozen=True, eq=False)
class Activations:
    """Layers by name, each with one row per input."""

    layers: dict[str, np.ndarray] = field(repr=False)
    provenance: Provenance | None = None
    ignored: tuple[str, ...] = ()
    """Entries of the file that are not layers."""
    layer_axis: int | None = None
    """The axis along which the file's stacked array was split, if it held one."""

    def __post_init__(self) -> None:
        if not self.layers:
            raise ValueError(
                "there are no layers: a layer is an array of real numbers, a row per input"
            )
        first = next(iter(self.layers))
        for name, layer in self.layers.items():
            if not _is_numeric(layer):
                raise ValueError(f"layer {name!r} is not an array of real numbers")
            if len(layer) != self.rows:
                raise ValueError(
                    f"layer {name!r} has {len(layer)} rows, but {first!r} has {self.rows}"
                )
            if not np.isfinite(layer).all():
                raise ValueError(f"layer {name!r} holds NaN or infinite values")

    @property
    def rows(self) -> int:
        return len(next(iter(self.layers.values())))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a .npz file. An existing one is replaced only once the new one is whole."""
        path = Path(path)
        check_destination(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        header = {
            "format_version": FORMAT_VERSION,
            "provenance": self.provenance and asdict(self.provenance),
        }
        with TemporaryDirectory(dir=path.parent, prefix=".repcheck-") as staging:
            staged = Path(staging, path.name)
            with zipfile.ZipFile(staged, "w") as archive:
                archive.comment = _HEADER_MARK + json.dumps(header).encode()
                for name, layer in self.layers.items():
                    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                        np.save(member, layer, allow_pickle=False)
            staged.replace(path)


def check_destination(path: Path) -> None:
    if path.suffix.lower() != ".npz" or path.is_dir():
        raise ValueError(f"{path} cannot hold activations: name a file that ends in .npz")
    nearest = next(folder for folder in path.absolute().parents if folder.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise ValueError(f"cannot write {path}: {nearest} is not a writable folder")


def read_activations(path: str | os.PathLike[str], layer_axis: int | None = None) -> Activations:
    """The layers in a file, or in a folder of files.

    Layers come in natural order, except that `Activations.save` keeps their own. `layer_axis`
    splits a file whose only layer-like entry is one stacked array; other files ignore it.
    """
    path = Path(path)
    arrays, provenance, axis = _read_folder(path) if path.is_dir() else _read_file(path)
    layers = _select_layers(arrays)
    ignored = tuple(name for name in arrays if name not in layers)
    try:
        if len(layers) == 1:
            [(name, array)] = layers.items()
            if array.ndim > 2:
                layers, axis = _unstack(array, layer_axis), layer_axis
            else:
                layers = {name or as_text(path.stem): array}
        return Activations(layers, provenance, ignored, axis)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


class _Entries(NamedTuple):
    arrays: dict[str, np.ndarray]
    provenance: Provenance | None = None
    layer_axis: int | None = None


def _read_file(path: Path) -> _Entries:
    arrays = read_arrays(path, bare_name="")
    if header := _read_header(path):
        # A saved feature map is one layer, and must not be mistaken for a stack.
        flat = {name: layer.reshape(len(layer), -1) for name, layer in arrays.items()}
        return _Entries(flat, _parse_header(header, path))
    if "feats" in arrays and arrays["feats"].ndim == 3:  # The layout of Huh et al. (2024).
        return _Entries(_unstack(arrays["feats"], 1), layer_axis=1)
    return _Entries({name: arrays[name] for name in sorted(arrays, key=natural_key)})


def _read_folder(folder: Path) -> _Entries:
    files = list_files(folder, ARRAY_SUFFIXES)
    if not files:
        raise ValueError(f"{folder} holds no {', '.join(ARRAY_SUFFIXES)} file")
    arrays: dict[str, np.ndarray] = {}
    provenance = axis = None
    for file in sorted(files, key=lambda file: natural_key(file.stem)):
        entries, origin, split = _read_file(file)
        if origin and provenance and origin.fingerprint != provenance.fingerprint:
            raise ValueError(f"{file} was made from other inputs than the files beside it")
        provenance, axis = provenance or origin, axis or split
        for entry, array in entries.items():
            name = as_text(file.stem) + ("" if len(entries) == 1 else f"/{entry}")
            if name in arrays:
                raise ValueError(f"{folder} holds two files for the layer {name!r}")
            arrays[name] = array
    return _Entries(arrays, provenance, axis)


def _read_header(path: Path) -> bytes | None:
    if path.suffix.lower() != ".npz" or not zipfile.is_zipfile(path):
        return None
    with zipfile.ZipFile(path) as archive:
        comment = archive.comment
    # A file cut off inside its comment still opens, and must not pass as one without a header.
    if _comment_is_cut(path, comment):
        raise ValueError(f"{path} is truncated")
    return comment.removeprefix(_HEADER_MARK) if comment.startswith(_HEADER_MARK) else None


def _comment_is_cut(path: Path, comment: bytes) -> bool:
    with path.open("rb") as file:
        file.seek(-len(comment) - 2, os.SEEK_END)
        return int.from_bytes(file.read(2), "little") > len(comment)


def _parse_header(header: bytes, path: Path) -> Provenance | None:
    try:
        fields = json.loads(header)
        if fields["format_version"] <= FORMAT_VERSION:
            return Provenance(**fields["provenance"]) if fields["provenance"] else None
    except (ValueError, KeyError, TypeError):
        raise ValueError(f"{path} has a damaged header") from None
    raise ValueError(
        f"{path} has format version {fields['format_version']}, and this repcheck reads "
        f"up to {FORMAT_VERSION}: upgrade repcheck"
    )


def _is_numeric(array: np.ndarray) -> bool:
    return array.dtype.kind in "biuf" and array.ndim > 0 and array.size > 0


def _select_layers(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Leave out labels, token ids and masks: two models share those, so they would score 1."""
    numeric = {name: array for name, array in arrays.items() if _is_numeric(array)}
    matrices = {
        name: array
        for name, array in numeric.items()
        if array.ndim > 1 and not _is_bookkeeping(name, array)
    }
    return matrices or numeric


def _is_bookkeeping(name: str, array: np.ndarray) -> bool:
    return bool(_BOOKKEEPING.search(name)) and np.array_equal(array, array.round())


def _unstack(array: np.ndarray, axis: int | None) -> dict[str, np.ndarray]:
    if axis is None:
        raise ValueError(
            f"one array of shape {array.shape} does not say which axis counts layers: "
            "give --layer-axis (layer_axis=), 0 for (L, n, d) or 1 for (n, L, d)"
        )
    if not -array.ndim <= axis < array.ndim:
        raise ValueError(f"an array of shape {array.shape} has no axis {axis}")
    return {f"layer_{index}": layer for index, layer in enumerate(np.moveaxis(array, axis, 0))}
