"""Compiling and choosing the CPU kernels."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numba
import torch

P = ParamSpec("P")
R = TypeVar("R")

# Device types that take the numba kernels. Tests empty it to run the GPU's path on the CPU.
NUMBA_DEVICES = {"cpu"}


def _compiler(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}

    def compile_(function: Callable[..., Any]) -> Any:
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # No cache folder is writable.
            return numba.njit(**options)(function)

    return compile_


jit = _compiler()
# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
jit_sums = _compiler(fastmath={"reassoc", "contract", "nsz"})


def on_cpu_use(tuned: Callable[..., Any]) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Decorate a plain torch kernel with the twin that replaces it on the CPU."""

    def decorate(plain: Callable[P, R]) -> Callable[P, R]:
        @wraps(plain)
        def kernel(*args: P.args, **options: P.kwargs) -> R:
            tensor = next(arg for arg in args if isinstance(arg, torch.Tensor))
            return (tuned if tensor.device.type in NUMBA_DEVICES else plain)(*args, **options)

        return kernel

    return decorate
