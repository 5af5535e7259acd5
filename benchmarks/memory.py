"""Peak memory beyond the inputs, each case in a process of its own."""

import multiprocessing
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import psutil

from .measure import Case, duration, print_table

CASES = [
    Case("cka", (32, 32)),
    Case("mknn", n=50_000),
    Case("cka", n=100_000, d=64),
    Case("cka"),
    Case("cka", draws=10_000),
]


def _measure(case: Case) -> list[str]:
    small = replace(case, n=300, d=min(case.d, 200), draws=20)
    small.calibrate(*small.models("cpu"))
    models, process = case.models("cpu"), psutil.Process()
    before = peak = process.memory_info().rss
    start = time.perf_counter()
    job = threading.Thread(target=case.calibrate, args=models)
    job.start()
    while job.is_alive():
        peak = max(peak, process.memory_info().rss)
        job.join(0.002)
    return [str(case), f"{(peak - before) / 1e6:,.0f} MB", duration(time.perf_counter() - start)]


def memory(_device: str) -> None:
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool:
        print_table("Memory", ["case", "peak beyond the inputs", "time"], pool.map(_measure, CASES))
