"""What names, shapes and values say about a file's arrays: which are layers, and where rows are.

Both matter because a mistake looks like a finding. Any two models share their labels, and any two
have layers that resemble their neighbours, so either mistake scores near 1.
"""

import re
from collections import Counter
from collections.abc import Collection, Mapping

import numpy as np

Arrays = Mapping[str, np.ndarray]

_BOOKKEEPING = re.compile(r"(^|[._/])(masks?|ids?|labels?|targets?|tokens?|index|indices)$", re.I)
_LAYER_NAME = re.compile(r"(?<![a-z])(layers?|blocks?|stages?|conv|fc|l|h)[._ -]?\d+", re.I)
# A count may be one of layers up to this, and one of inputs from a quarter of the layers.
_MOST_LAYERS = 160
_LAYERS_PER_INPUT = 4
# Fewer arrays are not single inputs. A handful with plain names are poolings: mean, cls, last.
_FEWEST_NUMBERED_INPUTS, _FEWEST_INPUTS = 4, 9

AXIS_ADVICE = (
    "give --layer-axis (layer_axis=), 0 for (L, n, d), 1 for (n, L, d), "
    "or 'none' for one layer (n, ...)"
)


def is_numeric(array: np.ndarray) -> bool:
    return array.dtype.kind in "biuf" and array.ndim > 0 and array.size > 0


def is_named_as_layer(name: str) -> bool:
    return bool(_LAYER_NAME.search(name))


def select_layers(
    arrays: Arrays, declared: Collection[str], chosen: Collection[str]
) -> dict[str, np.ndarray]:
    """Leave out ids and masks, then vectors, then labels: each where something better remains.

    `declared` entries were saved as layers, and `chosen` ones were asked for by name.
    """

    def doubts(name: str, array: np.ndarray) -> tuple[bool, bool, bool]:
        if name in chosen:
            return False, False, False
        bookkeeping = bool(_BOOKKEEPING.search(name)) and _is_whole(array)
        labels = name not in declared and not is_named_as_layer(name) and _holds_labels(array)
        return bookkeeping, array.ndim == 1, labels

    ranks = {name: doubts(name, array) for name, array in arrays.items() if is_numeric(array)}
    best = min(ranks.values(), default=None)
    return {name: arrays[name] for name, rank in ranks.items() if rank == best}


def _is_whole(array: np.ndarray) -> bool:
    return array.dtype.kind != "f" or np.array_equal(array, array.round())


def _holds_labels(array: np.ndarray) -> bool:
    """A column of whole numbers, or one-hot rows."""
    if array.ndim > 1 and array.size == len(array):
        return _is_whole(array)
    if array.ndim != 2 or np.count_nonzero(array) != len(array):
        return False
    return bool((array == 1).any(axis=1).all())


def has_huh_layout(arrays: Arrays) -> bool:
    """Whether `feats` is (n, L, d), as in Huh et al. (2024), and not (L, n, d) by the same name."""
    if "feats" not in arrays or arrays["feats"].ndim != 3:
        return False
    rows, layers, _ = arrays["feats"].shape
    mask_agrees = "mask" in arrays and arrays["mask"].shape[:1] == (rows,)
    return mask_agrees or rows > min(layers, _MOST_LAYERS)


def may_be_stack(name: str, array: np.ndarray) -> bool:
    """Not a matrix, a square feature map (n, C, H, H), or what its name calls one layer."""
    feature_map = array.ndim == 4 and array.shape[2] == array.shape[3]
    return array.ndim > 2 and not feature_map and not is_named_as_layer(name)


def doubt_about_examples(layers: Arrays) -> str | None:
    """Why each array may be one input, whose layers would pass for rows, with the remedy."""
    # Names that differ only as layer_1 and layer_2 do cannot be those of two inputs.
    entries = {(_LAYER_NAME.sub("", name), array.shape[1:][-1:]) for name, array in layers.items()}
    count = max(Counter(width for _, width in entries).values(), default=0)
    numbered = all(re.search(r"\d", name) for name, _ in entries)
    if count < (_FEWEST_NUMBERED_INPUTS if numbered else _FEWEST_INPUTS):
        return None
    name, array = next(iter(layers.items()))
    if count <= _MOST_LAYERS and len(array) > _LAYERS_PER_INPUT * count:
        return None
    return (
        f"its {len(layers)} arrays, such as {name!r} of shape {array.shape}, may be layers or "
        "single inputs. If each is a layer, give --layer-axis none (layer_axis='none'). If each "
        "is an input, stack them and save that one array, with --layer-axis 1 for (n, L, d)"
    )


def doubt_about_stacks(layers: Arrays) -> str | None:
    """Why the first axis of these arrays may count layers and not inputs, with the remedy."""
    deep = {name: array for name, array in layers.items() if array.ndim > 2}
    stacks = {name: array for name, array in deep.items() if may_be_stack(name, array)}
    if len({array.shape[1] for array in stacks.values()}) != 1:
        return None
    name, array = next(iter(stacks.items()))
    first, second = array.shape[:2]
    known = (layers[n] for n in layers if n not in stacks and (n in deep or is_named_as_layer(n)))
    confirmed = any(len(layer) == first for layer in known)
    if confirmed or first > min(_MOST_LAYERS, _LAYERS_PER_INPUT * second):
        return None
    return f"{name!r} of shape {array.shape} may be a stack of layers: {AXIS_ADVICE}"
