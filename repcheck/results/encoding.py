"""Turning results into what JSON can hold."""

import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np


def to_plain(value: Any) -> Any:
    """Dataclasses as dictionaries, arrays as lists, and NaN or infinity as None."""
    if is_dataclass(value):
        return {field.name: to_plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, Mapping):
        return {str(key): to_plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_plain(item) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind == "f":
            return np.where(np.isfinite(value), np.asarray(value, dtype=object), None).tolist()  # type: ignore[call-overload]
        return value.tolist()
    return None if isinstance(value, float) and not math.isfinite(value) else value
