"""Correcting a table of p-values for its length."""

from collections.abc import Sequence

import numpy as np


def corrected_p_values(p_values: Sequence[float], correction: str) -> list[float]:
    """Adjusted p-values of Benjamini & Hochberg ("bh") or of Holm ("holm")."""
    order = np.argsort(p_values)
    ascending, ranks = np.take(p_values, order), np.arange(1, len(order) + 1)
    if correction == "holm":
        adjusted = np.maximum.accumulate(ascending * ranks[::-1])
    else:  # scipy.stats has this, but takes longer to import than a comparison takes to run.
        adjusted = np.minimum.accumulate((ascending * len(order) / ranks)[::-1])[::-1]
    # Permutation p-values land exactly on α, where rounding must not decide the verdict.
    return [float(f"{min(p, 1):.12g}") for p in adjusted[np.argsort(order)]]
