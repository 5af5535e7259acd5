"""The built-in metrics. Defining a subclass of `Metric` with a `name` registers it."""

from .base import Metric, get, names, parse
from .geometric import RSA, DistanceCorrelation
from .kernel import CKA, RBFCKA, RV, UnbiasedCKA
from .neighbour import CKNNA, CycleKNN, MutualKNN
from .shape import Bures, Procrustes
from .subspace import CCA, PWCCA, SVCCA

__all__ = [
    "CCA",
    "CKA",
    "CKNNA",
    "PWCCA",
    "RBFCKA",
    "RSA",
    "RV",
    "SVCCA",
    "Bures",
    "CycleKNN",
    "DistanceCorrelation",
    "Metric",
    "MutualKNN",
    "Procrustes",
    "UnbiasedCKA",
    "get",
    "names",
    "parse",
]
