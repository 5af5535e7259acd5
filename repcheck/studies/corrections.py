"""Correcting a table of p-values for its length."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import false_discovery_control


def corrected_p_values(p_values: Sequence[float], correction: str) -> list[float]:
    """Adjusted p-values of Benjamini & Hochberg ("bh") or of Holm ("holm")."""
    adjusted = _holm(p_values) if correction == "holm" else false_discovery_control(p_values)
    # Permutation p-values land exactly on α, where rounding must not decide the verdict.
    return [float(f"{min(p, 1):.12g}") for p in np.atleast_1d(adjusted)]


def _holm(p_values: Sequence[float]) -> np.ndarray:
    order = np.argsort(p_values)
    scaled = np.take(p_values, order) * np.arange(len(order), 0, -1)
    return np.maximum.accumulate(scaled)[np.argsort(order)]
