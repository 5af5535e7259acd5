"""Triton twins of the kernels where plain torch was measured to fall short on a GPU.

At the usual sizes torch's cost is in launching, so each of these replaces a dozen launches. A twin
returns NotImplemented for a shape that it does not serve.
"""

import torch

from .columns import shift, summarise, unit_rows
from .dense import contract_matrices
from .neighbours import count_shared, largest
from .shuffles import shuffle

__all__ = [
    "contract_matrices",
    "count_shared",
    "largest",
    "shift",
    "shuffle",
    "summarise",
    "unit_rows",
]

# Triton needs a C compiler, a cache folder and a recent GPU. Lacking one, fail at import.
unit_rows(torch.ones(1, 1, 1, device="cuda"), False)
