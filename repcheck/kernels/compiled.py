"""Compiling, threading and choosing the CPU kernels."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numba
import torch

P = ParamSpec("P")
R = TypeVar("R")

# Device types that take the numba kernels. Tests empty it to run the GPU's path on the CPU.
NUMBA_DEVICES = {"cpu"}

# Starting a thread costs about as much as this many simple operations.
_THREAD_COST = 500_000
_TASKS_PER_THREAD = 8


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


def in_threads(kernel: Callable[..., object], count: int, cost_each: float, *args: Any) -> None:
    """Run `kernel(start, stop, *args)` over ranges that cover `count` independent items.

    The pool lives for one call: numba's own changes torch's thread count and does not survive
    a fork. `cost_each` is a rough count of operations per item.
    """
    threads = min(torch.get_num_threads(), count, int(count * cost_each / _THREAD_COST))
    if threads <= 1:
        kernel(0, count, *args)
        return
    step = -(-count // (threads * _TASKS_PER_THREAD))
    starts = iter(range(0, count, step))

    def work() -> None:
        try:
            for start in starts:
                kernel(start, min(start + step, count), *args)
        finally:
            list(starts)  # After an error or Ctrl-C the other threads find nothing left.

    with ThreadPoolExecutor(threads - 1) as pool:
        others = [pool.submit(work) for _ in range(threads - 1)]
        work()
        for other in others:
            other.result()


def on_cpu_use(tuned: Callable[..., Any]) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Decorate a plain torch kernel with the twin that replaces it on the CPU."""

    def decorate(plain: Callable[P, R]) -> Callable[P, R]:
        @wraps(plain)
        def kernel(*args: P.args, **options: P.kwargs) -> R:
            tensor = next(arg for arg in args if isinstance(arg, torch.Tensor))
            return (tuned if tensor.device.type in NUMBA_DEVICES else plain)(*args, **options)

        return kernel

    return decorate
