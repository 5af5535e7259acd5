"""Data, clocks and tables."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

import repcheck


@dataclass(frozen=True)
class Case:
    metric: str
    layers: tuple[int, int] = (1, 1)
    n: int = 1024
    d: int = 768
    draws: int = 200
    dtype: torch.dtype = torch.float32
    group_size: int = 0

    def __str__(self) -> str:
        usual = Case(self.metric)
        parts = [
            (self.layers, usual.layers, "{}×{}".format(*self.layers)),
            (self.n, usual.n, f"n = {self.n:,}"),
            (self.d, usual.d, f"d = {self.d:,}"),
            (self.draws, usual.draws, f"K = {self.draws:,}"),
            (self.dtype, usual.dtype, "float64"),
            (self.group_size, usual.group_size, f"groups of {self.group_size}"),
        ]
        return ", ".join([f"`{self.metric}`", *(text for a, b, text in parts if a != b)])

    def models(self, device: str) -> tuple[list[Tensor], list[Tensor]]:
        """Layers that share half their variance, with a power-law spectrum."""
        rng = torch.Generator().manual_seed(0)
        scales = torch.arange(1, self.d + 1, dtype=self.dtype).rsqrt()
        shared = torch.randn(self.n, self.d, generator=rng, dtype=self.dtype)

        def layer() -> Tensor:
            return (
                torch.randn(shared.shape, generator=rng, dtype=self.dtype)
                .add_(shared)
                .mul_(scales)
                .to(device)
            )

        return [layer() for _ in range(self.layers[0])], [layer() for _ in range(self.layers[1])]

    def calibrate(self, xs: list[Tensor], ys: list[Tensor]) -> object:
        groups = torch.arange(self.n) // self.group_size if self.group_size else None
        options = {"permutations": self.draws, "groups": groups, "rng": 0}
        if self.layers == (1, 1):
            return repcheck.calibrate(xs[0], ys[0], self.metric, **options)
        return repcheck.calibrate_layers(xs, ys, self.metric, **options)


def fastest(work: Callable[[], object], patience: float = 0.7) -> float:
    """The shortest of the runs that fit in `patience` seconds, after one that may compile."""
    times: list[float] = []
    while len(times) < 2 or (len(times) < 50 and sum(times[1:]) < patience):
        start = time.perf_counter()
        work()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return min(times)


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(
        f"\n### {title}\n\n| {' | '.join(header)} |\n|---{'|--:' * (len(header) - 1)}|", flush=True
    )
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
