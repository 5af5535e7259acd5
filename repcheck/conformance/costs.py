"""Measuring what a call costs, to leave out a larger one that would hang or exhaust the memory."""

import threading
import time
from typing import Any

import numpy as np
import psutil

from ..kernels.host_memory import available_bytes
from .calls import Function, Reply


class Metered(Function):
    """Keeps the seconds and bytes of the dearest call at each size."""

    def __init__(self, function: Function) -> None:
        super().__init__(function.function, function.array)
        self._sizes: list[int] = []
        self._costs: list[np.ndarray] = []

    def start(self, size: int) -> None:
        self._sizes.append(size)
        self._costs.append(np.array([1e-6, 1e6]))

    def call(self, *arguments: Any) -> Reply:
        process, done = psutil.Process(), threading.Event()
        resident = [process.memory_info().rss]

        def watch() -> None:
            while not done.wait(0.002):
                resident.append(process.memory_info().rss)

        threading.Thread(target=watch, daemon=True).start()
        start = time.perf_counter()
        try:
            reply = super().call(*arguments)
        finally:
            done.set()
        cost = time.perf_counter() - start, max(resident) - resident[0]
        self._costs[-1] = np.maximum(self._costs[-1], cost)
        return reply

    def excess(self, size: int, most_seconds: float, most_bytes: float, own_bytes: int) -> str:
        """What one call of this size would take, if that is too much.

        Costs are taken to grow as over the last step, between the square and the cube of the size.
        `own_bytes` are those of the reference value.
        """
        if not self._sizes:
            return ""
        sizes, costs = self._sizes[-2:], self._costs[-2:]
        power = np.log(costs[1] / costs[0]) / np.log(sizes[1] / sizes[0]) if sizes[1:] else 3
        seconds, needed = costs[-1] * (size / sizes[-1]) ** np.clip(power, 2, 3)
        needed = max(needed, own_bytes)
        if needed > min(most_bytes, available_bytes() / 2):
            return f"{needed / 1e9:.1f} GB"
        return f"{seconds:.1f} s" if seconds > most_seconds else ""
