"""Rows that come in groups, such as the sentences of documents."""

import numpy as np
import torch

from repcheck.verification import Stream, simulator
from simulations.calibration.outcomes import p_values
from simulations.data import independent_pair

_WIDTH = 4


@simulator(
    size=lambda sizes, **_: sum(sizes) * (sum(sizes) + 40), on_host=lambda public, **_: public
)
def grouped_p_values(
    count: int,
    stream: Stream,
    *,
    shuffle: str,
    shared: bool,
    effect: float = 1.0,
    sizes: tuple[int, ...] = (4,) * 6,
    law: str = "gaussian",
    public: bool = False,
) -> np.ndarray:
    """CKA of rows that are `effect` times their group's vector, plus noise of their own.

    The groups' vectors are `shared` by X and Y, or independent. `shuffle` may also be "free".
    """
    # Dealing the rows out in turn keeps a group's rows apart, which the labels must undo.
    labels = [g for turn in range(max(sizes)) for g, size in enumerate(sizes) if turn < size]
    of_row = torch.tensor(labels, device=stream.device)
    x, y = independent_pair(stream, law, count, len(labels), _WIDTH)
    left, right = independent_pair(stream, law, count, len(sizes), _WIDTH)
    x += effect * left[:, of_row]
    y += effect * (left if shared else right)[:, of_row]
    grouping = {} if shuffle == "free" else {"groups": labels, "shuffle": shuffle}
    return p_values(x, y, public=public, metric="cka", rng=stream.rng, **grouping)
