"""A shard: a fixed run of one simulation's replicates, the same wherever it is drawn."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import torch
from threadpoolctl import threadpool_limits

from repcheck.verification.simulators import Outputs, Simulation
from repcheck.verification.streams import Stream
from repcheck.verification.suite import describe


@dataclass(frozen=True)
class Shard:
    """Replicates `start` to `start + count` of a claim's simulation number `index`."""

    seed: int
    claim: str
    index: int
    start: int
    count: int


@dataclass(frozen=True)
class Drawn:
    shard: Shard
    outputs: Outputs = field(default_factory=dict)
    seconds: float = 0.0
    error: str | None = None


def draw_shard(shard: Shard, simulation: Simulation, device: torch.device, root: Path) -> Drawn:
    started = time.process_time()
    stream = Stream(
        f"{shard.seed}/{shard.claim}/{shard.index}", shard.start, simulation.placed(device)
    )
    try:
        outputs = simulation.draw(shard.count, stream)
    except (Exception, SystemExit) as error:
        return Drawn(shard, error=describe(error, root))
    return Drawn(shard, outputs, time.process_time() - started)


@contextmanager
def one_thread() -> Iterator[None]:
    """Threads change the order of sums, and so the last digits. Shards are the parallel unit."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1, user_api="blas"):
            yield
    finally:
        torch.set_num_threads(threads)
